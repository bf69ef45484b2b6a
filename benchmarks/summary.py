"""Measures the two tables of docs/performance.md, and rewrites them there.

The README's figures and chart follow. It needs the peers: pip install ".[peers]".
"""

import argparse
import dataclasses
import importlib
import json
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

import torch
from torch._inductor.utils import fresh_cache

from benchmarks import chart, sentences
from benchmarks.cases import Case, Row, Selection, measure
from benchmarks.workloads import WORKLOADS
from myops.cli.info import caption, facts

ROOT = Path(__file__).resolve().parents[1]
THREADS = 2
PACKAGES = ("transformers", "onnxruntime", "openvino", "ctranslate2")

RUNTIMES = ("ONNX Runtime", "OpenVINO", "CTranslate2")
PEERS = (*RUNTIMES, "Inductor", "ATen")
WEIGHTS = ("float32", "bfloat16", "int16", "int8")
DTYPES = ("float32", "bfloat16")

# A row's suite, and how the names of its cases start. DTYPE stands for the column's.
FAMILIES = {
    "GEMM, 256³ to 2048³": ("products", r"addmm DTYPE \d{3,}x"),
    "GEMV and GEMM of up to 64 rows": ("products", r"addmm DTYPE \d\d?x"),
    "`bmm` of 4,000 matrices, sides 2 to 32": ("products", r"bmm \d+ of \w+$"),
    "Packed linear, 1 to 4 rows": ("packed", "DTYPE [14]x"),
    "Packed linear, 8 to 64 rows": ("packed", r"DTYPE (8|\d\d)x"),
    "Packed linear, 128 to 2,048 rows": ("packed", r"DTYPE \d{3,}x"),
    "int8 linear, 1 to 256 rows": ("quantized", "int8 "),
    "int4 linear, 1 to 256 rows": ("quantized", "int4 "),
    "Convolution, ResNet-50's layers": ("convolution", "DTYPE ResNet-50 forward, batch 1,"),
    "Convolution backward, the same": ("convolution", "DTYPE ResNet-50 backward, batch 1,"),
    "Depthwise convolution": ("convolution", "DTYPE depthwise forward, batch 1,"),
    "Attention, 16 to 2,048 tokens": ("attention", r"attention (DTYPE )?\d(?!.*in each head)"),
    "Attention backward, the same": ("attention", "attention backward"),
    "Attention, one query, 64 to 4,096 keys": ("attention", "one query"),
    "Softmax and norms": ("rows", r"rows, DTYPE: \w*(softmax|norm)"),
    "`sum` and `mean`": ("rows", "sums, DTYPE"),
    "`gelu` and `silu`": ("rows", "rows, DTYPE: (gelu|silu)"),
    "Transcendentals, 65,536 elements": ("elementwise", r"(?!lerp|fmod|rem)\w+ DTYPE, in cache"),
    "Cheap elementwise, 2^16 and 2^24 elements": ("elementwise", r"cheap: \w+ DTYPE"),
    "Small calls, 3 to 9 elements": ("switch", "small: "),
}
# Likewise, with the seconds for each case.
JOBS = {
    "models": (r"(.*, float32|SmolLM2.*), enable", 2.0),
    "peers": ("", 5.0),
    "sentences": ("", 10.0),
}
FAMILY_SECONDS = 0.2

Results = dict[str, list[Row]]  # by suite


def _pattern(start: str) -> str:
    return start.replace("DTYPE", f"({'|'.join(DTYPES)})")


def _against_aten(case: Case) -> Case:
    """A suite may judge a case by another side, such as the read bandwidth."""
    return dataclasses.replace(case, aten=case.others.get("ATen", case.aten), others={})


def _measure(results: Results, only: str) -> Iterator[Row]:
    """Adds the rows that `results` lacks."""
    suites = {
        suite: ("|".join(_pattern(p) for s, p in FAMILIES.values() if s == suite), FAMILY_SECONDS)
        for suite, _ in FAMILIES.values()
    }
    for suite, (start, seconds) in (suites | JOBS).items():
        rows = results.setdefault(suite, [])
        done = "|".join(re.escape(row.name) for row in rows)
        Selection.pattern = f"^(?!({done})$)(?=.*({only}))({start})"
        for case in importlib.import_module(f"benchmarks.{suite}").cases():
            case.group = None
            timed = case if suite in ("peers", "sentences") else _against_aten(case)
            for row in measure([timed], [THREADS], seconds):
                rows.append(row)
                yield row


