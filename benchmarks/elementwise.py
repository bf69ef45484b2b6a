"""The elementwise operators."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from benchmarks.cases import Case, is_wanted, random, short
from myops import catalogue
from myops.testing.subjects import subjects

_UNARY = [
    record
    for record in catalogue.records().values()
    if record.is_public and record.dims == "...->..." and record.family == "elementwise"
]
TRANSCENDENTAL = [record.name for record in _UNARY if record.ulps > 0.5]
EXACT = [record.name for record in _UNARY if record.ulps == 0.5]
SIZES = {"in cache": 1 << 16, "16M": 1 << 24}


def pair(overload: str, label: str, target: float, *given: Any, **options: Any) -> Case:
    name, _, form = overload.partition(".")
    ours, aten = (
        getattr(getattr(space, name), form or "default")
        for space in (torch.ops.myops, torch.ops.aten)
    )
    return Case(label, partial(ours, *given, **options), partial(aten, *given, **options), target)


def into(overload: str, label: str, target: float, *given: Any) -> Case:
    return pair(
        overload,
        label,
        target,
        *given,
        out=torch.zeros_like(given[0], memory_format=torch.contiguous_format),
    )


def operands(name: str, dtype: torch.dtype, size: int) -> list[torch.Tensor]:
    subject = subjects()[name]
    return [
        torch.empty(size).uniform_(*subject.domain(dtype)).to(dtype)
        for _ in range(int(subject.signature))
    ]


def transcendentals(where: str) -> Iterator[Case]:
    for dtype, mean in (
        (torch.float32, 2),
        (torch.float64, 1.5),
        (torch.bfloat16, 3),
        (torch.float16, 3),
    ):
        for name in TRANSCENDENTAL:
            if not is_wanted(label := f"{name} {short(dtype)}, {where}"):
                continue
            case = into(f"{name}.out", label, 1, *operands(name, dtype, SIZES[where]))
            case.group = (
                f"transcendentals {short(dtype)}, {where}",
                mean if where == "in cache" else 1,
            )
            yield case


def arithmetic(where: str) -> Iterator[Case]:
    size = SIZES[where]
    for overload in ("pow.Tensor_Tensor_out", "fmod.Tensor_out", "remainder.Tensor_out"):
        name = overload.partition(".")[0]
        yield into(overload, f"{name} float32, {where}", 2.5, *operands(name, torch.float32, size))
    yield into("atan2.out", f"atan2 float32, {where}", 1, *operands("atan2", torch.float32, size))
    yield into(
        "lerp.Tensor_out", f"lerp float32, {where}", 0.95, *operands("lerp", torch.float32, size)
    )
    integers = torch.randint(-(2**31), 2**31, (size,))
    yield into(
        "remainder.Tensor_out",
        f"remainder int32 by a tensor, {where}",
        4,
        integers.int(),
        random(size, dtype=torch.int32),
    )
    yield into(
        "remainder.Scalar_out",
        f"remainder int64 by a number, {where}",
        3,
        integers << 20,
        1_000_003,
    )
    for name, dtype in (
        *((op, torch.float32) for op in ("add", "mul", "div", "neg", "floor", "sqrt", "addcmul")),
        ("maximum", torch.float32), ("minimum", torch.float64),
        ("add", torch.float64), ("add", torch.bfloat16), ("abs", torch.bfloat16),
        ("mul", torch.float16), ("add", torch.int64), ("mul", torch.complex64),
    ):  # fmt: skip
        yield into(
            f"{name}.out",
            f"cheap: {name} {short(dtype)}, {where}",
            0.95,
            *operands(name, dtype, size),
        )


def cases() -> Iterator[Case]:
    for where in SIZES:
        yield from transcendentals(where)
        yield from arithmetic(where)
    a, b = random(4096, 4096), random(4096, 4096)
    yield into("add.out", "add, one operand transposed, 4096²", 2.5, a, b.T)
    yield pair("add.Tensor", "add into a new 64 MiB result", 3, a, b)
    x = random(4)
    yield pair("add.Tensor", "add of 4 elements", 0.9, x, x)
    yield pair("exp", "exp of 4 elements", 0.9, x)
