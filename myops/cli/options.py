"""Options that several commands have."""

import os
from collections.abc import Iterable
from pathlib import Path

from myops.cli.errors import UsageError

STDOUT = "-"


def names_in(repeated: Iterable[str] | None) -> list[str]:
    """Of an option that may be repeated, and may hold commas."""
    return [name.strip() for given in repeated or () for name in given.split(",") if name.strip()]


def json_target(given: str | None) -> Path | str | None:
    """Checked before the work, and fixed against a change of directory."""
    if given in (None, STDOUT):
        return given
    path = Path(given).absolute()
    if not path.parent.is_dir():
        raise UsageError(f"there is no directory for {given}")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UsageError(f"cannot write {given}")
    return path
