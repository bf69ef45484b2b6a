"""What every speed benchmark is made of, and the one report format."""

import contextlib
import re
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import torch

from myops.testing.timing import median_seconds

Call = Callable[[], object]
Context = Callable[[], contextlib.AbstractContextManager[object]]


class Selection:
    pattern = ""


@dataclass
class Side:
    """A call that needs a context around it, or that does the work several times."""

    call: Call
    context: Context | None = None
    repeats: float = 1


@dataclass
class Case:
    """`ours` against `aten`, and in the notes against `others`.

    Cases of one `group` also get a row with their geometric mean.
    """

    name: str
    ours: Call
    aten: Call | Side | None  # None stands for the fastest of the others
    target: float
    group: tuple[str, float] | None = None  # its name and target
    others: dict[str, Call | Side] = field(default_factory=dict)
    context: Context | None = None  # around ours
    device: str = "cpu"
    note: str = ""
    errors: dict[str, float] = field(default_factory=dict)  # of "ours" and of the others


@dataclass
class Row:
    name: str
    target: float
    ratios: list[float]  # per thread count
    seconds: float | None = None  # ours, with the first thread count
    note: str = ""
    others: dict[str, list[float]] = field(default_factory=dict)  # their ratios
    errors: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        ratios = " | ".join(
            f"{ratio:.2f}" + " miss" * (ratio < self.target) for ratio in self.ratios
        )
        taken = "" if self.seconds is None else f"{self.seconds * 1e6:,.1f}"
        notes = [
            f"{name} {', '.join(f'{ratio:.2f}' for ratio in column)}"
            for name, column in self.others.items()
        ]
        errors = ", ".join(f"{name} {error:.1e}" for name, error in self.errors.items())
        note = "; ".join(filter(None, [*notes, self.note, errors and f"errors: {errors}"]))
        return f"| {self.name} | {self.target:g} | {ratios} | {taken} | {note} |"


def markdown_table(titles: list[str], lines: Iterable[Iterable[object]]) -> str:
    text = ["| " + " | ".join(map(str, cells)) + " |" for cells in (titles, *lines)]
    return "\n".join([text[0], "|---" * len(titles) + "|", *text[1:]])


def header(threads: list[int]) -> str:
    titles = [
        "work",
        "target",
        *(f"{count} thread{'s' * (count > 1)}" for count in threads),
        "µs",
        "notes",
    ]
    return markdown_table(titles, [])


def is_wanted(name: str) -> bool:
    """Whether --only selects a case. A suite asks before it builds a costly one."""
    return bool(re.search(Selection.pattern, name))


@contextlib.contextmanager
def then_pause() -> Iterator[None]:
    """Idle threads spin for a while, on the cores that the next side needs."""
    yield
    time.sleep(0.05)


def short(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def random(*shape: int, dtype: torch.dtype = torch.float32, device: str = "cpu") -> torch.Tensor:
    if dtype.is_floating_point or dtype.is_complex:
        return torch.randn(shape, dtype=dtype, device=device)
    return torch.randint(1, 100, shape, dtype=dtype, device=device)


def _row(case: Case, threads: list[int], budget: float) -> Row:
    given = [Side(case.ours, case.context), *case.others.values(), *filter(None, [case.aten])]
    sides = [side if isinstance(side, Side) else Side(side) for side in given]
    contexts = {i: side.context for i, side in enumerate(sides) if side.context}
    timings = []
    for count in threads:
        torch.set_num_threads(count)
        for side in sides:
            with (side.context or contextlib.nullcontext)():
                side.call()  # may compile, or make its weights
        times = median_seconds([side.call for side in sides], budget, case.device, contexts)
        timings.append([taken / side.repeats for taken, side in zip(times, sides, strict=True)])
    columns = [[times[i] / times[0] for times in timings] for i in range(1, len(sides))]
    ratios = columns.pop() if case.aten else [min(times[1:]) / times[0] for times in timings]
    others = dict(zip(case.others, columns, strict=True))
    return Row(case.name, case.target, ratios, timings[0][0], case.note, others, case.errors)


def measure(cases: Iterable[Case], threads: list[int], budget: float) -> Iterator[Row]:
    groups: dict[tuple[str, float], list[Row]] = {}
    for case in cases:
        if not is_wanted(case.name):
            continue
        row = _row(case, threads, budget)
        if case.group:
            groups.setdefault(case.group, []).append(row)
        yield row
    for (name, target), rows in groups.items():
        columns = zip(*(row.ratios for row in rows), strict=True)
        yield Row(f"{name}, geometric mean", target, list(map(statistics.geometric_mean, columns)))
