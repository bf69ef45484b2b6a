"""Packed linear layers, results allocated, with weights that are not cached."""

import functools
from collections.abc import Iterator

import torch

from benchmarks import limits
from benchmarks.cases import Call, Case, random, short

ops = torch.ops.myops

WIDTHS = ((384, 384), (576, 1536), (1536, 384), (768, 3072), (4096, 1000))  # input, output


@functools.lru_cache(4)
def weights(k: int, n: int, dtype: torch.dtype, is_packed: bool) -> Iterator[torch.Tensor]:
    return limits.rotating(
        random(n, k, dtype=dtype), ops.pack_weight if is_packed else lambda weight: weight
    )


def layer(rows: int, k: int, n: int, dtype: torch.dtype, is_packed: bool) -> Call:
    x, bias = random(rows, k, dtype=dtype), random(n, dtype=dtype)
    if is_packed:
        return lambda: ops.packed_linear.default(x, next(weights(k, n, dtype, True)), bias, n)
    return lambda: torch.nn.functional.linear(x, next(weights(k, n, dtype, False)), bias)


def _float32(k: int, n: int) -> Iterator[Case]:
    for counts, target in (((8, 16, 32, 64), 2), ((128, 256, 2048), 1.15)):
        for rows in counts:
            ours, aten = (
                layer(rows, k, n, torch.float32, is_packed) for is_packed in (True, False)
            )
            group = (f"float32, {counts[0]} to {counts[-1]} rows", target)
            others = limits.nearest(rows, k, n, torch.float32)
            yield Case(f"float32 {rows}x{k}x{n}", ours, aten, target, group, others)


def _few_rows(k: int, n: int, dtype: torch.dtype) -> Iterator[Case]:
    for rows in (1, 4):
        yield Case(
            f"{short(dtype)} {rows}x{k}x{n}, against read bandwidth",
            layer(rows, k, n, dtype, True),
            limits.read_bandwidth(k * n * dtype.itemsize),
            0.85,
            (f"{short(dtype)}, 1 to 4 rows, against read bandwidth", 0.85),
            {"ATen": layer(rows, k, n, dtype, False)},
        )


def _narrow(k: int, n: int, dtype: torch.dtype) -> Iterator[Case]:
    for rows in (8, 32, 128, 512):
        ours, wide = (layer(rows, k, n, kind, True) for kind in (dtype, torch.float32))
        name = f"{short(dtype)} {rows}x{k}x{n}, against packed float32"
        group = (f"{short(dtype)}, against packed float32", 0.95)
        yield Case(name, ours, wide, 0.95, group, {"ATen": layer(rows, k, n, dtype, False)})


def _overhead() -> Case:
    """Next to no arithmetic, beside the least that a call through torch.ops can cost."""
    x, bias, weight = random(1, 32), random(16), ops.pack_weight(random(16, 32))
    return Case(
        "a call on 1 x 32 x 16, against torch.ops.aten.neg",
        lambda: ops.packed_linear.default(x, weight, bias, 16),
        lambda: torch.ops.aten.neg.default(bias),
        0.8,
    )


def cases() -> Iterator[Case]:
    yield _overhead()
    for k, n in WIDTHS:
        yield from _few_rows(k, n, torch.float32)
        yield from _float32(k, n)
        for dtype in (torch.bfloat16, torch.float16):
            yield from _few_rows(k, n, dtype)
            yield from _narrow(k, n, dtype)
