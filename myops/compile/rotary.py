"""Rotary embeddings without their `cat`, for which Inductor makes a buffer and three views."""

from typing import Any

import sympy
import torch
from torch._inductor.ir import Pointwise
from torch._inductor.lowering import lowerings
from torch._inductor.virtualized import V
from torch.fx import Node

from myops.compile import nodes, strides

aten = torch.ops.aten


def _half_of(node: Any, is_upper: bool) -> Node | None:
    """The tensor of whose last dimension `node` is that half."""
    if getattr(node, "target", None) is not aten.slice.Tensor:
        return None
    whole, dim, start, end, step = nodes.arguments_of(node).values()
    value = nodes.value_of(whole)
    size = value.size(-1)
    if not all(isinstance(number, int) for number in (size, start, end)) or size % 2 or not size:
        return None
    bounds = (size // 2, size) if is_upper else (0, size // 2)
    is_half = dim % value.dim() == value.dim() - 1 and (start, min(end, size), step) == (*bounds, 1)
    return whole if is_half else None


def _lower(x: Any, cos: Any, sin: Any) -> Any:
    """In a view of two halves, each of which is read in whole vectors."""

    def call(op: Any, *arguments: Any, **options: Any) -> Any:
        return lowerings[op](*arguments, **options)

    def in_halves(tensor: Any) -> Any:
        *leading, size = tensor.get_size()
        return call(aten.view.default, tensor, [*leading, 2, size // 2])

    halves = in_halves(x)
    signs = Pointwise.create(
        device=x.get_device(),
        dtype=x.get_dtype(),
        inner_fn=lambda index: V.ops.index_expr(2 * index[0] - 1, x.get_dtype()),
        ranges=[sympy.Integer(2), sympy.Integer(1)],
    )
    swapped = call(torch.ops.prims.rev.default, halves, [len(halves.get_size()) - 2])
    turned = call(aten.mul.Tensor, call(aten.mul.Tensor, swapped, signs), in_halves(sin))
    result = call(aten.add.Tensor, call(aten.mul.Tensor, halves, in_halves(cos)), turned)
    result.realize()
    return call(aten.view.default, result, list(x.get_size()))


def fuse_rotations(graph: torch.fx.Graph) -> None:
    """x * cos + cat([-upper half of x, lower half of x]) * sin"""
    for joined in nodes.calls_of(graph, aten.cat.default):
        parts, dim = nodes.arguments_of(joined).values()
        if len(parts) != 2 or parts[0].target is not aten.neg.default:
            continue
        x, value = _half_of(parts[1], is_upper=False), nodes.value_of(joined)
        if x is None or x is not _half_of(parts[0].args[0], is_upper=True):
            continue
        turned = nodes.only_user(joined)
        total = turned and nodes.only_user(turned)
        if not (turned and total and value.is_cpu and dim % value.dim() == value.dim() - 1):
            continue
        sin = nodes.other_operand(turned, aten.mul.Tensor, joined)
        kept = nodes.other_operand(total, aten.add.Tensor, turned)
        cos = (
            nodes.other_operand(kept, aten.mul.Tensor, x)
            if x in getattr(kept, "args", ())
            else None
        )
        if all(_spans(table, value) for table in (cos, sin)) and nodes.is_like(total, x):
            strides.replace_in_lowering(total, _lower, x, cos, sin)


def _spans(node: Any, x: torch.Tensor) -> bool:
    value = nodes.value_of(node)
    return (
        isinstance(value, torch.Tensor)
        and value.dtype == x.dtype
        and x.is_floating_point()
        and nodes.has_shape(node, (*value.shape[:-1], x.size(-1)))
    )
