"""Decides whether to build the CUDA kernels, and with which toolkit."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import torch


@dataclass(frozen=True)
class Toolkit:
    nvcc: str
    home: Path

    def _directories(self, *names: str) -> list[Path]:
        # A minimal toolkit lacks cuBLAS, which torch's wheels bring along.
        wheels = Path(torch.__file__).parents[1] / "nvidia"
        roots = [*sorted(wheels.glob("cu*")), self.home]
        return [root / name for root in roots for name in names if (root / name).is_dir()]

    def host_includes(self) -> list[str]:
        return [f"-isystem{path}" for path in reversed(self._directories("include"))]

    def library(self, name: str) -> str:
        """The link argument for a library; wheels hold only the versioned file."""
        for directory in self._directories("lib", "lib64"):
            for path in sorted(directory.glob(f"lib{name}.so*")):
                return str(path)
        raise SystemExit(f"myops: lib{name} is neither in {self.home} nor beside torch")


def architecture_flags() -> list[str]:
    """nvcc's flags for TORCH_CUDA_ARCH_LIST, or else for the GPUs present."""
    listed = os.environ.get("TORCH_CUDA_ARCH_LIST", "").replace(";", " ").split()
    if not listed:
        found = {torch.cuda.get_device_capability(i) for i in range(torch.cuda.device_count())}
        listed = [f"{major}.{minor}" for major, minor in sorted(found)] or ["8.0", "9.0+PTX"]
    flags = []
    for entry in listed:
        match = re.fullmatch(r"(\d+)\.(\d[af]?)(\+PTX)?", entry)
        if match is None:
            raise SystemExit(f"myops: TORCH_CUDA_ARCH_LIST has {entry!r}; write it like 9.0+PTX")
        number = match[1] + match[2]
        kinds = ["sm", "compute"] if match[3] else ["sm"]
        flags += [f"-gencode=arch=compute_{number},code={kind}_{number}" for kind in kinds]
    return flags


def _find() -> Toolkit | str:
    if torch.version.cuda is None:
        return f"torch {torch.__version__} is not a CUDA build"
    home = os.environ.get("CUDA_HOME")
    nvcc = shutil.which("nvcc", path=f"{home}/bin" if home else None)
    nvcc = nvcc or shutil.which("nvcc", path="/usr/local/cuda/bin")
    if nvcc is None:
        return "nvcc is neither on PATH nor under CUDA_HOME"
    version = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
    if f"release {torch.version.cuda.split('.')[0]}." not in version:
        return f"{nvcc} does not belong to CUDA {torch.version.cuda}, which torch uses"
    # The nvcc on PATH may be a wrapper outside its toolkit; a dry run names the real place.
    dry_run = [nvcc, "--dryrun", "-x", "cu", "-E", os.devnull]
    top = re.search(r"TOP=(.*)", subprocess.run(dry_run, capture_output=True, text=True).stderr)
    return Toolkit(nvcc, Path(top[1] if top else Path(nvcc).parents[1]).resolve())


def choose() -> Toolkit | None:
    forced = os.environ.get("FORCE_CUDA")
    found = "FORCE_CUDA is 0" if forced == "0" else _find()
    if isinstance(found, Toolkit):
        return found
    if forced == "1":
        raise SystemExit(f"myops: FORCE_CUDA is 1, but {found}")
    print(f"myops: building for CPU only, because {found}", flush=True)
    return None
