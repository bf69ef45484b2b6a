"""python -m myops run"""

import argparse
import atexit
import importlib.util
import os
import runpy
import sys
from pathlib import Path

import myops
from myops.cli.errors import UsageError


def _print_stats(process: int) -> None:
    if os.getpid() != process:  # a forked worker
        return
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(
        "operator", *(Column(title, justify="right") for title in ("taken", "left to ATen"))
    )
    for name, counts in myops.stats().items():
        table.add_row(name, *map(str, counts))
    Console(stderr=True).print(table if table.rows else "myops: no call reached our operators")


def main(options: argparse.Namespace) -> int:
    if not options.program:
        raise UsageError("name a script, or a module after -m")
    sys.argv = list(options.program)
    name = sys.argv[0]
    if not (
        importlib.util.find_spec(name.split(".")[0]) if options.is_module else Path(name).exists()
    ):
        raise UsageError(f"cannot find {name!r}")
    # At exit, so that the counts include the program's threads and follow its traceback.
    atexit.register(_print_stats, os.getpid())
    myops.enable()
    if options.is_module:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = str(Path(name).resolve().parent)
        runpy.run_path(name, run_name="__main__")
    return 0