def _table(titles: Iterable[str], lines: Iterable[list[str]]) -> str:
    head = list(titles)
    text = ["| " + " | ".join(cells) + " |" for cells in (head, *lines)]
    return "\n".join([text[0], "|---" * len(head) + "|", *text[1:]])


def _mean(ratios: list[float]) -> str:
    return f"{geometric_mean(ratios):.2f}" if ratios else ""


def _error(error: float) -> str:
    return f"{error:.0e}" if error < 1e-3 else f"{100 * error:.2g}%"


def _speeds(compiled: list[Row], enabled: list[Row]) -> list[str]:
    columns = [[row.others[peer][0] for row in compiled if peer in row.others] for peer in PEERS]
    return [*map(_mean, columns), _mean([row.ratios[0] for row in enabled])]


def _beside_peers(results: Results) -> list[Row]:
    return [*results["sentences"], *results["peers"]]


def _jobs(results: Results) -> Iterator[list[str]]:
    for weights in WEIGHTS:
        all_compiled, all_enabled = list[Row](), list[Row]()
        for job in (*sentences.JOBS, *(workload.name for workload in WORKLOADS)):
            name = f"{job}, {weights}"
            compiled = [row for row in _beside_peers(results) if row.name == name]
            enabled = [row for row in results["models"] if row.name == f"{name}, enable()"]
            time, errors = "", ["", ""]
            for row in compiled:
                time = f"{1e3 * (row.seconds or 0):.1f}"
                peer = min(row.others, key=row.others.__getitem__)
                errors = [_error(row.errors["ours"]), _error(row.errors[peer])]
            if compiled or enabled:
                yield [job, weights, time, *_speeds(compiled, enabled), *errors]
            all_compiled += compiled
            all_enabled += enabled
        if weights != "bfloat16":
            yield ["**Geometric mean**", weights, "", *_speeds(all_compiled, all_enabled), "", ""]


def _families(results: Results) -> Iterator[list[str]]:
    for title, (suite, start) in FAMILIES.items():
        rows = [row for row in results[suite] if re.match(_pattern(start), row.name)]
        cells = [title]
        for is_narrow in (False, True):
            ratios = [row.ratios[0] for row in rows if ("bfloat16" in row.name) == is_narrow]
            cells += [_mean(ratios), f"{min(ratios):.2f}" if ratios else ""]
        yield cells


def _headline(results: Results) -> Iterator[list[str]]:
    enabled = [row.ratios[0] for row in results["models"] if ", float32," in row.name]
    yield ["`enable()` alone, float32", "eager PyTorch", _mean(enabled)]
    rows = [row for row in results["peers"] if row.name.endswith("float32")]
    yield ["`optimize`, float32", "eager PyTorch", _mean([row.others["ATen"][0] for row in rows])]
    encoders = [row for row in results["peers"] if "ResNet" not in row.name]
    for work, rows in (("real sentences", results["sentences"]), ("encoders", encoders)):
        for weights in ("float32", "int16", "int8"):
            ratios = [row.ratios[0] for row in rows if row.name.endswith(weights)]
            yield [f"`optimize`, {work}, {weights}", "the fastest runtime", _mean(ratios)]


def sections(machine: str, results: Results) -> dict[str, str]:
    """The text between each pair of the page's markers."""
    jobs = ("Job", "Weights", "Our ms", *PEERS, "`enable()` alone", "Our error", "Peer's error")
    families = ("Family", *(f"{dtype} {kind}" for dtype in DTYPES for kind in ("mean", "lowest")))
    return {
        "machine": f"Measured on {machine}.",
        "jobs": _table(jobs, _jobs(results)),
        "families": _table(families, _families(results)),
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
        headline = _table(("myops", "Against", "Speedup"), _headline(results))
        rewrite(ROOT / "README.md", {"headline": headline})
        chart.draw(_beside_peers(results), THREADS, ROOT / "docs/peers.svg")


if __name__ == "__main__":
    with fresh_cache():  # Inductor would reuse code made for another processor's vector width
        main()
