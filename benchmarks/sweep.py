"""Every family from one element to ten times its usual size, beside ATen, NumPy and Inductor.

NumPy keeps its own thread count: set OPENBLAS_NUM_THREADS to the first of --threads.
"""

import functools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from benchmarks.cases import Case, random, short
from benchmarks.elementwise import pair
from benchmarks.others import match

ELEMENTS = (1, 256, 1 << 12, 1 << 16, 1 << 20, 10 << 24)
SIDES = (1, 4, 8, 16, 32, 64, 128, 1024, 2208)
NUMPY: dict[str, Callable[..., Any]] = {
    "add": np.add, "mul": np.multiply, "exp": np.exp, "tanh": np.tanh, "mm": np.matmul,
    "bmm": np.matmul, "mv": np.matmul, "cat": np.concatenate, "fill_": np.ndarray.fill,
    "normal_": lambda x, draw=np.random.default_rng(0).standard_normal: draw(out=x, dtype=x.dtype),  # noqa: B008
}  # fmt: skip


@functools.cache
def _compiled(name: str) -> Callable[..., Any]:
    torch._dynamo.config.recompile_limit = 64
    function = getattr(torch, name)
    return torch.compile(lambda *given: function(*given), dynamic=False)


def _case(overload: str, label: str, *given: Any, with_inductor: bool = False) -> Case:
    name = overload.partition(".")[0]
    case = pair(overload, f"{name} {label}", 0.95, *given)
    first = given[0][0] if name == "cat" else given[0]
    if name in NUMPY and first.dtype != torch.bfloat16:
        case.others["NumPy"] = partial(
            NUMPY[name], *tree_map_only(torch.Tensor, torch.Tensor.numpy, given)
        )
    if with_inductor:
        case.others["Inductor"] = partial(_compiled(name), *given)
    return case


def _sizes() -> Iterator[Case]:
    for size in ELEMENTS:
        x, label, with_inductor = random(size), f"of {size:,}", size in (1 << 16, 1 << 20)
        yield _case("add.Tensor", label, x, random(size), with_inductor=with_inductor)
        yield _case("exp", label, x, with_inductor=with_inductor)
        yield _case("tanh", label, x, with_inductor=with_inductor)
        yield _case("cat", label, [x, x], with_inductor=with_inductor)
        yield _case("fill_.Scalar", label, x, 1.5)
        yield _case("normal_", label, x)


def _layouts() -> Iterator[Case]:
    for side in (32, 512):
        x, label = random(side, side), f"{side}²"
        for layout, other in (
            ("a row", random(side)), ("a column", random(side, 1)), ("a number", 1.5),
            ("transposed", random(side, side).T), ("stepped", random(side, 2 * side)[:, ::2]),
            ("a slice", random(side, side + 3)[:, 3:]),
            ("int64", random(side, side, dtype=torch.int64)),
        ):  # fmt: skip
            yield _case(
                "mul.Scalar" if isinstance(other, float) else "mul.Tensor",
                f"{label} by {layout}",
                x,
                other,
            )
        yield _case("mul.Tensor", f"{side * side}x3 by a row", random(side * side, 3), random(3))
        yield _case(
            "mul.Tensor",
            f"{side * side}x3 by a column",
            random(side * side, 3),
            random(side * side, 1),
        )
        yield _case("cat", f"{label} along dim 1", [x, x], 1)


def _products() -> Iterator[Case]:
    for dtype in (torch.float32, torch.float64):
        for side in SIDES:
            a, b = (random(side, side, dtype=dtype) for _ in range(2))
            yield _case("mm", f"{short(dtype)} {side}³", a, b, with_inductor=side == 128)
    for m, k, n in (
        (1, 768, 3072),
        (32, 768, 3072),
        (64, 768, 3072),
        (3072, 768, 16),
        (4096, 16, 512),
        (64, 16384, 64),
    ):
        a, b = random(m, k), random(k, n)
        yield _case("mm", f"{m}x{k}x{n}", a, b)
        yield _case("mm", f"{m}x{k}x{n}, first transposed", a.T.contiguous().T, b)
        yield _case("mm", f"{m}x{k}x{n}, second transposed", a, b.T.contiguous().T)
    for side in (1, 16, 256, 1024, 12_952):
        a, v = random(side, side), random(side)
        yield _case("mv", f"{side}²", a, v)
        yield _case("mv", f"{side}², transposed", a.T, v)
        yield _case("addr", f"{side}²", a, v, v)
    for count, side in ((1, 1), (40_960, 4), (1024, 8), (256, 16), (64, 32), (12, 64)):
        a, b = random(count, side, side), random(count, side, side)
        yield _case("bmm", f"{count} of {side}²", a, b)
        yield _case("addbmm", f"{count} of {side}²", a[0], a, b)
    for rows in (1, 64, 3238):
        case = match(rows)
        case.target = 0.95
        yield case
    for side in (1, 200, 6324):
        added, factor = (
            (random(side, cols) * (torch.rand(side, cols) < 0.01)).to_sparse()
            for cols in (64, side)
        )
        yield _case("sspaddmm", f"{side}² at 1%", added, factor, random(side, 64))


def cases() -> Iterator[Case]:
    yield from _sizes()
    yield from _layouts()
    yield from _products()
