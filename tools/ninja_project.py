"""Compiles and links a list of units with ninja."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Unit:
    source: Path
    output: str
    command: list[str]
    needs: str = ""  # the output of another unit
    is_logged: bool = False  # its messages go to a file beside the output, unless it fails


@dataclass(frozen=True)
class Binary:
    name: str
    units: list[Unit]
    linker: list[str]
    libraries: list[str]


def _path(path: Path | str) -> str:
    return str(path).replace("$", "$$").replace(" ", "$ ").replace(":", "$:")


def _words(words: list[str]) -> str:
    return shlex.join(words).replace("$", "$$")


def _ninja_file(binaries: tuple[Binary, ...]) -> str:
    lines = [
        "rule compile",
        "  command = $compiler -MD -MF $out.d -c $in -o $out $logging",
        "  description = $out",
        "  depfile = $out.d",
        "  deps = gcc",
        "rule link",
        "  command = $linker $in $libraries -o $out",
        "  description = $out",
    ]
    for unit in (unit for binary in binaries for unit in binary.units):
        needs = f" | {_path(unit.needs)}" if unit.needs else ""
        lines.append(f"build {_path(unit.output)}: compile {_path(unit.source)}{needs}")
        lines.append(f"  compiler = {_words(unit.command)}")
        if unit.is_logged:
            log = _words([unit.output + ".log"])
            lines.append(f"  logging = 2> {log} || (cat {log} && false)")
    for binary in binaries:
        objects = [_path(unit.output) for unit in binary.units if unit.output.endswith(".o")]
        lines.append(f"build {_path(binary.name)}: link {' '.join(objects)}")
        lines.append(f"  linker = {_words(binary.linker)}")
        lines.append(f"  libraries = {_words(binary.libraries)}")
    return "\n".join([*lines, ""])


def _find_ninja() -> str:
    ninja = shutil.which("ninja", path=str(Path(sys.executable).parent)) or shutil.which("ninja")
    if ninja is None:
        raise SystemExit("myops: building needs ninja; run `pip install ninja`")
    return ninja


def build(directory: Path, *binaries: Binary) -> list[Path]:
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "build.ninja").write_text(_ninja_file(binaries))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    jobs = os.environ.get("MAX_JOBS", str(cores))
    environment = {"CCACHE_SLOPPINESS": "pch_defines,time_macros", **os.environ}
    subprocess.run(
        [_find_ninja(), "-C", str(directory), "-j", jobs, "-k", "0"], check=True, env=environment
    )
    return [directory / binary.name for binary in binaries]
