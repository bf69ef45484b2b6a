"""The CUDA kernels, timed with events."""

import dataclasses
from collections.abc import Iterator
from functools import partial

import torch

from benchmarks import cases as common
from benchmarks.cases import Case, short
from benchmarks.elementwise import into, pair
from benchmarks.others import match

random = partial(common.random, device="cuda")


def _cases() -> Iterator[Case]:
    a, b = random(8192, 8192), random(8192, 8192)
    yield into("add.out", "add, 256 MiB", 1, a, b)
    for name in ("exp", "tanh", "sin"):
        yield into(f"{name}.out", f"{name}, 256 MiB", 1, a)
    yield pair("fill_.Scalar", "fill_, 256 MiB", 1, a.clone(), 1.5)
    yield pair("normal_", "normal_, 256 MiB", 1, a.clone())
    yield pair("cat", "cat, 256 MiB", 1, [a[:4096], b[:4096]])
    for rows in (a, a.view(-1, 1024)):
        length, size = rows.size(1), f"256 MiB, rows of {rows.size(1)}"
        weight, bias = random(2, length)
        for name in ("softmax", "log_softmax"):
            yield pair(f"_{name}", f"{name}, {size}", 1, rows, 1, False)
        yield pair(
            "native_layer_norm", f"layer_norm, {size}", 1, rows, [length], weight, bias, 1e-5
        )
        yield pair("rms_norm", f"rms_norm, {size}", 1, rows, [length], weight, 1e-5)
    images = a.view(64, 256, 64, 64), *random(2, 256), 64, 256, 64 * 64, 32, 1e-5
    yield pair("native_group_norm", "group_norm, 256 MiB", 1, *images)
    yield into("add.out", "add, one operand transposed", 1.5, a, b.T)
    yield pair(
        "cat", "cat of 1,000 strided inputs", 1.5, [random(64, 128)[:, ::2] for _ in range(1000)]
    )
    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        yield pair(
            "addmm", f"addmm {short(dtype)} 8192³", 0.97, *(t.to(dtype) for t in (a[0], a, b))
        )
    yield pair("mm", "one row by 8192², row-major", 0.97, a[:1], b)
    yield pair("addmv", "addmv 8192²", 0.97, a[0], a, b[0])
    yield pair("addbmm", "addbmm 1,024 of 16x16", 10, random(16, 16), *random(2, 1024, 16, 16))
    yield pair("baddbmm", "baddbmm 65,536 of 4x4", 2, *random(3, 65536, 4, 4))
    yield match(8192, "cuda")


def cases() -> Iterator[Case]:
    if not torch.cuda.is_available():
        raise SystemExit("the cuda suite needs a GPU")
    return (dataclasses.replace(case, device="cuda") for case in _cases())
