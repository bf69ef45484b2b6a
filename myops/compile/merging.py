"""Merges packed linear layers that share their input: it is then quantized once, and the threads
are woken once. The weights stay where they are."""

import collections
from typing import Any

import torch
from torch._inductor.lowering import lowerings
from torch.fx import Node

from myops._library import control
from myops.compile import nodes, strides
from myops.compile.epilogues import LINEAR

aten = torch.ops.aten
MERGED = control.merged_linear.default

# Query, key and value. More, as for every layer's cross-attention, would be held too long.
_MOST_MERGED = 3


def _can_merge(layer: Any) -> bool:
    """Whether its parameters are there from the start, and its size is known."""
    if getattr(layer, "target", None) is not LINEAR:
        return False
    arguments = nodes.arguments_of(layer)
    weight, bias, features = (arguments[name] for name in ("weight", "bias", "out_features"))
    return (
        arguments["residual"] is None
        and isinstance(features, int)
        and features > 0
        and all(part is None or part.op in ("placeholder", "get_attr") for part in (weight, bias))
        and (bias is None or nodes.has_shape(bias, (features,)))
    )


def _merged(place: Node, layers: list[Node], gate: str | None = None) -> Node:
    given = list(map(nodes.arguments_of, layers))
    lists = [
        [arguments[name] for arguments in given] for name in ("weight", "bias", "out_features")
    ]
    return nodes.call_before(place, MERGED, given[0]["input"], *lists, gate)


def _columns(merged: Any, first: int, end: int) -> Any:
    return lowerings[aten.slice.Tensor](merged, -1, first, end)


def merge_gates(graph: torch.fx.Graph) -> None:
    """activation(gate(x)) * up(x)"""
    for product in nodes.calls_of(graph, aten.mul.Tensor):
        pair: Any = list(product.args)
        can_merge = all(_can_merge(layer) and len(layer.users) == 1 for layer in pair)
        if not can_merge or pair[0] is pair[1]:
            continue
        pair.sort(key=lambda layer: nodes.arguments_of(layer)["activation"] == "none")
        gate, up = map(nodes.arguments_of, pair)
        if gate["input"] is up["input"] and up["activation"] == "none" and nodes.is_like(*pair):
            nodes.replace(product, _merged(product, pair, gate["activation"]))


def merge_neighbours(graph: torch.fx.Graph) -> None:
    readers = collections.defaultdict(list)
    for layer in filter(_can_merge, nodes.calls_of(graph, LINEAR)):
        is_bare = nodes.arguments_of(layer)["activation"] == "none"
        if is_bare and strides.can_change(layer, shares_a_buffer=True):
            readers[layer.args[0]].append(layer)
    for layers in readers.values():
        while len(layers) > 1:
            group, layers = layers[:_MOST_MERGED], layers[_MOST_MERGED:]
            merged, first = _merged(group[0], group), 0
            for layer in group:
                end = first + nodes.arguments_of(layer)["out_features"]
                strides.replace_in_lowering(layer, _columns, merged, first, end)
                first = end
