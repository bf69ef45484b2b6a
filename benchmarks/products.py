"""The dense products, results allocated. A second factor that stands for a weight is not cached."""

import itertools
from collections.abc import Iterator
from functools import partial

import torch

import myops
from benchmarks import limits
from benchmarks.cases import Call, Case, random, short

ours, aten = torch.ops.myops, torch.ops.aten

INTEGER_RANGES = {torch.int32: (8, 16, 32), torch.int64: (8, 32, 64)}  # bits


def pair(name: str, label: str, target: float, *given: torch.Tensor) -> Case:
    return Case(
        label,
        partial(getattr(ours, name).default, *given),
        partial(getattr(aten, name).default, *given),
        target,
    )


def _addmm(
    target: float, bias: torch.Tensor, a: torch.Tensor, b: torch.Tensor, label: str = ""
) -> Iterator[Case]:
    (m, k), n = a.shape, b.shape[1]
    for layout, second in (("", b), (", transposed", b.T.contiguous().T)):
        copies = limits.rotating(second, lambda copy: copy)

        def call(library: object, copies: Iterator[torch.Tensor] = copies) -> Call:
            return lambda: library.addmm.default(bias, a, next(copies))  # type: ignore[attr-defined]

        name = f"addmm {short(a.dtype)} {m}x{k}x{n}{label}{layout}"
        case = Case(name, call(ours), call(aten), target)
        if a.is_floating_point():
            case.others = limits.nearest(m, k, n, a.dtype)
        yield case


def _floats(dtype: torch.dtype, m: int, k: int, n: int, target: float) -> Iterator[Case]:
    bias, a, b = (random(*shape, dtype=dtype) for shape in ((n,), (m, k), (k, n)))
    return _addmm(target, bias, a, b)


def _integers(size: int) -> Iterator[Case]:
    for dtype, ranges in INTEGER_RANGES.items():
        for bits in ranges:
            low, high = -(1 << bits - 1), (1 << bits - 1) - 1
            shapes = ((size,), (size, size), (size, size))
            bias, a, b = (torch.randint(low, high, shape, dtype=dtype) for shape in shapes)
            whole = " (full range)" * (bits == torch.iinfo(dtype).bits)
            yield from _addmm(1, bias, a, b, f", values of {bits} bits{whole}")


def _small() -> Iterator[Case]:
    for dtype, size in itertools.product(
        (torch.float32, torch.float64), (16, 24, 32, 50, 64, 96, 128)
    ):
        a, b, vector = (
            random(size, size, dtype=dtype),
            random(size, size, dtype=dtype),
            random(size, dtype=dtype),
        )
        for name, call in {
            "mm": partial(torch.mm, a, b),
            "mm, transposed": partial(torch.mm, a, b.T),
            "mv": partial(torch.mv, a, vector),
            "mv, transposed": partial(torch.mv, a.T, vector),
        }.items():
            label = f"small {name}, {short(dtype)}"
            yield Case(f"{label}, {size}", call, call, 1, (label, 1), context=myops.use)


def _batches(count: int = 4000) -> Iterator[Case]:
    tiny = [
        *((side,) * 3 for side in range(2, 9)),
        (2, 8, 2),
        (8, 2, 8),
        (3, 7, 5),
        (7, 2, 3),
        (2, 2, 7),
        (8, 8, 3),
    ]
    small = [
        *((side,) * 3 for side in (9, 12, 16, 17, 24, 32)),
        (9, 32, 9),
        (32, 9, 32),
        (10, 20, 30),
        (31, 13, 18),
    ]
    for sides, target, shapes in (("2 to 8", 3, tiny), ("9 to 32", 1.1, small)):
        for m, k, n in shapes:
            added, a, b = random(count, m, n), random(count, m, k), random(count, k, n)
            for name, layout, given in (
                ("bmm", "", (a, b)),
                ("baddbmm", "", (added, a, b)),
                ("bmm", ", transposed", (a, b.mT.contiguous().mT)),
            ):
                case = pair(name, f"{name} {count} of {m}x{k}x{n}{layout}", target, *given)
                case.group = (f"{name}{layout}, sides {sides}", target)
                yield case


def cases() -> Iterator[Case]:
    for dtype in (torch.float32, torch.float64):
        for size in (256, 512, 1024, 2048):
            yield from _floats(dtype, size, size, size, 0.97)
    for rows in (1, 2, 4, 8, 16, 64):
        yield from _floats(torch.float32, rows, 768, 3072, 1)
    for dtype in (torch.bfloat16, torch.float16):
        for shape in ((1, 768, 3072), (64, 768, 3072), (512, 512, 512)):
            yield from _floats(dtype, *shape, 1)
    yield from _floats(torch.complex64, 512, 512, 512, 0.9)
    yield from _integers(512)
    yield from _small()
    yield from _batches()

    a, b = random(4096, 4, 4), random(4096, 4, 4)
    for layout, second in (("", b), (", transposed", b.mT)):
        yield pair("addbmm", f"addbmm 4096 of 4x4{layout}", 30, random(4, 4), a, second)
    square, vector = random(4096, 4096), random(4096)
    for layout, matrix in (("", square), (", transposed", square.T)):
        yield pair("addmv", f"addmv 4096²{layout}", 1, vector, matrix, vector)
        yield pair("addr", f"addr 4096²{layout}", 1, matrix, vector, vector)
