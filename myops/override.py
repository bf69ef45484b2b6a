"""Sends ATen's calls to our kernels."""

import collections
import contextlib
import difflib
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from myops import catalogue, policy
from myops._library import control
from myops._memory import keep_freed_blocks

Names = Iterable[str] | str | None


@dataclass(eq=False)
class _Selection:
    operators: list[str]
    cuda: bool = False
    batch_invariant: bool = False
    int16: bool = False


_lock = threading.Lock()
# The process's own, then those of the open `use` blocks. The last one holds.
_selections = [_Selection([])]


def _checked(names: Iterable[str] | str, known: set[str]) -> set[str]:
    chosen = {name.removesuffix("_") for name in ([names] if isinstance(names, str) else names)}
    for name in sorted(chosen - known):
        nearest = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {sorted(known)}"
        raise ValueError(f"myops.enable: {name!r} is not an operator it can take over; {hint}")
    return chosen


def _operators(include: Names, exclude: Names) -> list[str]:
    records = catalogue.records().values()
    known = {record.name for record in records if record.can_be_taken}
    usual = {record.name for record in records if record.is_taken_by_default}
    included = usual if include is None else _checked(include, known)
    return sorted(included - _checked(exclude or (), known))


@contextlib.contextmanager
def _switching() -> Iterator[None]:
    with _lock:
        yield
        last = _selections[-1]
        if last.operators:
            keep_freed_blocks()
        control.route(last.operators, last.cuda, last.batch_invariant, last.int16)


def enable(
    include: Names = None,
    exclude: Names = None,
    *,
    cuda: bool = False,
    batch_invariant: bool = False,
    precision: str | None = None,
) -> None:
    """Runs torch's operators on our kernels from now on, in the whole process.

    `include` and `exclude` hold operator names such as "addmm". On CUDA only the calls that ATen
    has no kernel for are taken, unless `cuda` is true. With `batch_invariant`, a sequence's
    outputs on the CPU have the same bits in any batch, padded or not, at once or through a cache.
    `precision="int16"` lets large products on the CPU run in 16-bit integers, about 1e-4 off.

    Each call replaces the last selection. Switch while no other thread is running operators:
    torch's dispatcher does not guard its tables against that.
    """
    chosen = _operators(include, exclude), bool(cuda), bool(batch_invariant)
    int16 = policy.is_int16(precision, "myops.enable")
    with _switching():
        last = _selections[-1]
        last.operators, last.cuda, last.batch_invariant = chosen
        last.int16 = int16


def disable() -> None:
    """Gives every operator back to ATen."""
    enable(include=())


@contextlib.contextmanager
def use(
    include: Names = None,
    exclude: Names = None,
    *,
    cuda: bool = False,
    batch_invariant: bool = False,
    precision: str | None = None,
) -> Iterator[None]:
    """`enable` for a block, after which the earlier selection holds again."""
    int16 = policy.is_int16(precision, "myops.use")
    block = _Selection(_operators(include, exclude), bool(cuda), bool(batch_invariant), int16)
    with _switching():
        _selections.append(block)
    try:
        yield
    finally:
        with _switching():
            _selections.remove(block)


def _counts(reset: bool) -> Iterator[tuple[str, str, str, int]]:
    """Operator, dtype, reason and calls. The calls taken have no dtype or reason."""
    return zip(*control.counts(reset), strict=True)


def is_left(reason: str) -> bool:
    """Whether the calls with this reason have gone to ATen."""
    return bool(reason) and not reason.startswith("computed in floats")


def stats(reset: bool = False) -> dict[str, tuple[int, int]]:
    """{operator: (calls taken, calls left to ATen)}, for the operators that have had calls.

    `reset` starts the counts again, those of `explain` too.
    """
    totals: dict[str, tuple[int, int]] = {}
    for name, _, reason, calls in sorted(_counts(reset)):
        taken, left = totals.get(name, (0, 0))
        totals[name] = (taken + calls * (not reason), left + calls * is_left(reason))
    return totals


def explain() -> dict[tuple[str, str, str], int]:
    """{(operator, dtype, reason): calls} for the calls left to ATen, the most frequent first.

    It also has the calls for which the processor or batch invariance rules out `precision`.
    """
    left: collections.Counter[tuple[str, str, str]] = collections.Counter()
    for name, dtype, reason, calls in _counts(False):
        if reason:
            left[name, dtype, reason] += calls
    return dict(left.most_common())
