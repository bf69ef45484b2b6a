"""Inductor's truncating division of integers is a bare `/`, which ends the process at a zero."""

import functools

import torch

from myops.compile import nodes

aten = torch.ops.aten


def check_divisors(graph: torch.fx.Graph) -> None:
    """By way of the remainder and the floor, which it does check."""
    for node in nodes.calls_of(graph, aten.div.Tensor_mode):
        dividend, divisor, mode = nodes.arguments_of(node).values()
        value = nodes.value_of(node)
        are_nodes = all(isinstance(operand, torch.fx.Node) for operand in (dividend, divisor))
        if mode == "trunc" and are_nodes and value.is_cpu and not value.is_floating_point():
            call = functools.partial(nodes.call_before, node)
            multiple = call(aten.sub.Tensor, dividend, call(aten.fmod.Tensor, dividend, divisor))
            nodes.replace(
                node, call(aten.div.Tensor_mode, multiple, divisor, rounding_mode="floor")
            )
