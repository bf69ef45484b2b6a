"""python -m myops run"""

import argparse
import atexit
import dataclasses
import importlib.util
import os
import runpy
import sys
from pathlib import Path
from typing import Any

import myops
from myops._library import control
from myops.cli.errors import UsageError
from myops.cli.options import json_target, names_in
from myops.cli.run.workers import Workers


def _finish(process: int, workers: Workers, compares: bool, json: Path | str | None) -> None:
    if os.getpid() != process:  # a forked worker
        return
    control.stop_survey()
    findings = control.survey_findings() if compares else None
    # Only now, so that the program does not wait for these, nor find them imported.
    from rich.console import Console

    from myops.cli import info, output
    from myops.cli.run.estimate import estimate
    from myops.cli.run.summary import Summary, calls_by_operator

    counts, ended = workers.collect()
    summary = Summary(calls_by_operator(counts), ended, findings and estimate(findings))
    if json:
        output.write_json({"machine": info.facts(), **dataclasses.asdict(summary)}, json)
    console = Console(file=sys.__stderr__, markup=False, highlight=False)
    for part in summary.shown():
        console.print(part)


def _switch(options: argparse.Namespace) -> dict[str, Any]:
    return {
        "include": None if options.include is None else names_in(options.include),
        "exclude": names_in(options.exclude),
        "cuda": options.cuda,
        "batch_invariant": options.batch_invariant,
    }


def main(options: argparse.Namespace) -> int:
    program = options.program
    if not program:
        raise UsageError("name a script, or a module after -m")
    name = program[0]
    if not (
        importlib.util.find_spec(name.split(".")[0]) if options.is_module else Path(name).exists()
    ):
        raise UsageError(f"cannot find {name!r}")
    json = json_target(options.json)
    # A script that was taken for the file's name must survive.
    if isinstance(json, Path) and json.is_file() and json.suffix != ".json":
        with json.open("rb") as file:
            if file.read(1) not in (b"", b"{"):
                raise UsageError(f"--json would overwrite {options.json}, which is not JSON")
    switch = _switch(options)
    try:
        myops.enable(**switch)
    except ValueError as error:
        raise UsageError(str(error).removeprefix("myops.enable: ")) from None

    sys.argv = program
    # At exit, so that the counts include the program's threads and follow its traceback.
    atexit.register(_finish, os.getpid(), Workers(switch), options.compare, json)
    if options.compare:
        control.start_survey()
    if options.is_module:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = str(Path(name).resolve().parent)
        runpy.run_path(name, run_name="__main__")
    return 0
