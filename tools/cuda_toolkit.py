"""Decides whether to build the CUDA kernels, and with which toolkit."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import torch
from torch.utils import cpp_extension

# The kernels' parameters are __grid_constant__.
OLDEST_ARCHITECTURE = 70
DEFAULT_ARCHITECTURES = ["8.0", "9.0+PTX"]


@dataclass(frozen=True)
class Toolkit:
    nvcc: str
    home: Path
    major: int
    architectures: frozenset[int]  # that nvcc has, such as 90
    wheels: Path = Path(torch.__file__).parents[1] / "nvidia"

    def _directories(self, *names: str) -> list[Path]:
        # A minimal toolkit lacks cuBLAS, which torch's wheels bring along. Those of CUDA 12 have a
        # directory each, later ones share one, and both kinds may be installed.
        pattern = "cu[a-z]*" if self.major <= 12 else f"cu{self.major}"
        roots = [*sorted(self.wheels.glob(pattern)), self.home]
        return [root / name for root in roots for name in names if (root / name).is_dir()]

    def host_includes(self) -> list[str]:
        # Naming the system's own directory would break the C++ library's #include_next.
        found = [path for path in self._directories("include") if path != Path("/usr/include")]
        return [f"-isystem{path}" for path in reversed(found)]

    def library(self, name: str) -> str:
        """The link argument for a library; wheels hold only the versioned file."""
        file = f"lib{name}.so.{self.major}"
        for directory in self._directories("lib", "lib64"):
            if (directory / file).exists():
                return str(directory / file)
        raise SystemExit(f"myops: {file} is neither in {self.home} nor beside torch")

    def architecture_flags(self) -> list[str]:
        """nvcc's flags for TORCH_CUDA_ARCH_LIST, or else for the GPUs present."""
        usable = sorted(arch for arch in self.architectures if arch >= OLDEST_ARCHITECTURE)
        listed = os.environ.get("TORCH_CUDA_ARCH_LIST", "").replace(";", " ").split()
        entries = _detected(usable) if listed in ([], ["native"]) else listed
        flags, lacking = [], []
        for entry in entries:
            for flag in _flags_for(entry):
                if int(re.findall(r"\d+", flag)[0]) in usable:
                    flags.append(flag)
                else:
                    lacking.append(entry)
        if lacking:
            complaint = (
                f"myops: TORCH_CUDA_ARCH_LIST has {' '.join(dict.fromkeys(lacking))}, but with "
                f"this nvcc the kernels build for {' '.join(str(arch / 10) for arch in usable)}"
            )
            if not flags:
                raise SystemExit(complaint)
            print(complaint, flush=True)
        return list(dict.fromkeys(flags))


def _detected(usable: list[int]) -> list[str]:
    """The last has PTX too, which GPUs that are newer than it compile for themselves."""
    gpus = [torch.cuda.get_device_capability(i) for i in range(torch.cuda.device_count())]
    within_reach = [
        [arch for arch in usable if arch <= 10 * major + minor] for major, minor in gpus
    ]
    newest = {archs[-1] for archs in within_reach if archs}
    found = [str(arch / 10) for arch in sorted(newest)]
    return [*found[:-1], found[-1] + "+PTX"] if found else DEFAULT_ARCHITECTURES


def _flags_for(entry: str) -> list[str]:
    if match := re.fullmatch(r"(\d+)\.(\d[af]?)(\+PTX)?", entry):
        number = match[1] + match[2]
        kinds = ["sm", "compute"] if match[3] else ["sm"]
        return [f"-gencode=arch=compute_{number},code={kind}_{number}" for kind in kinds]
    try:
        # torch knows the names. Twice, because "native" means something to it only alone.
        with mock.patch.dict(os.environ, TORCH_CUDA_ARCH_LIST=f"{entry};{entry}"):
            return cpp_extension._get_cuda_arch_flags()
    except ValueError:
        raise SystemExit(
            f"myops: TORCH_CUDA_ARCH_LIST has {entry!r}; write 9.0+PTX, Hopper, or native alone"
        ) from None


def host_compiler(command: list[str]) -> str:
    """nvcc takes one program, without a launcher before it or flags after it."""
    return [word for word in command if shutil.which(word)][-1]


def _find() -> Toolkit | str:
    if torch.version.cuda is None:
        return f"torch {torch.__version__} is not a CUDA build"
    home = os.environ.get("CUDA_HOME")
    nvcc = shutil.which("nvcc", path=f"{home}/bin" if home else None)
    nvcc = nvcc or shutil.which("nvcc", path="/usr/local/cuda/bin")
    if nvcc is None:
        return "nvcc is neither on PATH nor under CUDA_HOME"
    version = subprocess.run([nvcc, "--version"], capture_output=True, text=True).stdout
    major = int(torch.version.cuda.split(".")[0])
    if f"release {major}." not in version:
        return f"{nvcc} does not belong to CUDA {torch.version.cuda}, which torch uses"
    # The nvcc on PATH may be a wrapper outside its toolkit; a dry run names the real place.
    dry_run = [nvcc, "--dryrun", "-x", "cu", "-E", os.devnull]
    top = re.search(r"TOP=(.*)", subprocess.run(dry_run, capture_output=True, text=True).stderr)
    codes = subprocess.run([nvcc, "--list-gpu-code"], capture_output=True, text=True).stdout
    architectures = frozenset(map(int, re.findall(r"sm_(\d+)", codes)))
    return Toolkit(
        nvcc, Path(top[1] if top else Path(nvcc).parents[1]).resolve(), major, architectures
    )


def choose() -> Toolkit | None:
    forced = os.environ.get("FORCE_CUDA")
    found = "FORCE_CUDA is 0" if forced == "0" else _find()
    if isinstance(found, Toolkit):
        return found
    if forced == "1":
        raise SystemExit(f"myops: FORCE_CUDA is 1, but {found}")
    print(f"myops: building for CPU only, because {found}", flush=True)
    return None
