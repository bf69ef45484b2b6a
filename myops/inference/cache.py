"""Compiled libraries on disk, beside Inductor's own cache. A graph's folder has one for each range
of sizes that has needed its own."""

import contextlib
import functools
import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch._inductor.runtime.cache_dir_utils import cache_dir

import myops
from myops import policy

LIBRARY = "model.so"
_CALLS = "model.json"  # which AOTInductor writes if its code calls an operator by name
_MANIFEST = "manifest.json"


class Manifest(NamedTuple):
    guard: str  # of the inputs' sizes
    always: list[int] | None  # the positions that are computed though hidden; None: all are
    can_be_recorded: bool


@functools.cache
def _surroundings() -> str:
    """All that shapes the code besides the graph, and stays the same while a program runs."""
    package = Path(myops.__file__).parent
    sources = sorted(
        file
        for part in ("compile", "inference", "packing")
        for file in (package / part).rglob("*.py")
    )
    facts = myops.__version__, torch.__version__, torch.version.git_version, policy.processor()
    return _digest(str(facts).encode(), *map(Path.read_bytes, sources))


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:32]


def folder_for(*facts: Any) -> Path:
    return Path(cache_dir(), "myops", _digest(str((_surroundings(), facts)).encode()))


def _checksum(entry: Path, manifest: Manifest) -> str:
    files = [entry / name for name in (LIBRARY, _CALLS) if (entry / name).exists()]
    return _digest(str(manifest).encode(), *map(Path.read_bytes, files))


def entries(folder: Path) -> Iterator[tuple[Path, Manifest]]:
    """Each is named by its checksum: to load a damaged library could end the process."""
    for file in sorted(folder.glob(f"[!.]*/{_MANIFEST}")):
        try:
            manifest = Manifest(**json.loads(file.read_text()))
        except (OSError, TypeError, ValueError):
            manifest = None
        if manifest and _checksum(file.parent, manifest) == file.parent.name:
            yield file.parent / LIBRARY, manifest
        else:
            shutil.rmtree(file.parent, ignore_errors=True)


def add(folder: Path, build: Callable[[Path], Manifest]) -> tuple[Path, Manifest]:
    """Other processes see the entry whole or not at all."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        built, kept = Path(scratch, "built"), Path(scratch, "kept")
        built.mkdir()
        kept.mkdir()
        manifest = build(built)
        (built / LIBRARY).rename(kept / LIBRARY)
        for calls in built.glob("*wrapper.json"):
            calls.rename(kept / _CALLS)
        (kept / _MANIFEST).write_text(json.dumps(manifest._asdict()))
        entry = folder / _checksum(kept, manifest)
        with contextlib.suppress(OSError):  # if another process has built the same bytes
            kept.rename(entry)
    return entry / LIBRARY, manifest
