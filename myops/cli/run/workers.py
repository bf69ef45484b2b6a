"""The processes that a program starts: they follow its switch, and hand in their counts."""

import atexit
import json
import multiprocessing.util
import os
import shutil
import sys
import tempfile
import uuid
from pathlib import Path
from typing import Any

import myops
from myops._library import control

Count = tuple[str, str, str, int]  # operator, dtype, reason and calls; those taken have no reason

_VARIABLE = "MYOPS_RUN"  # startup/sitecustomize.py reads it


def _counts() -> list[Count]:
    """Since the last call."""
    return list(zip(*control.counts(True), strict=True))


def _hand_in(directory: str) -> None:
    if (counts := _counts()) and os.path.isdir(directory):  # the program may have ended first
        draft = Path(directory, uuid.uuid4().hex)
        draft.write_text(json.dumps(counts))
        draft.rename(draft.with_suffix(".json"))


class _Handover:
    """multiprocessing ends a forked process without atexit, but runs its own finalizers."""

    def __init__(self, directory: str) -> None:
        self.directory = directory
        os.register_at_fork(after_in_child=self._start_afresh)
        multiprocessing.util.register_after_fork(self, _Handover.arrange)

    def _start_afresh(self) -> None:
        control.counts(True)
        atexit.register(_hand_in, self.directory)  # for a plain os.fork

    def arrange(self) -> None:
        multiprocessing.util.Finalize(None, _hand_in, (self.directory,), exitpriority=0)


def join(settings: dict[str, Any]) -> None:
    """In a new process, once it has imported torch."""
    myops.enable(**settings["switch"])
    _Handover(settings["directory"]).arrange()


class Workers:
    def __init__(self, switch: dict[str, Any]) -> None:
        self._directory = tempfile.mkdtemp(prefix="myops-")
        settings = {"switch": switch, "directory": self._directory, "prefix": sys.prefix}
        os.environ[_VARIABLE] = json.dumps(settings)
        paths = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        _Handover(self._directory)

    def collect(self) -> tuple[list[Count], int]:
        """The counts of this process and of the workers that have ended, and how many those are."""
        handed = [json.loads(file.read_text()) for file in Path(self._directory).glob("*.json")]
        shutil.rmtree(self._directory, ignore_errors=True)
        return [*_counts(), *(tuple(count) for counts in handed for count in counts)], len(handed)
