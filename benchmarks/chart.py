"""The README's chart, which `python -m benchmarks.summary` draws from the peers suite."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from benchmarks.cases import Row

# The title, and the end of the names that it makes needless.
_PANELS = {
    "float32, against the fastest peer": ", float32",
    "int8, against the fastest peer's dynamic int8": ", int8",
}
_WIN, _LOSS = "#2b7bba", "#d95f02"
_TICKS = (0.7, 1, 1.5, 2, 3)


def draw(peers: list[Row], threads: int, target: Path) -> None:
    groups: list[list[Row]] = [[] for _ in _PANELS]
    for row in peers:
        groups[row.name.endswith("int8")].append(row)
    lowest = min(_TICKS[0], 0.8 * min(row.ratios[0] for row in peers))
    highest = 1.2 * max(_TICKS[-1], *(row.ratios[0] for row in peers))
    figure = Figure(figsize=(8.5, 4.8), layout="constrained")
    panels = figure.subplots(len(groups), sharex=True, height_ratios=list(map(len, groups)))
    for panel, (title, end), rows in zip(panels, _PANELS.items(), groups, strict=True):
        names = [row.name.removesuffix(end) for row in rows]
        ratios = [row.ratios[0] for row in rows]
        colours = [_WIN if ratio >= 1 else _LOSS for ratio in ratios]
        bars = panel.barh(names, [ratio - 1 for ratio in ratios], left=1, color=colours)
        panel.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios], padding=3)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(xscale="log", xlim=(lowest, highest))
        panel.set_title(title, loc="left", fontsize="medium", fontweight="bold")
        panel.set_xticks(_TICKS, map(str, _TICKS))
        panel.xaxis.set_minor_locator(NullLocator())
        panel.spines[["top", "right"]].set_visible(False)
        panel.invert_yaxis()
    panels[-1].set_xlabel(f"their time over ours, with {threads} threads")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "myops"}):
        figure.savefig(target, metadata={"Date": None})
