"""What every speed benchmark is made of, and the one report format."""

import contextlib
import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import torch

from myops.testing.timing import median_seconds

Call = Callable[[], object]
Context = Callable[[], contextlib.AbstractContextManager[object]]


@dataclass
class Case:
    """`ours` against `aten`. Cases of one `group` also get a row with their geometric mean."""

    name: str
    ours: Call
    aten: Call
    target: float
    group: tuple[str, float] | None = None  # its name and target
    others: dict[str, Call] = field(default_factory=dict)
    context: Context | None = None  # around ours
    device: str = "cpu"
    note: str = ""


@dataclass
class Row:
    name: str
    target: float
    ratios: list[float]  # per thread count
    seconds: float | None = None  # ours, with the first thread count
    note: str = ""

    def __str__(self) -> str:
        ratios = " | ".join(
            f"{ratio:.2f}" + " miss" * (ratio < self.target) for ratio in self.ratios
        )
        time = "" if self.seconds is None else f"{self.seconds * 1e6:,.1f}"
        return f"| {self.name} | {self.target:g} | {ratios} | {time} | {self.note} |"


def header(threads: list[int]) -> str:
    titles = [
        "work",
        "target",
        *(f"{count} thread{'s' * (count > 1)}" for count in threads),
        "µs",
        "notes",
    ]
    return "| " + " | ".join(titles) + " |\n" + "|---" * len(titles) + "|"


def short(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def random(*shape: int, dtype: torch.dtype = torch.float32, device: str = "cpu") -> torch.Tensor:
    if dtype.is_floating_point or dtype.is_complex:
        return torch.randn(shape, dtype=dtype, device=device)
    return torch.randint(1, 100, shape, dtype=dtype, device=device)


def _row(case: Case, threads: list[int], budget: float) -> Row:
    timings = []
    for count in threads:
        torch.set_num_threads(count)
        calls = [case.ours, case.aten, *case.others.values()]
        for call in case.others.values():
            call()  # may compile
        contexts = {0: case.context} if case.context else {}
        timings.append(median_seconds(calls, budget, case.device, contexts))
    ours, _, *others = timings[0]
    notes = [f"{name} {time / ours:.2f}" for name, time in zip(case.others, others, strict=True)]
    ratios = [own[1] / own[0] for own in timings]
    return Row(case.name, case.target, ratios, ours, ", ".join(filter(None, [*notes, case.note])))


def measure(cases: Iterable[Case], threads: list[int], budget: float) -> Iterator[Row]:
    groups: dict[tuple[str, float], list[Row]] = {}
    for case in cases:
        row = _row(case, threads, budget)
        if case.group:
            groups.setdefault(case.group, []).append(row)
        yield row
    for (name, target), rows in groups.items():
        columns = zip(*(row.ratios for row in rows), strict=True)
        yield Row(f"{name}, geometric mean", target, list(map(statistics.geometric_mean, columns)))
