"""python -m myops run"""

import argparse
import atexit
import contextlib
import dataclasses
import importlib.util
import os
import runpy
import sys
import time
from pathlib import Path
from typing import Any, TextIO

import myops
from myops._library import control
from myops.cli.errors import UsageError
from myops.cli.options import json_target, names_in
from myops.cli.run.workers import Workers


def _reopened(stream: TextIO | None, descriptor: int) -> TextIO:
    """The program may have closed or replaced a standard stream."""
    if stream and not stream.closed:
        stream.flush()
    return open(descriptor, "w", closefd=False)


def _finish(process: int, workers: Workers, startup: float | None, json: Path | str | None) -> None:
    """`startup` is the time before the survey began, if there is one."""
    if os.getpid() != process:  # a forked worker
        return
    control.stop_survey()
    findings = None if startup is None else control.survey_findings()
    if findings:
        findings["seconds"] += startup
    # Only now, so that the program does not wait for these, nor find them imported.
    from rich.console import Console

    from myops.cli import info, output
    from myops.cli.run.estimate import estimate
    from myops.cli.run.summary import Summary, calls_by_operator

    counts, ended = workers.collect()
    summary = Summary(calls_by_operator(counts), ended, findings and estimate(findings))
    with _reopened(sys.__stdout__, 1) as stdout, contextlib.redirect_stdout(stdout):
        if json:
            output.write_json({"machine": info.facts(), **dataclasses.asdict(summary)}, json)
    with _reopened(sys.__stderr__, 2) as stderr:
        console = Console(file=stderr, markup=False, highlight=False)
        for part in summary.shown():
            console.print(part)


def _switch(options: argparse.Namespace) -> dict[str, Any]:
    return {
        "include": None if options.include is None else names_in(options.include),
        "exclude": names_in(options.exclude),
        "cuda": options.cuda,
        "batch_invariant": options.batch_invariant,
        "precision": options.precision,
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
    # This thread has only imported torch so far, which the program would have done itself.
    startup = time.thread_time() if options.compare else None
    # At exit, so that the counts include the program's threads and follow its traceback.
    atexit.register(_finish, os.getpid(), Workers(switch), startup, json)
    if options.compare:
        control.start_survey()
    if options.is_module:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = str(Path(name).resolve().parent)
        runpy.run_path(name, run_name="__main__")
    return 0
