"""Timing that a noisy machine treats fairly: interleaved runs, and medians."""

import platform
import re
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import torch

_SAMPLE_SECONDS = 1e-3
# A switch leaves the caches cold and malloc's small bins empty. Until those hold their seven blocks
# again, each large aligned result gets fresh pages.
_WARM_UPS = 20


def _seconds(function: Callable[[], object], calls: int, on_cuda: bool) -> float:
    if on_cuda:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
    began = time.perf_counter()
    for _ in range(calls):
        function()
    if not on_cuda:
        return (time.perf_counter() - began) / calls
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / calls


def median_seconds(
    functions: Sequence[Callable[[], object]],
    budget: float = 0.3,
    device: torch.device | str = "cpu",
    contexts: Mapping[int, Callable[[], AbstractContextManager[object]]] | None = None,
    warm_ups: int = _WARM_UPS,
) -> list[float]:
    """Seconds per call of each function, from at least three rounds and about `budget` seconds.

    Function i runs inside contexts[i](), which is not timed. With contexts, a quick function is
    called `warm_ups` times before each sample.
    """

    def sample(i: int, calls: int, untimed: int = 0) -> float:
        with (contexts or {}).get(i, nullcontext)():
            for _ in range(untimed):
                functions[i]()
            return _seconds(functions[i], calls, torch.device(device).type == "cuda")

    calls = []
    for i in range(len(functions)):
        warm = sample(i, 1)
        for limit, count in ((0.1, 1), (_SAMPLE_SECONDS, 8)):
            warm = sample(i, count) if warm < limit else warm
        calls.append(
            (max(1, int(_SAMPLE_SECONDS / warm)), warm_ups * (bool(contexts) and warm < 0.02))
        )
    samples: list[list[float]] = [[] for _ in functions]
    deadline = time.perf_counter() + budget
    while len(samples[0]) < 3 or time.perf_counter() < deadline:
        # Alternating the order spreads what one function leaves in the caches for the next.
        for i in range(len(functions))[:: 1 if len(samples[0]) % 2 else -1]:
            samples[i].append(sample(i, *calls[i]))
    return [statistics.median(own) for own in samples]


def processor_name(device: torch.device | str = "cpu") -> str:
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_name(device)
    listing = Path("/proc/cpuinfo")
    fields = (
        dict(re.findall(r"^(.*?)\s*: (.*)$", listing.read_text(), re.M)) if listing.exists() else {}
    )
    if "model name" not in fields:
        return platform.processor() or platform.machine()
    return (
        f"{fields['model name']} (family {fields.get('cpu family')}, model {fields.get('model')})"
    )
