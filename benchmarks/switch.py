"""What a program pays for enable(): torch's own calls with and without it, results allocated.

The note says why a call falls back to ATen. The `elementwise` suite times our kernel even then.
"""

from collections.abc import Callable, Iterator
from functools import partial

import torch

import myops
from benchmarks.cases import Case, random, short
from benchmarks.elementwise import operands
from myops import catalogue, policy

TARGET = 0.97
SIZES = (10_000, 1 << 16, 1 << 20)


def _case(name: str, call: Callable[[], object], note: str = "") -> Case:
    return Case(name, call, call, TARGET, context=myops.use, note=note)


def _small() -> Iterator[Case]:
    a, matrix = torch.rand(3), torch.rand(3, 3)
    yield _case("small: a + a", lambda: a + a)
    yield _case("small: a * 2", lambda: a * 2)
    yield _case("small: a.sqrt()", lambda: a.sqrt())
    yield _case("small: a.exp()", lambda: a.exp())
    yield _case("small: a.erf()", lambda: a.erf())
    yield _case("small: a.clamp_(0, 1)", lambda: a.clamp_(0, 1))
    yield _case("small: a.fill_(1)", lambda: a.fill_(1))
    yield _case("small: cat([a, a])", lambda: torch.cat([a, a]))
    yield _case("small: a.dot(a)", lambda: a.dot(a))
    yield _case("small: matrix @ matrix", lambda: matrix @ matrix)
    yield _case("small: matrix + a", lambda: matrix + a)


def _functions() -> Iterator[Case]:
    for record in catalogue.records().values():
        overload = record.overloads[0]
        is_costly = record.name == "sqrt" or (record.ulps > 0.5 and not record.is_sum)
        if record.family != "elementwise" or not is_costly or not catalogue.aten_twin(overload):
            continue
        function = getattr(torch if record.is_public else torch.nn.functional, record.name)
        for dtype in (torch.float32, torch.float64):
            for size in SIZES:
                given = operands(record.name, dtype, size)
                note = policy.reason_to_leave(overload, given) or ""
                yield _case(
                    f"{record.name} {short(dtype)} of {size:,}", partial(function, *given), note
                )


def _after_gelu() -> Iterator[Case]:
    """Real models reach gelu's tail, where ours gives subnormals and ATen's zeros."""

    def layer(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.gelu(x) @ weight.T

    for rows, depth, cols in ((1, 3072, 768), (32, 3072, 768), (1500, 1536, 384), (512, 3072, 768)):
        for mean, spread in ((-1, 2), (-3, 3.5), (-9, 4)):  # much as in Whisper tiny
            call = partial(layer, random(rows, depth) * spread + mean, random(cols, depth))
            yield _case(f"gelu of {mean} ± {spread}, then {rows}x{depth}x{cols}", call)


def cases() -> Iterator[Case]:
    yield from _after_gelu()
    yield from _small()
    yield from _functions()
    for dtype in (torch.float32, torch.float64, torch.bfloat16):
        for size in (1000, *SIZES):
            yield _case(
                f"dot {short(dtype)} of {size:,}", partial(torch.dot, *random(2, size, dtype=dtype))
            )
