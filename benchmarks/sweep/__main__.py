import argparse
import dataclasses
import itertools
import json
import random
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import torch
from torch._inductor.utils import fresh_cache

from benchmarks.sweep import cells, interfaces, report, timing
from benchmarks.sweep.cells import Cell
from benchmarks.sweep.report import Row
from myops.cli.info import facts
from myops.testing.inputs import name_of

_FIRST_SECONDS, _SECOND_SECONDS = 0.01, 0.25
_LONGEST_CALL_SECONDS = 0.15  # ATen takes minutes for the largest integer products


def _rows(cell: Cell, drawn: cells.Drawn, seconds: dict[str, float], fallback: str) -> list[Row]:
    return [
        Row(
            *(cell.title, name_of(cell.dtype), cell.layout, cell.size),
            *(drawn.operands, drawn.elements, interface),
            seconds[ours],
            seconds[theirs] / seconds[ours],
            2 * seconds["copy"] > seconds["aten"],
            fallback if ours == "enabled" else "",
        )
        for interface, (ours, theirs) in interfaces.INTERFACES.items()
        if ours in seconds
    ]


def _draw_if_quick(cell: Cell, seed: int) -> cells.Drawn | None:
    """Each size from medium on foretells the time of the next."""
    sizes, pace = list(cells.SIZES), 0.0  # ATen's seconds for a unit of work
    for size in sizes[sizes.index("medium") : sizes.index(cell.size)]:
        drawn = cells.draw(dataclasses.replace(cell, size=size), seed)
        if not drawn or pace * drawn.work > _LONGEST_CALL_SECONDS:
            return None
        pace = interfaces.aten_seconds(drawn.call) / drawn.work
    drawn = cells.draw(cell, seed)
    return drawn if drawn and pace * drawn.work <= _LONGEST_CALL_SECONDS else None


def measure(chosen: Iterable[Cell], compiled: set[Cell], seed: int) -> Iterator[Row]:
    """A cell that seems to miss is timed again for longer, and that timing counts."""
    for cell in chosen:
        if not (drawn := _draw_if_quick(cell, seed)):
            continue
        if not (sides := interfaces.sides(cell, drawn.call, cell in compiled)):
            continue
        fallback = interfaces.fallback_of(sides["enabled"]) if "enabled" in sides else ""
        for budget in (_FIRST_SECONDS, _SECOND_SECONDS):
            seconds = timing.median_seconds(sides, budget)
            rows = _rows(cell, drawn, seconds, fallback)
            if not any(row.misses for row in rows):
                break
        yield from rows


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.sweep", description="Times every operator, and prints the worst rows."
    )
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help='of names such as "exp float32 strided usual"')
    add("--share", type=float, default=1, help="of the cells, drawn at random")
    add("--compiled", type=int, default=1, metavar="N", help="cells of each operator to compile")
    add("--seed", type=int, default=random.randrange(1 << 20), help="to repeat a run's sizes")
    add("--threads", type=int, default=2)
    add("--worst", type=int, default=40, metavar="N", help="rows to print")
    add("--output", type=Path, default=Path("build/sweep"), help="gets .json and .png appended")
    return parser.parse_args()


def main() -> None:
    options = _options()
    warnings.simplefilter("ignore")
    torch.set_num_threads(options.threads)
    machine, rng = facts(), random.Random(options.seed)
    print("{processor}, {instruction set}, torch {torch}".format(**machine), end="")
    print(f", {options.threads} threads, --seed {options.seed}\n", flush=True)
    rows: list[Row] = []
    named = (cell for cell in cells.every_cell() if re.search(options.only, str(cell)))
    for operator, group in itertools.groupby(named, lambda cell: cell.operator):
        print(operator, end=" ", file=sys.stderr, flush=True)
        chosen = [cell for cell in group if rng.random() < options.share]
        shuffled = rng.sample(chosen, len(chosen))
        possible = (cell for cell in shuffled if _draw_if_quick(cell, options.seed))
        rows += measure(chosen, set(itertools.islice(possible, options.compiled)), options.seed)
    if not rows:
        sys.exit(f"no cell matches --only {options.only!r}")
    print(f"\n\n{report.worst(rows, options.worst)}\n\n{report.totals(rows)}")
    options.output.parent.mkdir(parents=True, exist_ok=True)
    found = {"machine": machine, "seed": options.seed, "rows": [*map(dataclasses.asdict, rows)]}
    Path(f"{options.output}.json").write_text(json.dumps(found, indent=1))
    report.draw(rows, Path(f"{options.output}.png"))


if __name__ == "__main__":
    with fresh_cache():  # Inductor would reuse code made for another processor's vector width
        main()
