"""The sweep's rows, their targets, and its tables and chart."""

import collections
import random
import statistics
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from benchmarks.cases import markdown_table
from benchmarks.sweep.interfaces import INTERFACES

_TICKS = (0.5, 1, 2, 5, 10, 30, 100)


@dataclass
class Row:
    operator: str
    dtype: str
    layout: str
    size: str
    operands: str
    elements: int
    interface: str
    seconds: float  # ours
    ratio: float
    is_bound_by_memory: bool  # copying its bytes takes over half of ATen's time
    fallback: str

    @property
    def target(self) -> float:
        return 0.97 if self.interface == "enable()" and self.size != "tiny" else 0.9

    @property
    def misses(self) -> bool:
        return self.ratio < self.target


def _mean(rows: list[Row]) -> str:
    return f"{statistics.geometric_mean(row.ratio for row in rows):.2f}" if rows else ""


def worst(rows: list[Row], count: int) -> str:
    titles = ["Speed", "Interface", "Operator", "dtype", "Layout", "Operands", "Our µs", "Fallback"]
    return markdown_table(
        titles,
        [
            [
                f"{row.ratio:.2f}" + " miss" * row.misses,
                *(row.interface, row.operator, row.dtype, row.layout, row.operands),
                f"{row.seconds * 1e6:,.1f}",
                row.fallback,
            ]
            for row in sorted(rows, key=lambda row: row.ratio / row.target)[:count]
        ],
    )


def totals(rows: list[Row]) -> str:
    titles = ["Interface", "Calls", "Rows", "Mean", "Mean where memory is no bound", "Target"]
    lines: list[list[object]] = []
    for interface in INTERFACES:
        for calls, is_tiny in (("tiny", True), ("over 1,000 elements", False)):
            group = [r for r in rows if r.interface == interface and (r.size == "tiny") == is_tiny]
            if group:
                unbound = [row for row in group if not row.is_bound_by_memory and not is_tiny]
                below = sum(row.misses for row in group) / len(group)
                figures = [_mean(group), _mean(unbound), group[0].target, f"{below:.1%}"]
                lowest = f"{min(row.ratio for row in group):.2f}"
                lines.append([interface, calls, f"{len(group):,}", *figures, lowest])
    return markdown_table([*titles, "Rows below it", "Lowest"], lines)


def draw(rows: list[Row], target: Path) -> None:
    """A dot for each row, and a bar at each operator's median."""
    ratios = collections.defaultdict(list)
    for row in rows:
        ratios[row.operator].append(row.ratio)
    names = sorted(ratios, key=lambda name: statistics.median(ratios[name]))
    figure = Figure(figsize=(8.5, 1.2 + 0.14 * len(names)), layout="constrained")
    panel, jitter = figure.subplots(), random.Random(0)
    for interface in INTERFACES:
        group = [row for row in rows if row.interface == interface]
        heights = [names.index(row.operator) + jitter.uniform(-0.3, 0.3) for row in group]
        clipped = [min(max(row.ratio, 0.8 * _TICKS[0]), 1.2 * _TICKS[-1]) for row in group]
        panel.scatter(clipped, heights, s=3, linewidths=0, alpha=0.6, label=interface)
    medians = [statistics.median(ratios[name]) for name in names]
    panel.scatter(medians, range(len(names)), marker="|", color="black", label="median")
    panel.axvline(1, color="black", linewidth=0.8)
    panel.set(xscale="log", xlabel="their time over ours", ylim=(-1, len(names)))
    panel.set_xticks(_TICKS, map(str, _TICKS))
    panel.xaxis.set_minor_locator(NullLocator())
    panel.set_yticks(range(len(names)), names, fontsize="x-small")
    panel.legend(loc="lower right", markerscale=2)
    with matplotlib.rc_context({"savefig.dpi": 100}):
        figure.savefig(target)
