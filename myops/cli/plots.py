"""The charts of `compare --plot`: a panel per operator."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import track

from myops.testing.accuracy import ulp_errors
from myops.testing.subjects import Subject

Work = list[tuple[Subject, torch.dtype]]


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


def _speed(work: Work, device: str, is_quick: bool, console: Console) -> Figure:
    figure, panels = _panels(
        [subject.name for subject, _ in work], "elements per operand", "ATen's time / ours"
    )
    sizes = [16**power for power in range(5 if is_quick else 6)]
    for subject, dtype in track(
        work,
        "timing sizes",
        console=console,
        transient=True,
        auto_refresh=False,
        disable=not console.is_terminal,
    ):
        ratios = [subject.speedup(dtype, size, device, 0.02) or math.nan for size in sizes]
        panels[subject.name].loglog(sizes, ratios, marker="o", label=str(dtype))
    for panel in panels.values():
        panel.axhline(1, color="gray", linewidth=1)
        panel.legend(fontsize="small")
    return figure


def _error(work: Work, device: str) -> Figure:
    figure, panels = _panels(
        [f"{subject.name}, {dtype}" for subject, dtype in work], "first input", "error (ULP)"
    )
    for subject, dtype in work:
        given = subject.operands(dtype, 4096, device)
        exact, panel = subject.exact(*given), panels[f"{subject.name}, {dtype}"]
        for label, function in (("ATen", subject.aten), ("myops", subject.ours)):
            panel.plot(
                given[0].double().cpu(),
                ulp_errors(function(*given), exact),
                ".",
                markersize=2,
                label=label,
            )
        panel.legend(fontsize="small", markerscale=4)
    return figure


def write(
    work: Work, device: str, directory: Path, is_quick: bool, console: Console
) -> Iterator[Path]:
    directory.mkdir(parents=True, exist_ok=True)
    _speed(work, device, is_quick, console).savefig(directory / "speed.png", dpi=80)
    yield directory / "speed.png"
    curves = [
        (subject, dtype)
        for subject, dtype in work
        if dtype.is_floating_point
        and isinstance(subject.signature, int)
        and "exact" not in subject.options
    ]
    if curves:
        _error(curves, device).savefig(directory / "error.png", dpi=80)
        yield directory / "error.png"
