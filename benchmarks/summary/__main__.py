"""Measures the tables of docs/performance.md, and rewrites them there.

The README's figures and chart follow. It needs the peers: pip install -e ".[peers]".
"""

import argparse
import collections
import dataclasses
import importlib
import json
import re
import sys
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

import torch
from torch._inductor.utils import fresh_cache

from benchmarks.cases import Case, Row, Selection, markdown_table, measure
from benchmarks.summary import chart, families, jobs
from benchmarks.summary.jobs import Results
from myops.cli.info import caption, facts

ROOT = Path(__file__).resolve().parents[2]
THREADS = 2
PACKAGES = ("transformers", "onnxruntime", "openvino", "ctranslate2", "llama-cpp-python")
FAMILY_SECONDS, JOB_SECONDS = 0.2, 4.0  # for each case
# The cases of `models` that run an unchanged model under enable().
ENABLED = r"(.*, float32|SmolLM2.*), enable"


def _against_aten(case: Case) -> Case:
    """A suite may judge a case by another side, such as the read bandwidth."""
    return dataclasses.replace(case, aten=case.others.get("ATen", case.aten), others={})


def _measure(results: Results, only: str) -> Iterator[Row]:
    """Adds the rows that `results` lacks."""
    wanted = collections.defaultdict(list, models=[ENABLED])
    for job in (job for group in jobs.GROUPS.values() for job in group):
        wanted[job.suite] += [re.escape(name) + "$" for name in job.cases.values()]
    of_jobs = set(wanted)
    for suite, start in families.FAMILIES.values():
        wanted[suite].append(families.pattern(start))
    for suite, starts in wanted.items():
        rows = results.setdefault(suite, [])
        done = "|".join(re.escape(row.name) for row in rows)
        Selection.pattern = f"^(?!({done})$)(?=.*({only}))({'|'.join(starts)})"
        for case in importlib.import_module(f"benchmarks.{suite}").cases():
            case.group = None
            timed = case if case.aten is None and suite in of_jobs else _against_aten(case)
            for row in measure(
                [timed], [THREADS], JOB_SECONDS if suite in of_jobs else FAMILY_SECONDS
            ):
                rows.append(row)
                yield row


def _enabled(results: Results) -> Iterator[list[str]]:
    """Fine-tuning is among the jobs."""
    rows = [row for row in results["models"] if "fine-tuning" not in row.name]
    yield from ([row.name.removesuffix(", enable()"), f"{row.ratios[0]:.2f}"] for row in rows)
    if ratios := [row.ratios[0] for row in rows if ", float32," in row.name]:
        yield ["**Geometric mean in float32**", f"{geometric_mean(ratios):.2f}"]


def sections(machine: str, results: Results) -> dict[str, str]:
    """The text between each pair of the page's markers."""
    of_job = ("Weights", "Our ms", "Speed", "Fastest peer", "Our error", "Its error", "Other peers")
    of_family = (f"{dtype} {kind}" for dtype in families.DTYPES for kind in ("mean", "lowest"))
    return {
        "machine": f"Measured on {machine}.",
        **{
            group: markdown_table(["Job", *of_job], jobs.lines(members, results))
            for group, members in jobs.GROUPS.items()
        },
        "enable": markdown_table(["Model", "Speed"], _enabled(results)),
        "families": markdown_table(["Family", *of_family], families.lines(results)),
    }


def rewrite(page: Path, texts: dict[str, str]) -> None:
    content = page.read_text()
    for name, text in texts.items():
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        before, after = content[: content.index(start)], content[content.index(end) :]
        content = f"{before}{start}\n\n{text}\n\n{after}"
    page.write_text(content)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.summary", description=__doc__)
    parser.add_argument(
        "--json", type=Path, default=ROOT / "build/summary.json", help="gets each row as it comes"
    )
    parser.add_argument("--resume", action="store_true", help="keep the rows that --json has")
    parser.add_argument(
        "--only", default="", metavar="REGEX", help="time these cases, and rewrite no page"
    )
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_num_threads(THREADS)
    machine = ", ".join([caption(facts()), *(f"{name} {version(name)}" for name in PACKAGES)])
    results: Results = {}
    if options.resume:
        saved = json.loads(options.json.read_text())
        if saved["machine"] != machine:
            parser.error(f"{options.json} was measured on {saved['machine']}")
        results = {suite: [Row(**row) for row in rows] for suite, rows in saved["rows"].items()}
    options.json.parent.mkdir(parents=True, exist_ok=True)
    for row in _measure(results, options.only):
        print(row, file=sys.stderr, flush=True)
        report = {"machine": machine, "rows": results}
        options.json.write_text(json.dumps(report, indent=1, default=dataclasses.asdict))

    texts = sections(machine, results)
    print(*texts.values(), sep="\n\n")
    if not options.only:
        rewrite(ROOT / "docs/performance.md", texts)
        means = markdown_table(["Job", *jobs.FORMATS], jobs.means(results))
        rewrite(ROOT / "README.md", {"headline": f"{means}\n\nMeasured on {caption(facts())}."})
        chart.draw(results, THREADS, ROOT / "docs/peers.svg")


if __name__ == "__main__":
    with fresh_cache():  # Inductor would reuse code made for another processor's vector width
        main()
