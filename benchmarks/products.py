"""The dense products."""

from collections.abc import Iterator
from functools import partial

import torch

from benchmarks.cases import Case, random, short

ours, aten = torch.ops.myops, torch.ops.aten


def pair(name: str, label: str, target: float, *given: torch.Tensor) -> Case:
    return Case(
        label,
        partial(getattr(ours, name).default, *given),
        partial(getattr(aten, name).default, *given),
        target,
    )


def addmm(
    dtype: torch.dtype, m: int, k: int, n: int, target: float, against: torch.dtype | None = None
) -> Iterator[Case]:
    bias, a, b = (random(*shape, dtype=dtype) for shape in ((n,), (m, k), (k, n)))
    for layout, second in (("", b), (", transposed", b.T.contiguous().T)):
        case = pair("addmm", f"addmm {short(dtype)} {m}x{k}x{n}{layout}", target, bias, a, second)
        if against:
            case.name += f", against {short(against)}"
            case.aten = partial(aten.addmm.default, *(t.to(against) for t in (bias, a, second)))
        yield case


def cases() -> Iterator[Case]:
    for dtype in (torch.float32, torch.float64):
        for size in (256, 512, 1024, 2048):
            yield from addmm(dtype, size, size, size, 0.95)
    for rows in (2, 4, 8, 16):
        yield from addmm(torch.float32, rows, 768, 3072, 1.2)
    for dtype in (torch.bfloat16, torch.float16):
        yield from addmm(dtype, 64, 768, 3072, 0.85, torch.float32)
        yield from addmm(dtype, 1024, 1024, 1024, 0.85, torch.float32)
        yield from addmm(dtype, 1, 768, 3072, 1.6, torch.float32)
        yield from addmm(dtype, 1, 768, 3072, 1)
    for dtype, target in ((torch.int32, 1.5), (torch.int64, 5), (torch.complex64, 0.9)):
        yield from addmm(dtype, 512, 512, 512, target)

    a, b = random(4096, 4, 4), random(4096, 4, 4)
    for layout, second in (("", b), (", transposed", b.mT)):
        yield pair("addbmm", f"addbmm 4096 of 4x4{layout}", 30, random(4, 4), a, second)
        yield pair("baddbmm", f"baddbmm 4096 of 4x4{layout}", 3, random(4096, 4, 4), a, second)
    square, vector = random(4096, 4096), random(4096)
    for layout, matrix in (("", square), (", transposed", square.T)):
        yield pair("addmv", f"addmv 4096²{layout}", 1, vector, matrix, vector)
        yield pair("addr", f"addr 4096²{layout}", 1, matrix, vector, vector)
