"""Loads the compiled operators."""

from pathlib import Path

import torch

_REBUILD = "pip install --no-build-isolation --force-reinstall --no-deps --no-cache-dir SOURCE"


def _kind(version: str) -> tuple[list[str], bool]:
    return version.split(".")[:2], "+cu" in version


def load(package: Path, running: str) -> None:
    stamp = package / "_built_for.txt"
    if not stamp.exists():
        raise ImportError(f"myops is not built. Run `make build`, or `{_REBUILD}`.")
    built = stamp.read_text().strip()
    (built_release, needs_cuda), (release, has_cuda) = _kind(built), _kind(running)
    if built_release != release or (needs_cuda and not has_cuda):
        raise ImportError(
            f"myops was built for torch {built}, but torch {running} is installed. "
            f"Rebuild it with `{_REBUILD}`, where SOURCE is the checkout, sdist or git URL; "
            "without --no-build-isolation, pip builds against a torch of its own choice."
        )
    torch.ops.load_library(package / "_C.so")


load(Path(__file__).parent, torch.__version__)
torch.ops._myops.cpu_capability()  # a wrong MYOPS_CPU_CAPABILITY fails here, not in some later call

ops = torch.ops.myops
control = torch.ops._myops
