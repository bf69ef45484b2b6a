import argparse
import dataclasses
import importlib
import json
import warnings
from pathlib import Path

import torch
from torch._inductor.utils import fresh_cache

from benchmarks.cases import Selection, header, measure
from myops.cli.info import facts

DEFAULT = ("products", "elementwise", "others")
SUITES = (
    *DEFAULT,
    "packed",
    "quantized",
    "int16",
    "experts",
    "attention",
    "convolution",
    "rows",
    "gelu_tail",
    "models",
    "invariance",
    "peers",
    "vision",
    "sentences",
    "chat",
    "translation",
    "loading",
    "training",
    "adapters",
    "compiled",
    "cuda",
)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description="Prints ATen's time over ours, as Markdown."
    )
    parser.add_argument(
        "suites", nargs="*", help=f"of {', '.join(SUITES)}; default: the first three"
    )
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases to time")
    parser.add_argument("--threads", default="1,2", help="default: 1,2")
    parser.add_argument("--seconds", type=float, default=0.3, help="per case and thread count")
    parser.add_argument("--json", type=Path, metavar="FILE")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"unknown suite {unknown.pop()!r}; choose from {', '.join(SUITES)}")
    threads = [int(count) for count in options.threads.split(",")]

    Selection.pattern = options.only
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_num_threads(threads[0])  # for which a case compiles as it is made
    machine, rows = facts(), []
    print("{processor}, {instruction set}, torch {torch}, CUDA {CUDA}\n".format(**machine))
    print(header(threads))
    for suite in options.suites or DEFAULT:
        cases = importlib.import_module(f"benchmarks.{suite}").cases()
        for row in measure(cases, threads, options.seconds):
            print(row, flush=True)
            rows.append(dataclasses.asdict(row))
    if options.json:
        options.json.write_text(
            json.dumps({"machine": machine, "threads": threads, "rows": rows}, indent=1)
        )


with fresh_cache():  # Inductor would reuse code made for another processor's vector width
    main()
