"""Draws the README's chart: python -m benchmarks.chart OUT.png LABEL=RESULTS.json..."""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

SHOWN = (
    "distilgpt2 bfloat16, 64 tokens",
    "training step, bfloat16 autocast",
    "SmolLM2-135M-Instruct bfloat16, 64 tokens",
    "distilgpt2 float32, 64 tokens",
    "addmm float32 1024x1024x1024",
    "addmm int32 512x512x512",
    "baddbmm 4096 of 4x4",
    "transcendentals float32, in cache, geometric mean",
    "transcendentals bfloat16, in cache, geometric mean",
    "add, one operand transposed, 4096²",
    "cat into a new 128 MiB result",
    "normal_ float32, 1M",
)


def main(target: str, *sources: str) -> None:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    axes, height = figure.add_subplot(xscale="log"), 0.8 / len(sources)
    for i, source in enumerate(sources):
        label, _, path = source.partition("=")
        rows = {row["name"]: row["ratios"][0] for row in json.loads(Path(path).read_text())["rows"]}
        places = [place + (i + 0.5) * height - 0.4 for place in range(len(SHOWN))]
        bars = axes.barh(places, [rows[name] - 1 for name in SHOWN], height, left=1, label=label)
        axes.bar_label(bars, [f"{rows[name]:.2f}" for name in SHOWN], padding=2, fontsize="small")
    axes.set_yticks(range(len(SHOWN)), SHOWN)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xticks([1, 2, 5, 10, 20, 50], ["1", "2", "5", "10", "20", "50"])
    axes.set(xlabel="ATen's time over ours, one thread", xlim=(0.6, 100))
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    figure.savefig(target, dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
