"""The charts of `compare --plot`: a panel per operator."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, NullLocator

from myops.cli.output import progress
from myops.cli.verdicts import Work
from myops.testing.accuracy import ulp_errors
from myops.testing.inputs import name_of
from myops.testing.speed import speedup

_MOST_TICKS = 9


def _panels(titles: list[str], x_label: str, y_label: str) -> tuple[Figure, dict[str, Any]]:
    titles = list(dict.fromkeys(titles))
    cols = math.ceil(math.sqrt(len(titles)))
    rows = math.ceil(len(titles) / cols)
    figure = Figure(figsize=(1 + 4 * cols, 1 + 3 * rows), layout="constrained")
    figure.supxlabel(x_label)
    figure.supylabel(y_label)
    return figure, {
        title: figure.add_subplot(rows, cols, i + 1, title=title) for i, title in enumerate(titles)
    }


def _ratio_axis(panel: Any) -> None:
    """Always around 1, in plain numbers."""
    ratios = [y for line in panel.lines for y in line.get_ydata() if math.isfinite(y)]
    low, high = min([*ratios, 0.8]) / 1.15, max([*ratios, 1.25]) * 1.15
    steps = ((1, 1.25, 1.5, 2, 3, 4, 5, 6.5, 8), (1, 2, 5), (1,))
    choices = (
        [
            tick
            for power in range(-4, 6)
            for m in multiples
            if low <= (tick := m * 10.0**power) <= high
        ]
        for multiples in steps
    )
    panel.set(yscale="log", ylim=(low, high))
    panel.yaxis.set_major_locator(FixedLocator(next(c for c in choices if len(c) <= _MOST_TICKS)))
    panel.yaxis.set_minor_locator(NullLocator())
    panel.yaxis.set_major_formatter("{x:g}x")
    panel.grid(axis="y", alpha=0.3)
    panel.axhline(1, color="black", linewidth=1.2)


def speed_figure(work: Work, device: str, is_quick: bool) -> Figure:
    figure, panels = _panels(
        [subject.name for subject, _ in work], "elements per operand", "ATen's time / ours"
    )
    sizes = [16**power for power in range(5 if is_quick else 6)]
    for subject, dtype in progress(work, "timing sizes"):
        ratios = [speedup(subject, dtype, size, device, 0.02) or math.nan for size in sizes]
        panels[subject.name].semilogx(sizes, ratios, marker="o", label=name_of(dtype))
    for panel in panels.values():
        _ratio_axis(panel)
        panel.legend(fontsize="small")
    return figure


def _error_axis(panel: Any, worst: float) -> None:
    """Linear to 1 ULP and logarithmic beyond, so that a gross error flattens nothing."""
    decades = max(0, math.ceil(math.log10(max(worst, 1))))
    upward = [0.5, 1, *(10.0**power for power in range(decades, 0, -math.ceil(decades / 3) or -1))]
    if worst > 1:
        panel.set_yscale("symlog", linthresh=1, linscale=max(1, decades))
    panel.set_ylim(-1.15 * max(upward), 1.15 * max(upward))
    panel.yaxis.set_major_locator(FixedLocator([0, *upward, *(-tick for tick in upward)]))
    panel.yaxis.set_minor_locator(NullLocator())
    panel.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    panel.axhline(0, color="black", linewidth=0.8)


def error_figure(work: Work, device: str) -> Figure:
    titles = [f"{subject.name}, {name_of(dtype)}" for subject, dtype in work]
    figure, panels = _panels(titles, "first input", "error (ULP): myops upward, ATen downward")
    for title, (subject, dtype) in zip(titles, work, strict=True):
        given, panel = subject.operands(dtype, 4096, device), panels[title]
        exact, x = subject.exact(*given), given[0].double().cpu().numpy()
        scale = sizes(*given) if callable(sizes := subject.scale(dtype)) else 0
        errors = [ulp_errors(side(*given), exact, scale) for side in (subject.ours, subject.aten)]
        _error_axis(panel, max(np.max(ulps[np.isfinite(ulps)], initial=0) for ulps in errors))
        edge = panel.get_ylim()[1] / 1.08
        for label, sign, ulps, color in (
            ("myops", 1, errors[0], "C0"),
            ("ATen", -1, errors[1], "C1"),
        ):
            is_finite = np.isfinite(ulps)
            panel.plot(x[is_finite], sign * ulps[is_finite], ".", markersize=2, color=color)
            panel.plot(x[~is_finite], np.full((~is_finite).sum(), sign * edge), "x", color=color)
            wrong = f", {(~is_finite).sum()} wrong (x)" * (not is_finite.all())
            panel.text(
                0.02,
                0.5 + sign * 0.42,
                f"{label}: worst {np.max(ulps[is_finite], initial=0):.3g}{wrong}",
                color=color,
                transform=panel.transAxes,
                verticalalignment="center",
            )
    return figure


def write(work: Work, device: str, directory: Path, is_quick: bool) -> Iterator[Path]:
    directory.mkdir(parents=True, exist_ok=True)
    speed_figure(work, device, is_quick).savefig(directory / "speed.png", dpi=80)
    yield directory / "speed.png"
    curves = [
        (subject, dtype)
        for subject, dtype in work
        if dtype.is_floating_point
        and isinstance(subject.signature, int)
        and "exact" not in subject.options
    ]
    if curves:
        error_figure(curves, device).savefig(directory / "error.png", dpi=80)
        yield directory / "error.png"
