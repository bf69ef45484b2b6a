"""Inductor checks only some divisions of integers, and a zero in the others ends the process."""

from typing import Any

import torch

from myops.compile import nodes

aten = torch.ops.aten

_DIVISIONS = (
    aten.div.Tensor_mode,
    aten.floor_divide.default,
    aten.fmod.Tensor,
    aten.remainder.Scalar_Tensor,
    aten.remainder.Tensor,
)


def _is_tensor(operand: Any) -> bool:
    return isinstance(operand, torch.fx.Node) and torch.is_tensor(operand.meta["val"])


def check_divisors(graph: torch.fx.Graph) -> None:
    """By leaving those with a tensor of divisors to the eager kernels."""
    for node in [node for op in _DIVISIONS for node in nodes.calls_of(graph, op)]:
        value, (dividend, divisor) = nodes.value_of(node), node.args[:2]
        if not (_is_tensor(divisor) and value.is_cpu) or value.is_floating_point():
            continue
        node.meta["should_fallback"] = True
        if not _is_tensor(dividend):  # AOTInductor passes no number for a tensor
            number = nodes.call_before(
                node, aten.scalar_tensor.default, dividend, dtype=value.dtype
            )
            node.update_arg(0, number)
            if node.target is aten.remainder.Scalar_Tensor:
                node.target = aten.remainder.Tensor
