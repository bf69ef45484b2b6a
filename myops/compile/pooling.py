"""Runs the pooling between folded convolutions with our kernels.
Inductor's loops would end the series of calls for which the threads stay awake."""

from typing import Any

import torch
from torch.fx import Node

from myops._library import ops
from myops.compile import convolutions, native, nodes, strides

aten, prims = torch.ops.aten, torch.ops.prims


def _lower_max(*arguments: Any) -> Any:
    return native.lower(ops.max_pool2d.default, *arguments)


def _lower_mean(*arguments: Any) -> Any:
    return native.lower(ops.mean.dim, *arguments)


def _take(user: Node) -> None:
    if user.target is prims._low_memory_max_pool_with_offsets.default:
        if (values := nodes.first_result(user)) and len(user.args[1]) == 2:  # type: ignore[arg-type]
            strides.replace_in_lowering(values, _lower_max, *nodes.arguments_of(user).values())
    elif user.target in (aten.mean.dim, ops.mean.dim):
        *arguments, dtype = nodes.arguments_of(user).values()
        if dtype is None:
            strides.replace_in_lowering(user, _lower_mean, *arguments)


def use_our_kernels(graph: torch.fx.Graph) -> None:
    for node in list(graph.nodes):
        if convolutions.arguments_of_folded(node):
            for user in list(node.users):
                _take(user)
