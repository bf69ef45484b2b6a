"""The tables and the JSON of the commands."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Column, Table
from torch.utils._pytree import tree_map

Step = TypeVar("Step")


def table(*titles: str) -> Table:
    """A title that starts with ">" is that of a column of numbers."""
    columns = [
        Column(title.lstrip(">"), justify="right" if title[0] == ">" else "left", overflow="fold")
        for title in titles
    ]
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)


def progress(steps: Sequence[Step], doing: str) -> Iterable[Step]:
    console = Console(stderr=True)
    # A refresh thread would disturb the timings.
    return track(
        steps,
        doing,
        console=console,
        transient=True,
        auto_refresh=False,
        disable=not console.is_terminal,
    )


def write_json(content: dict[str, Any], target: Path | str) -> None:
    # JSON has no infinity.
    finite = tree_map(lambda value: "inf" if value == math.inf else value, content)
    text = json.dumps(finite, indent=2, allow_nan=False) + "\n"
    if isinstance(target, Path):
        target.write_text(text)
    else:
        print(text, end="")
