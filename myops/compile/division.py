"""Inductor checks only some divisions of integers, and a zero in the others ends the process."""

from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from myops.compile import nodes

aten = torch.ops.aten

# Each division of two tensors, and its overloads that take a number.
_DIVISIONS = {
    aten.div.Tensor_mode: (aten.div.Scalar_mode,),
    aten.floor_divide.default: (aten.floor_divide.Scalar,),
    aten.fmod.Tensor: (aten.fmod.Scalar,),
    aten.remainder.Tensor: (aten.remainder.Scalar, aten.remainder.Scalar_Tensor),
}


def _may_be_zero(divisor: Any, dtype: torch.dtype) -> bool:
    """A number wraps around, so 256 is a zero in uint8."""
    if torch.is_tensor(divisor):
        return True
    fits = dtype == torch.int64 or statically_known_true(abs(divisor) < 256**dtype.itemsize)
    return not (fits and statically_known_true(divisor != 0))


def _pass_tensors(node: torch.fx.Node, dtype: torch.dtype) -> None:
    """AOTInductor passes no number for a tensor."""
    for place, operand in enumerate(node.args[:2]):
        if not torch.is_tensor(nodes.value_of(operand)):
            wide = nodes.call_before(node, aten.scalar_tensor.default, operand, dtype=torch.int64)
            convert = torch.ops.prims.convert_element_type.default
            node.update_arg(place, nodes.call_before(node, convert, wide, dtype))


def check_divisors(graph: torch.fx.Graph) -> None:
    """By leaving to the eager kernels those whose divisor may be zero."""
    for of_tensors, others in _DIVISIONS.items():
        for node in [node for op in (of_tensors, *others) for node in nodes.calls_of(graph, op)]:
            value, divisor = nodes.value_of(node), nodes.value_of(node.args[1])
            if (
                value.is_cpu
                and not value.is_floating_point()
                and _may_be_zero(divisor, value.dtype)
            ):
                _pass_tensors(node, value.dtype)
                node.target = of_tensors
                node.meta["should_fallback"] = True
