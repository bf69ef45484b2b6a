"""python -m myops demo"""

import argparse
import copy
import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from rich.console import Console
from rich.text import Text
from torch import Tensor, nn

import myops
from myops.cli import info, output, verdicts
from myops.testing.inputs import name_of
from myops.testing.subjects import subjects
from myops.testing.timing import median_seconds

_DTYPES = (torch.float32, torch.bfloat16)
_SECONDS = 1  # of timing, for each row
# A model's error against float64 may be this many times ATen's, as in the benchmarks.
_ERROR_MARGIN = 3
_NOISE = 0.03  # of a ratio; beyond it a loss is called one


@dataclass(frozen=True)
class Workload:
    name: str
    build: Callable[[], nn.Module]
    shape: tuple[int, ...]
    trains: bool = False

    def call(self, model: nn.Module, given: Tensor) -> Tensor:
        with torch.set_grad_enabled(self.trains):
            result = model(given)
            if not self.trains:
                return result
            return torch.autograd.grad(result.square().mean(), list(model.parameters()))[0]


def _encoder(layers: int, width: int) -> nn.Module:
    layer = functools.partial(
        nn.TransformerEncoderLayer, width, width // 64, 4 * width, 0.0, "gelu", batch_first=True
    )
    return nn.Sequential(*(layer() for _ in range(layers)))


def _perceptron(layers: int, width: int) -> nn.Module:
    return nn.Sequential(*(m for _ in range(layers) for m in (nn.Linear(width, width), nn.Tanh())))


def _convolutions(layers: int, channels: int) -> nn.Module:
    def block() -> tuple[nn.Module, ...]:
        return nn.Conv2d(channels, channels, 3, padding=1), nn.BatchNorm2d(channels), nn.ReLU()

    return nn.Sequential(*(module for _ in range(layers) for module in block()))


WORKLOADS = (
    Workload("Transformer, 32 tokens", functools.partial(_encoder, 4, 768), (1, 32, 768)),
    Workload("Transformer, 4 x 128", functools.partial(_encoder, 2, 384), (4, 128, 384)),
    Workload("MLP, one row", functools.partial(_perceptron, 6, 2048), (1, 2048)),
    Workload("MLP, backward too", functools.partial(_perceptron, 3, 512), (64, 512), trains=True),
    Workload("Convolutions", functools.partial(_convolutions, 3, 64), (1, 64, 28, 28)),
)


@dataclass(frozen=True)
class Timing:
    workload: Workload
    dtype: torch.dtype
    aten_seconds: float
    speedups: list[float]  # under enable(), and for inference in float32 with optimize
    is_accurate: bool


def measure(workload: Workload, dtype: torch.dtype, seconds: float) -> Timing:
    torch.manual_seed(0)
    model = workload.build().train(workload.trains).to(dtype)
    given = torch.randn(workload.shape).to(dtype)
    precise = workload.call(copy.deepcopy(model).double(), given.double())
    # Each side has weights of its own, so that none warms the caches for another.
    models = [model, copy.deepcopy(model)]
    if not workload.trains and dtype == torch.float32:  # each takes some seconds to compile
        models.append(myops.optimize(model))
    calls = [functools.partial(workload.call, side, given) for side in models]
    bound = _ERROR_MARGIN * (calls[0]() - precise).norm()
    with myops.use():
        is_accurate = all((call() - precise).norm() <= bound for call in calls[1:])
    switches = dict.fromkeys(range(1, len(calls)), myops.use)
    aten, *ours = median_seconds(calls, seconds, contexts=switches, warm_ups=1)
    return Timing(workload, dtype, aten, [aten / our_seconds for our_seconds in ours], is_accurate)


def _ratio(speedup: float) -> Text:
    is_loss = speedup < 1 - _NOISE
    return Text("slower " * is_loss + f"{speedup:.2f}x", "red" if is_loss else "")


def main(options: argparse.Namespace) -> int:
    warnings.simplefilter("ignore")
    work = verdicts.quick_work(subjects())
    rows = [verdicts.judged(*pair, "cpu", True) for pair in output.progress(work, "checking")]
    runs = [(workload, dtype) for workload in WORKLOADS for dtype in _DTYPES]
    timings = [measure(*run, _SECONDS) for run in output.progress(runs, "timing")]

    table = output.table("model", "dtype", ">ATen", ">enable()", ">optimize()")
    for timing in timings:
        name = timing.workload.name * (timing.dtype == _DTYPES[0])
        time = f"{timing.aten_seconds * 1e3:.1f} ms"
        table.add_row(name, name_of(timing.dtype), time, *map(_ratio, timing.speedups))
    wrong = [
        f"{timing.workload.name} in {name_of(timing.dtype)}"
        for timing in timings
        if not timing.is_accurate
    ]
    console = Console(highlight=False)
    console.print(verdicts.tally(rows), table, "Speed is ATen's time over ours.", sep="\n")
    console.print(info.caption(info.facts()))
    if wrong:
        console.print(f"Much less accurate than ATen: {'; '.join(wrong)}", style="bold red")
    console.print("For your own program: python -m myops run --compare script.py")
    return verdicts.report_mismatches(rows) or int(bool(wrong))
