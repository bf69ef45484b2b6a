"""Allocating, filling and joining."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from myops._library import ops
from myops.functions import names as dimension_names
from myops.functions.overloads import Operand
from myops.functions.publishing import function_of


def _check_options(out: Tensor, dtype: Any, layout: Any, device: Any) -> None:
    device_type = None if device is None else torch.device(device).type
    for asked, actual in ((dtype, out.dtype), (layout, out.layout), (device_type, out.device.type)):
        if asked is not None and asked != actual:
            raise RuntimeError(f"myops.empty: {asked} does not match the {actual} of out")


@function_of("empty")
def empty(
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    names: Sequence[str | None] | None = None,
    out: Tensor | None = None,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | str | int | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
    memory_format: torch.memory_format | None = None,
) -> Tensor:
    """A tensor whose elements are not set. As `torch.empty`, with optional dimension names."""
    if (size is None) == (len(sizes) == 0):
        raise TypeError("myops.empty: give the size once, as integers or as one sequence")
    shape: Any = (
        size
        if size is not None
        else sizes[0]
        if isinstance(sizes[0], Sequence) and len(sizes) == 1
        else sizes
    )
    checked_names = None if names is None else dimension_names.checked("empty", names, len(shape))
    if out is None:
        # torch's own factory knows the default device, and starts CUDA with the pending seed.
        device = torch.empty(0, device=device).device
        out = ops.empty.memory_format(
            shape,
            dtype=dtype,
            layout=layout,
            device=device,
            pin_memory=pin_memory,
            memory_format=memory_format,
        )
    else:
        _check_options(out, dtype, layout, device)
        ops.empty.out(shape, memory_format=memory_format, out=out)
    dimension_names.attach(out, checked_names)
    return out.requires_grad_() if requires_grad else out


@function_of("cat")
def cat(tensors: Sequence[Tensor], dim: int | str = 0, *, out: Tensor | None = None) -> Tensor:
    """Joins tensors along `dim`. As `torch.cat`.

    `dim` may be a dimension's name; the result gets the inputs' names.
    """
    if isinstance(tensors, Tensor):
        raise TypeError("myops.cat: expected a sequence of tensors, but got one tensor")
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"myops.cat: expected tensors, but got {type(tensor).__name__}")
    names = dimension_names.unified(tensors)
    if isinstance(dim, str):
        if names is None or dim not in names:
            raise RuntimeError(f"myops.cat: name {dim!r} not found in {names}")
        dim = names.index(dim)
    if names is not None:
        tensors = [dimension_names.without(tensor) for tensor in tensors]
    if out is None:
        return dimension_names.attach(ops.cat.default(tensors, dim), names)
    unnamed = dimension_names.without(out)
    ops.cat.out(tensors, dim, out=unnamed)
    if unnamed is not out:
        out.names = None  # type: ignore[attr-defined]
        out.set_(unnamed)  # type: ignore[call-overload]
    return dimension_names.attach(out, names)


@function_of("fill")
def fill(input: Tensor, value: Operand) -> Tensor:
    """A new tensor like `input`, with every element `value`. As `torch.fill`."""
    return (ops.fill.Tensor if isinstance(value, Tensor) else ops.fill.Scalar)(input, value)


@function_of("fill_")
def fill_(input: Tensor, value: Operand) -> Tensor:
    """Sets every element of `input` to `value`, which must fit its dtype. As `Tensor.fill_`."""
    return (ops.fill_.Tensor if isinstance(value, Tensor) else ops.fill_.Scalar)(input, value)


@function_of("normal_")
def normal_(
    input: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: torch.Generator | None = None
) -> Tensor:
    """Fills `input` with draws from a normal distribution.

    As `Tensor.normal_`, but a seed gives other values than it does there.
    """
    return ops.normal_.default(input, mean, std, generator=generator)


@function_of("normal_functional")
def normal_functional(
    input: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: torch.Generator | None = None
) -> Tensor:
    """A new tensor like `input`, filled by `normal_`."""
    return ops.normal_functional.default(input, mean, std, generator=generator)
