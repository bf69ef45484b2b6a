"""The README's chart: every job beside its fastest peer."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from benchmarks.summary.jobs import FORMATS, GROUPS, Results

_WIN, _LOSS = "#2b7bba", "#d95f02"
_TICKS = (0.5, 1, 2, 4, 8)


def draw(results: Results, threads: int, target: Path) -> None:
    heights = [len(jobs) for jobs in GROUPS.values()]
    figure = Figure(figsize=(9.5, 1 + 0.27 * sum(heights)), layout="constrained")
    grid = figure.subplots(
        len(GROUPS), len(FORMATS), sharex=True, sharey="row", height_ratios=heights
    )
    every = [
        row.ratios[0]
        for jobs in GROUPS.values()
        for job in jobs
        for row in job.rows(results).values()
    ]
    limits = min(_TICKS[0], 0.5 * min(every)), max(_TICKS[-1], 2 * max(every))
    for panels, jobs in zip(grid, GROUPS.values(), strict=True):
        rows = [job.rows(results) for job in jobs]
        for panel, key in zip(panels, FORMATS, strict=True):
            ratios = {i: found[key].ratios[0] for i, found in enumerate(rows) if key in found}
            colours = [_WIN if ratio >= 1 else _LOSS for ratio in ratios.values()]
            bars = panel.barh(list(ratios), [r - 1 for r in ratios.values()], left=1, color=colours)
            panel.bar_label(
                bars, [f"{r:.2f}" for r in ratios.values()], padding=2, fontsize="small"
            )
            panel.axvline(1, color="black", linewidth=0.8)
            panel.set(xscale="log", xlim=limits, ylim=(len(jobs) - 0.5, -0.5))
            panel.set_xticks(_TICKS, map(str, _TICKS))
            panel.xaxis.set_minor_locator(NullLocator())
            panel.spines[["top", "right", "left"]].set_visible(False)
            panel.tick_params(axis="y", length=0)
        panels[0].set_yticks(range(len(jobs)), [job.title for job in jobs], fontsize="small")
    for panel, key in zip(grid[0], FORMATS, strict=True):
        panel.set_title(key, fontsize="medium", fontweight="bold")
    figure.supxlabel(
        f"the fastest peer's time over ours, with {threads} threads", fontsize="medium"
    )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "myops"}):
        figure.savefig(target, metadata={"Date": None})
