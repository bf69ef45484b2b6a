"""python -m myops compare"""

import argparse
import dataclasses
import difflib
import importlib.util
import json
import math
import warnings
from collections.abc import Iterable
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import track
from rich.table import Column, Table

from myops._library import control
from myops.cli import info
from myops.cli.errors import UsageError
from myops.testing.inputs import DTYPES
from myops.testing.subjects import Subject, subjects

_DTYPES = {str(dtype).removeprefix("torch."): dtype for dtype in DTYPES}
_QUICK_DTYPES = ("float32", "bfloat16", "int32")
_TIMED_ELEMENTS = 1 << 16


@dataclasses.dataclass
class Row:
    operator: str
    dtype: str
    verdict: str
    myops_ulps: float | None
    aten_ulps: float | None
    speedup: float | None
    findings: list[str]


def _chosen(names: Iterable[str], known: Iterable[str], what: str) -> list[str]:
    names, known = list(dict.fromkeys(names)), list(known)
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {nearest[0]!r}?" if nearest else "choose from " + ", ".join(known)
            raise UsageError(f"unknown {what} {name!r}; {hint}")
    return names


def _check_options(options: argparse.Namespace) -> None:
    _chosen([options.device.partition(":")[0]], ("cpu", "cuda"), "device")
    if options.device != "cpu" and not (control.has_cuda() and torch.cuda.is_available()):
        raise UsageError(f"cannot use {options.device}: CUDA is {info.facts()['CUDA']}")
    if options.plot and not importlib.util.find_spec("matplotlib"):
        raise UsageError("--plot needs matplotlib; run `pip install matplotlib`")
    if options.json not in (None, "-") and not Path(options.json).parent.is_dir():
        raise UsageError(f"there is no directory for {options.json}")


def _measure(subject: Subject, dtype_name: str, options: argparse.Namespace) -> Row:
    dtype = _DTYPES[dtype_name]
    report = subject.check(dtype, options.device, trials=8 if options.quick else 60, check=False)
    verdict = (
        "MISMATCH"
        if report.failures
        else "ATen is off"
        if report.reference_faults
        else "agree"
        if report.cases
        else "not in ATen"
    )
    return Row(
        subject.name,
        dtype_name,
        verdict,
        report.candidate_errors.get(dtype),
        report.reference_errors.get(dtype),
        subject.speedup(dtype, _TIMED_ELEMENTS, options.device, 0.04 if options.quick else 0.2),
        [str(finding) for finding in (*report.failures, *report.reference_faults)],
    )


def _table(rows: list[Row], facts: dict[str, str]) -> Table:
    def ulps(error: float | None) -> str:
        return "-" if error is None else "wrong" if math.isinf(error) else f"{error:.3g}"

    numbers = [Column(title, justify="right") for title in ("myops ULP", "ATen ULP", "speed")]
    caption = "{processor}, {instruction set}, {threads} threads, torch {torch}".format(**facts)
    table = Table("operator", "dtype", "results", *numbers, caption=caption)
    for row in rows:
        speed = "-" if row.speedup is None else f"{row.speedup:.2f}x"
        cells = (
            row.operator,
            row.dtype,
            row.verdict,
            ulps(row.myops_ulps),
            ulps(row.aten_ulps),
            speed,
        )
        table.add_row(*cells, style="bold red" if row.verdict == "MISMATCH" else None)
    return table


def _json(rows: list[Row], facts: dict[str, str]) -> str:
    # JSON has no infinity.
    results = [
        {key: "inf" if value == math.inf else value for key, value in vars(row).items()}
        for row in rows
    ]
    return json.dumps({"machine": facts, "results": results}, indent=2, allow_nan=False)


def main(options: argparse.Namespace) -> int:
    names = _chosen(
        [name.removesuffix("_") for name in options.operators] or subjects(), subjects(), "operator"
    )
    asked = [
        name.removeprefix("torch.") for given in options.dtype or () for name in given.split(",")
    ]
    dtypes = _chosen(asked or (_QUICK_DTYPES if options.quick else _DTYPES), _DTYPES, "dtype")
    _check_options(options)
    if options.threads:
        torch.set_num_threads(options.threads)
    warnings.simplefilter("ignore")
    work = [
        (subjects()[name], dtype)
        for name in names
        for dtype in dtypes
        if subjects()[name].takes(_DTYPES[dtype])
    ]
    if not work:
        raise UsageError("none of these operators takes any of these dtypes")

    errors = Console(stderr=True)
    # A refresh thread would disturb the timings.
    steps = track(
        work,
        "comparing",
        console=errors,
        transient=True,
        auto_refresh=False,
        disable=not errors.is_terminal,
    )
    rows = [_measure(subject, dtype, options) for subject, dtype in steps]
    facts = info.facts() | {"device": options.device}
    if options.json == "-":
        print(_json(rows, facts))
    else:
        Console().print(_table(rows, facts))
        if options.json:
            Path(options.json).write_text(_json(rows, facts) + "\n")
    if options.plot:
        from myops.cli import plots  # which needs matplotlib

        pairs = [(subject, _DTYPES[dtype]) for subject, dtype in work]
        for path in plots.write(pairs, options.device, options.plot, options.quick, errors):
            errors.print(f"wrote {path}")
    mismatches = [row for row in rows if row.verdict == "MISMATCH"]
    for row in mismatches:
        errors.print(
            f"{row.operator}, {row.dtype}: {row.findings[0]}", markup=False, soft_wrap=True
        )
    return 1 if mismatches else 0
