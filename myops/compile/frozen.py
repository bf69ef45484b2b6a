"""Packs the weights that Inductor's freezing is about to make constants."""

from typing import Any

import torch
from torch._guards import TracingContext
from torch._ops import OpOverload
from torch.fx import Node

from myops._library import ops
from myops.compile import nodes
from myops.packing.layout import Matrix, Role, reason_not_to_pack

aten = torch.ops.aten


def _constants(graph: torch.fx.Graph) -> set[Node]:
    if not nodes.is_outermost(graph):
        return set()
    context = TracingContext.get()
    assert context.fw_metadata
    inputs = graph.find_nodes(op="placeholder")[: len(context.params_flat_unwrap_subclasses or ())]
    changed = context.fw_metadata.input_info
    found = {node for node, info in zip(inputs, changed, strict=False) if not info.mutates_data}
    for node in graph.nodes:
        is_view = isinstance(node.target, OpOverload) and node.target.is_view
        if is_view and found.issuperset(node.all_input_nodes):
            found.add(node)
    return found


def _pack_product(node: Node, constants: set[Node]) -> None:
    arguments = nodes.arguments_of(node)
    *added, input, operand = node.args
    is_plain = arguments.get("alpha", 1) == arguments.get("beta", 1) == 1
    if not is_plain or operand not in constants or reason_not_to_pack(nodes.value_of(operand)):
        return
    weight = nodes.call_before(node, aten.permute.default, operand, [1, 0])
    panels = nodes.call_before(node, ops.pack_weight.default, weight)
    bias, features = added[0] if added else None, nodes.value_of(weight).size(0)
    nodes.replace(
        node, nodes.call_before(node, ops.packed_linear.default, input, panels, bias, features)
    )


def _pack_convolution(node: Node, constants: set[Node]) -> None:
    input, weight, bias, *geometry = node.args
    values: Any = nodes.value_of(weight)
    if weight not in constants or reason_not_to_pack(values):
        return
    moved = nodes.call_before(node, aten.permute.default, weight, [0, *range(2, values.dim()), 1])
    rows = nodes.call_before(node, aten.reshape.default, moved, [values.size(0), -1])
    panels = nodes.call_before(node, ops.pack_weight.default, rows)
    layout = list(values.shape), *geometry, Matrix.of(values, Role()).has_channels_last
    nodes.replace(
        node, nodes.call_before(node, ops.packed_convolution.default, input, panels, bias, *layout)
    )


def keep_transposed_unfolded(graph: torch.fx.Graph) -> None:
    """Inductor would fold a batch norm into such a weight along its input channels."""
    for node in nodes.calls_of(graph, aten.convolution.default):
        if nodes.arguments_of(node)["transposed"]:
            users = list(node.users)
            apart = nodes.call_before(node.next, aten.alias.default, node)
            node.replace_all_uses_with(apart, users.__contains__)


def pack_constants(graph: torch.fx.Graph) -> None:
    """Of all products, and of the convolutions that we have taken."""
    constants = _constants(graph)
    for op in (aten.addmm, aten.mm, ops.addmm, ops.mm):
        for node in nodes.calls_of(graph, op.default):
            _pack_product(node, constants)
    for node in nodes.calls_of(graph, ops.convolution.default):
        _pack_convolution(node, constants)
