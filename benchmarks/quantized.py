"""Products with quantized weights and ATen's int8 products, with weights that are not cached."""

import functools
from collections.abc import Iterator

import torch

import myops
from benchmarks import limits, packed
from benchmarks.cases import Call, Case, Side, random
from benchmarks.packed import WIDTHS

ops = torch.ops.myops


@functools.lru_cache(2)
def _quantized(k: int, n: int, bits: int) -> Iterator[torch.Tensor]:
    return limits.rotating(ops.quantize_weight(random(n, k), bits), lambda weight: weight)


@functools.lru_cache(1)
def _bytes(k: int, n: int) -> Iterator[torch.Tensor]:
    return limits.rotating(random(n, k, dtype=torch.int8), lambda weight: weight)


def layer(rows: int, k: int, n: int, bits: int) -> Call:
    x, bias = random(rows, k), random(n)
    return lambda: ops.packed_linear.default(x, next(_quantized(k, n, bits)), bias, n)


def _aten(rows: int, k: int, n: int) -> dict[str, Call | Side]:
    return {"ATen": packed.layer(rows, k, n, torch.float32, False)}


def _of_bits(k: int, n: int, bits: int) -> Iterator[Case]:
    target, against = (0.8 if bits == 8 else 0.65), "against read bandwidth"
    size = ops.quantize_weight(torch.empty(n, k, device="meta"), bits).nbytes
    group = (f"int{bits}, 1 row, {against}", target)
    ours, reading = layer(1, k, n, bits), limits.read_bandwidth(size)
    yield Case(f"int{bits} 1x{k}x{n}, {against}", ours, reading, target, group, _aten(1, k, n))
    for rows in (16, 256):
        ours, wide = layer(rows, k, n, bits), packed.layer(rows, k, n, torch.float32, True)
        group = (f"int{bits}, {rows} rows, against packed float32", 1)
        name = f"int{bits} {rows}x{k}x{n}, against packed float32"
        yield Case(name, ours, wide, 1, group, _aten(rows, k, n))


def _routed(rows: int, k: int, n: int) -> Iterator[Case]:
    x, levels, scales = random(rows, k), random(rows, k, dtype=torch.int8), random(n)
    calls = {
        "_int_mm": lambda: torch._int_mm(levels, next(_bytes(k, n)).T),
        "our _int_mm": lambda: ops._int_mm.default(levels, next(_bytes(k, n)).T),
        "_weight_int8pack_mm": lambda: torch._weight_int8pack_mm(x, next(_bytes(k, n)), scales),
    }
    for name, call in calls.items():
        group = (f"{name}, against ATen's float32", 1)
        wide = packed.layer(rows, k, n, torch.float32, False)
        yield Case(f"{name} {rows}x{k}x{n}", call, wide, 1, group, context=myops.use)


def cases() -> Iterator[Case]:
    for k, n in (*WIDTHS, (4096, 4096)):
        for bits in (8, 4):
            yield from _of_bits(k, n, bits)
        for rows in (1, 16, 256):
            yield from _routed(rows, k, n)
