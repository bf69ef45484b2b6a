"""What `run` prints when the program has ended."""

import dataclasses
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType
from rich.table import Table

from myops.cli.output import table
from myops.cli.run.estimate import Estimate
from myops.cli.run.workers import Count
from myops.override import is_left

# Of an operator's time. Below it, the ratio is largely borrowed from calls of other shapes.
_WELL_TRIED = 0.8


def calls_by_operator(counts: list[Count]) -> list[dict[str, Any]]:
    totals: Counter[tuple[str, str, str]] = Counter()
    for name, dtype, reason, calls in counts:
        totals[name, dtype, reason] += calls
    rows = []
    for name in sorted({name for name, _, _ in totals}):
        reasons = [
            {"dtype": dtype, "reason": reason, "calls": calls}
            for (operator, dtype, reason), calls in totals.most_common()
            if operator == name and reason
        ]
        left = sum(
            calls
            for (operator, _, why), calls in totals.items()
            if operator == name and is_left(why)
        )
        rows.append(
            {"operator": name, "taken": totals[name, "", ""], "left": left, "reasons": reasons}
        )
    return rows


def _calls(rows: list[dict[str, Any]], workers: int) -> Table:
    shown = table("operator", ">taken", ">left to ATen", "why")
    if workers:
        shown.caption = f"with the calls of {workers} worker process{'es' * (workers > 1)}"
    for row in rows:
        why = "\n".join(
            "{calls} in {dtype}: {reason}".format(**reason) for reason in row["reasons"]
        )
        shown.add_row(row["operator"], str(row["taken"]), str(row["left"]), why)
    return shown


def _difference(value: float | None) -> str:
    return "-" if value is None else "NaN or inf" if math.isinf(value) else f"{value:.2g}"


def _comparison(estimate: Estimate, workers: int) -> Iterator[RenderableType]:
    covered = table("operator", ">share of time", ">speed", ">largest difference", ">relative")
    covered.title = "On myops: ATen's time over ours, and how far the results differ"
    for entry in estimate.covered:
        differences = map(_difference, (entry.largest_difference, entry.relative_difference))
        speed = f"{entry.speedup:.2f}x" if entry.speedup else "-"
        covered.add_row(entry.operator, f"{entry.share:.1%}", speed, *differences)
    if estimate.covered:
        yield covered
    for entry in estimate.covered:
        if entry.not_tried or (entry.tried_share < _WELL_TRIED and entry.share >= 0.01):
            why = "; ".join(entry.not_tried) or "the time for comparing ran out"
            share = 1 - entry.tried_share
            yield f"Not compared: {share:.0%} of the time of {entry.operator}: {why}."
    yield (
        f"Estimated gain: {estimate.gain:.2f}x for the whole program, {estimate.seconds:.2f} s "
        f"instead of {estimate.seconds_without_myops:.2f} s; {estimate.gain_in_operators:.2f}x "
        f"within torch's operators, which took {estimate.seconds_in_operators:.2f} s. "
        f"Comparing took {estimate.seconds_comparing:.2f} s more."
        + " Worker processes were not compared."
        * bool(workers)
    )
    uncovered = table("operator", ">share of time", ">calls", "why")
    uncovered.title = "The costliest operators not on myops"
    for other in estimate.uncovered:
        uncovered.add_row(other.operator, f"{other.share:.1%}", str(other.calls), other.why)
    if estimate.uncovered:
        yield uncovered


@dataclasses.dataclass(frozen=True)
class Summary:
    calls: list[dict[str, Any]]
    workers: int
    comparison: Estimate | None

    def shown(self) -> Iterator[RenderableType]:
        yield (
            _calls(self.calls, self.workers)
            if self.calls
            else "myops: no call reached our operators"
        )
        if self.comparison:
            yield from _comparison(self.comparison, self.workers)
