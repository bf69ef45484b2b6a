"""python -m myops compare"""

import argparse
import dataclasses
import difflib
import importlib.util
import math
import warnings
from collections.abc import Iterable

import torch
from rich.console import Console
from rich.table import Table

from myops._library import control
from myops.cli import info, output, verdicts
from myops.cli.errors import UsageError
from myops.cli.options import STDOUT, json_target, names_in
from myops.cli.verdicts import ATEN_IS_OFF, DTYPES, MISMATCH, Row
from myops.testing.speed import speedup
from myops.testing.subjects import subjects

_TIMED_ELEMENTS = 1 << 16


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


def _table(rows: list[Row], facts: dict[str, str]) -> Table:
    def error(row: Row, value: float | None) -> str:
        if value and row.is_counted:
            return f"{value:.0f} differ"
        return "-" if value is None else "wrong" if math.isinf(value) else f"{value:.3g}"

    table = output.table("operator", "dtype", "results", ">myops ULP", ">ATen ULP", ">speed")
    table.caption = info.caption(facts)
    for row in rows:
        is_value = any(finding.startswith("value") for finding in row.findings)  # or else a shape
        table.add_row(
            row.operator,
            row.dtype,
            row.verdict,
            error(row, row.myops_ulps),
            "wrong" if row.verdict == ATEN_IS_OFF and not is_value else error(row, row.aten_ulps),
            "-" if row.speedup is None else f"{row.speedup:.2f}x",
            style="bold red" if row.verdict == MISMATCH else None,
        )
    return table


def main(options: argparse.Namespace) -> int:
    names = _chosen(
        [name.removesuffix("_") for name in options.operators] or subjects(), subjects(), "operator"
    )
    asked = [name.removeprefix("torch.") for name in names_in(options.dtype)]
    dtypes = _chosen(asked or DTYPES, DTYPES, "dtype")
    _check_options(options)
    json = json_target(options.json)
    if options.threads:
        torch.set_num_threads(options.threads)
    warnings.simplefilter("ignore")
    work = (
        verdicts.quick_work(names) if options.quick and not asked else verdicts.work(names, dtypes)
    )
    if not work:
        raise UsageError("none of these operators takes any of these dtypes")

    rows = []
    for subject, dtype in output.progress(work, "comparing"):
        row = verdicts.judged(subject, dtype, options.device, options.quick)
        budget = 0.04 if options.quick else 0.2
        row.speedup = speedup(subject, dtype, _TIMED_ELEMENTS, options.device, budget)
        rows.append(row)
    facts = info.facts() | {"device": options.device}
    if json != STDOUT:
        Console().print(_table(rows, facts), verdicts.tally(rows), sep="\n", highlight=False)
    if json:
        output.write_json({"machine": facts, "results": list(map(dataclasses.asdict, rows))}, json)
    if options.plot:
        from myops.cli import plots  # which needs matplotlib

        for path in plots.write(work, options.device, options.plot, options.quick):
            Console(stderr=True).print(f"wrote {path}")
    return verdicts.report_mismatches(rows)
