"""python -m myops info"""

import argparse

import torch

from myops import __version__
from myops._library import control
from myops.testing.timing import processor_name


def facts() -> dict[str, str]:
    cuda = "not built"
    if control.has_cuda():
        cuda = "built, " + (
            torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU found"
        )
    return {
        "myops": __version__,
        "torch": torch.__version__,
        "processor": processor_name(),
        "instruction set": control.cpu_capability(),
        "can run": ", ".join(control.supported_cpu_capabilities()),
        "ATen's instruction set": torch.backends.cpu.get_cpu_capability().lower(),
        "threads": str(torch.get_num_threads()),
        "huge pages": "requested" if control.uses_huge_pages() else "off",
        "CUDA": cuda,
    }


def caption(known: dict[str, str]) -> str:
    return "{processor}, {instruction set}, {threads} threads, torch {torch}".format(**known)


def main(options: argparse.Namespace) -> int:
    for name, value in facts().items():
        print(f"{name:24}{value}")
    return 0
