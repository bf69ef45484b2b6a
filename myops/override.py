"""Sends ATen's calls to our kernels."""

import contextlib
import difflib
import threading
from collections.abc import Iterable, Iterator

from myops._library import control

Names = Iterable[str] | str | None

# Its random stream is not ATen's, so taking it would change a seeded program's results.
_ONLY_BY_NAME = {"normal"}

_lock = threading.Lock()
_enabled: frozenset[str] = frozenset()
_blocks: list[list[str]] = []  # of the open `use` blocks, innermost last


def _checked(names: Iterable[str] | str, known: set[str]) -> set[str]:
    chosen = {name.removesuffix("_") for name in ([names] if isinstance(names, str) else names)}
    for name in sorted(chosen - known):
        nearest = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {sorted(known)}"
        raise ValueError(f"myops.enable: {name!r} is not an operator it can take over; {hint}")
    return chosen


def _selection(include: Names, exclude: Names) -> frozenset[str]:
    known = set(control.stats(False)[0])
    included = known - _ONLY_BY_NAME if include is None else _checked(include, known)
    return frozenset(included - _checked(exclude or (), known))


def _apply() -> None:
    control.route(_blocks[-1] if _blocks else sorted(_enabled))


def _select(names: frozenset[str]) -> None:
    global _enabled
    with _lock:
        if _blocks:
            _blocks[-1][:] = names
        else:
            _enabled = names
        _apply()


def enable(include: Names = None, exclude: Names = None) -> None:
    """Runs torch's operators on our kernels from now on, in the whole process.

    `include` and `exclude` hold operator names such as "addmm". Each call replaces the last
    selection. Switch while no other thread is running operators: torch's dispatcher does not guard
    its tables against that.
    """
    _select(_selection(include, exclude))


def disable() -> None:
    """Gives every operator back to ATen."""
    _select(frozenset())


@contextlib.contextmanager
def use(include: Names = None, exclude: Names = None) -> Iterator[None]:
    """`enable` for a block, after which the earlier selection holds again."""
    block = sorted(_selection(include, exclude))
    with _lock:
        _blocks.append(block)
        _apply()
    try:
        yield
    finally:
        with _lock:
            _blocks[:] = [other for other in _blocks if other is not block]
            _apply()


def stats(reset: bool = False) -> dict[str, tuple[int, int]]:
    """{operator: (calls taken, calls left to ATen)}, for the operators that have had calls."""
    counts = zip(*control.stats(reset), strict=True)
    return {name: (taken, left) for name, taken, left in counts if taken or left}
