"""What a build needs of the machine. Each check stops with one sentence that says what to do."""

from __future__ import annotations

import importlib.util
import os
import platform
import shlex
import subprocess
import sys
from pathlib import Path

OLDEST_TORCH = (2, 11)
_FIND_TORCH = "import importlib.util as util; print(util.find_spec('torch').origin)"


def check_system() -> None:
    system, processor = platform.system(), platform.machine()
    if system != "Linux" or processor not in ("x86_64", "aarch64"):
        raise SystemExit(
            f"myops: it builds for Linux on x86_64 or aarch64, but this is {system} on {processor}"
        )


def use_installed_torch() -> None:
    """The library belongs to one torch, so it must not be built against one that pip fetches."""
    if importlib.util.find_spec("torch") is None:
        # pip hides the installed packages from a build through environment variables.
        found = subprocess.run(
            [sys.executable, "-E", "-c", _FIND_TORCH], capture_output=True, text=True
        )
        if found.returncode != 0:
            raise SystemExit(
                "myops: the build cannot see torch; run `pip install torch 'setuptools>=77' ninja`"
                " and then `pip install --no-build-isolation .`"
            )
        sys.path.append(str(Path(found.stdout.strip()).parents[1]))
    if torch_release() < OLDEST_TORCH:
        raise SystemExit(
            "myops: it needs torch {}.{} or later, but {}.{} is installed".format(
                *OLDEST_TORCH, *torch_release()
            )
        )


def torch_release() -> tuple[int, int]:
    major, minor = importlib.import_module("torch").__version__.split(".")[:2]
    return int(major), int(minor)


def check_compiler(compiler: list[str], flags: list[str]) -> None:
    trial = shlex.join([*compiler, "-std=c++20", *flags, "-fsyntax-only", "-x", "c++", os.devnull])
    if subprocess.run(trial, shell=True, capture_output=True).returncode != 0:
        raise SystemExit(
            f"myops: the compiler `{shlex.join(compiler)}` is missing or too old; "
            "set CXX to GCC 12, Clang 16 or a later one"
        )


def check_python_headers(directory: Path) -> None:
    if not (directory / "Python.h").exists():
        raise SystemExit(
            f"myops: there is no Python.h in {directory}; install Python's headers, such as "
            "Debian's python3-dev"
        )
