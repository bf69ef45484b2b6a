"""Loads the compiled operators."""

from pathlib import Path

import torch

_REBUILD = "pip install --force-reinstall --no-deps --no-cache-dir SOURCE"


def _described(version: str, cuda: str) -> str:
    return f"torch {version} with CUDA {cuda}" if cuda else f"torch {version}"


def load(package: Path, running: str, cuda: str) -> None:
    stamp = package / "_built_for.txt"
    if not stamp.exists():
        raise ImportError(f"myops is not built. Run `make build`, or `{_REBUILD}`.")
    built, _, built_cuda = stamp.read_text().strip().partition(" ")
    is_same_release = built.split(".")[:2] == running.split(".")[:2]
    # CUDA's libraries change their names with the major version.
    if not is_same_release or built_cuda.split(".")[0] not in ("", cuda.split(".")[0]):
        raise ImportError(
            f"myops was built for {_described(built, built_cuda)}, but "
            f"{_described(running, cuda)} is installed. Rebuild it with `{_REBUILD}`, "
            "where SOURCE is the checkout, sdist or git URL."
        )
    torch.ops.load_library(package / "_C.so")


load(Path(__file__).parent, torch.__version__, torch.version.cuda or "")
torch.ops._myops.cpu_capability()  # a wrong MYOPS_CPU_CAPABILITY fails here, not in some later call

ops = torch.ops.myops
control = torch.ops._myops
