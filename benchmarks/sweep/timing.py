"""Times single calls, so that an operand can be restored between them."""

import contextlib
import functools
import statistics
from dataclasses import dataclass
from time import perf_counter

from benchmarks.cases import Call, Context

_TURN_SECONDS = 2e-4
# A switch leaves malloc's small bins empty. Until those hold their seven blocks again, each large
# aligned result gets fresh pages.
_WARM_UPS, _WARM_UP_SECONDS = 20, 1e-3


@dataclass
class Timed:
    call: Call
    before: Call | None = None
    context: Context | None = None


def _repeat(side: Timed, most: float, seconds: float) -> list[float]:
    call, before = side.call, side.before
    taken: list[float] = []
    ended = perf_counter()
    deadline = ended + seconds
    while len(taken) < most and (not taken or ended < deadline):
        if before:
            before()
        began = perf_counter()
        call()
        ended = perf_counter()
        taken.append(ended - began)
    return taken


@functools.cache
def _clock_seconds() -> float:
    return statistics.median(_repeat(Timed(functools.partial(int)), 10_000, 1))


def median_seconds(sides: dict[str, Timed], budget: float) -> dict[str, float]:
    """The sides take at least three turns, in alternating order."""
    turns: dict[str, list[float]] = {name: [] for name in sides}
    deadline, rounds = perf_counter() + budget, 0
    while rounds < 3 or perf_counter() < deadline:
        for name in list(sides)[:: 1 if rounds % 2 else -1]:
            side = sides[name]
            with (side.context or contextlib.nullcontext)():
                warming = budget if side.context else _WARM_UP_SECONDS
                if min(turns[name], default=0) < warming / 4:
                    _repeat(side, _WARM_UPS, warming)
                turns[name].append(statistics.median(_repeat(side, float("inf"), _TURN_SECONDS)))
        rounds += 1
    return {name: statistics.median(taken) - _clock_seconds() for name, taken in turns.items()}
