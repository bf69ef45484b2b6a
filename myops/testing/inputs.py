"""Seeded tensors of awkward layouts and values."""

import functools
import math
import random
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
COMPLEX = (torch.complex64, torch.complex128)
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
DTYPES = (*FLOATS, *COMPLEX, *INTEGERS, torch.bool)

LAYOUTS = ("contiguous", "permuted", "channels_last", "stepped", "offset", "expanded", "view_bits")

Domain = tuple[float, float]
# Changes the floats that were drawn, in the order of their storage.
Distortion = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def is_inexact(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype.is_complex


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


@functools.cache
def special_values(dtype: torch.dtype) -> tuple[float, ...]:
    if dtype == torch.bool:
        return (0, 1)
    if is_inexact(dtype):
        info = torch.finfo(dtype)
        sizes = (0.0, 0.5, 1.0, 2.0, 3.0, 89.0, info.tiny, info.tiny * info.eps, info.max, math.inf)
        return (*sizes, *(-size for size in sizes), math.nan)
    # Without the lowest value: dividing that by -1 kills the process in ATen.
    highest = torch.iinfo(dtype).max
    return (0, 1, 2, highest, *((-1, -highest) if dtype.is_signed else ()))


def values(
    rng: random.Random,
    count: int,
    dtype: torch.dtype,
    domain: Domain,
    special: bool,
    distortion: Distortion | None = None,
) -> Tensor:
    numbers = np.random.Generator(np.random.SFC64(rng.getrandbits(32)))
    parts = count * (2 if dtype.is_complex else 1)
    drawn: np.ndarray
    if is_inexact(dtype):
        drawn = numbers.uniform(*domain, parts)
        drawn = distortion(drawn, numbers) if distortion else drawn
    else:
        low = math.ceil(domain[0]) if dtype.is_signed else max(0, math.ceil(domain[0]))
        drawn = numbers.integers(
            low, 1 if dtype == torch.bool else int(domain[1]), parts, endpoint=True
        )
    if special:
        chosen = numbers.choice(np.array(special_values(dtype), drawn.dtype), parts)
        drawn = np.where(numbers.random(parts) < 0.3, chosen, drawn)
    flat = torch.from_numpy(drawn.view(np.complex128) if dtype.is_complex else drawn)
    return flat.to(dtype, copy=True)


def _strides(rng: random.Random, shape: Sequence[int], layout: str) -> list[int]:
    order = list(reversed(range(len(shape))))
    if layout == "channels_last" and len(shape) >= 3:
        order = [1, *(dim for dim in order if dim != 1)]
    elif layout in ("permuted", "channels_last") or (layout == "stepped" and rng.random() < 0.3):
        rng.shuffle(order)
    strides, span = [0] * len(shape), 1
    for dim in order:
        if layout == "expanded" and rng.random() < 0.5:
            continue
        strides[dim] = span * rng.choice((1, 2)) if layout == "stepped" else span
        span = strides[dim] * max(shape[dim], 1) + (layout == "offset")
    return strides


def reach(shape: Sequence[int], strides: Sequence[int]) -> int:
    """How many elements of its storage a view spans."""
    return 1 + sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True))


def tensor(
    rng: random.Random,
    shape: Sequence[int],
    dtype: torch.dtype,
    layout: str = "contiguous",
    *,
    domain: Domain = (-9, 9),
    special: bool = False,
    distortion: Distortion | None = None,
    device: torch.device | str = "cpu",
) -> Tensor:
    """A view of a storage whose gaps hold values too."""
    strides = _strides(rng, shape, layout)
    offset = rng.randint(1, 3) if layout == "offset" else 0
    count = offset + reach(shape, strides)
    storage = values(rng, count, dtype, domain, special, distortion).to(device)
    view = storage.as_strided(tuple(shape), strides, offset)
    if layout == "view_bits" and dtype.is_complex:
        return view.conj()
    is_symmetric = domain[0] == -domain[1] and not distortion
    is_negated = layout == "view_bits" and dtype.is_floating_point and is_symmetric
    return view._neg_view() if is_negated else view


def storage_bytes(source: Tensor) -> Tensor:
    return torch.empty(0, dtype=torch.uint8, device=source.device).set_(source.untyped_storage())


def has_same_memory(a: Tensor, b: Tensor) -> bool:
    return torch.equal(storage_bytes(a), storage_bytes(b))


def like_on(source: Tensor, stored: Tensor) -> Tensor:
    """The same view of another storage."""
    view = torch.empty(0, dtype=source.dtype, device=stored.device)
    view.set_(stored.untyped_storage(), source.storage_offset(), source.shape, source.stride())
    view = view.conj() if source.is_conj() else view
    return view._neg_view() if source.is_neg() else view


def replica(source: Tensor, device: torch.device | str | None = None) -> Tensor:
    """A copy of the whole storage, seen through the same strides."""
    return like_on(source, storage_bytes(source).to(device or source.device, copy=True))


def replicas(sources: Sequence[Tensor], device: str | None = None) -> list[Tensor]:
    return [replica(source, device) for source in sources]


def in_double(source: Tensor) -> Tensor:
    """A copy, whose floats are widened."""
    wide = torch.complex128 if source.is_complex() else torch.float64
    return source.to(wide if is_inexact(source.dtype) else source.dtype, copy=True)


def unexpanded(source: Tensor) -> Tensor:
    """The view that names each element of an expanded tensor once, and so can be written."""
    return source[tuple(slice(0, 1 if step == 0 else None) for step in source.stride())]


def with_values(source: Tensor, new: Tensor) -> Tensor:
    """A replica that holds `new`. Along an expanded dimension, the first index counts."""
    changed = replica(source)
    target = unexpanded(changed)
    target.copy_(new[tuple(slice(0, size) for size in target.shape)])
    return changed
