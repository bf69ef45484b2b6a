"""Joins a depthwise convolution with the cheap layers on either side, as mobile networks have them.
Their time goes to memory, unless each band of rows passes through all of them at once."""

from typing import Any

import torch
from torch.fx import Node

from myops._library import control
from myops.compile import convolutions, native, nodes, strides

Layer = dict[str, Any]


def _geometry(layer: Layer) -> list[Any]:
    names = "stride", "padding", "dilation", "end_padding" if layer["end_padding"] else "padding"
    steps = [value for name in names for value in convolutions.for_each_dim(layer, name)]
    return [*layer["weight_size"], *steps, layer["groups"]]


def _link(node: Any) -> Layer | None:
    layer = convolutions.arguments_of_folded(node)
    if not layer or layer["transposed"] or layer["gate"] or len(layer["weight_size"]) != 4:
        return None
    geometry = _geometry(layer)
    if not all(type(value) is int for value in geometry) or convolutions.is_for_winograd(layer):
        return None
    # Every band must read some of its input.
    return layer if max(geometry[6], geometry[10]) < geometry[2] else None


def _is_cheap(layer: Layer) -> bool:
    """A pointwise layer, or the first of a network."""
    channels, *taps = layer["weight_size"][1:]
    return layer["groups"] == 1 and (taps == [1, 1] or channels <= 4)


def _next_link(node: Node, layer: Layer) -> tuple[Node, Layer] | None:
    """The layer that alone reads this one's result."""
    user = nodes.only_user(node)
    if not user or layer["residual"] is not None or user.args.count(node) > 1:
        return None
    later = _link(user)
    return (user, later) if later and later["input"] is node else None


def _lower(input: Any, *others: Any) -> Any:
    *middle, residual, adds_last = others
    residual = None if residual is None else convolutions.with_channels_last(residual)
    arguments = convolutions.as_input(input), *middle, residual, adds_last
    return native.lower(control.chained_convolutions.default, *arguments)


def _join_around(node: Node, depthwise: Layer) -> None:
    layers, source, end = [depthwise], depthwise["input"], node
    if (before := _link(source)) and _is_cheap(before) and _next_link(source, before):
        layers.insert(0, before)
    if (after := _next_link(node, depthwise)) and _is_cheap(after[1]):
        layers, end = [*layers, after[1]], after[0]
    if len(layers) == 1:
        return
    weights, biases, scales, activations = (
        [layer[name] for layer in layers] for name in ("weight", "bias", "scale", "activation")
    )
    geometries = [value for layer in layers for value in _geometry(layer)]
    last = layers[-1]["residual"], layers[-1]["adds_last"]
    strides.replace_in_lowering(
        end, _lower, layers[0]["input"], weights, biases, scales, geometries, activations, *last
    )


def chain_convolutions(graph: torch.fx.Graph) -> None:
    for node in list(graph.nodes):
        layer = None if node._erased else _link(node)
        if layer and layer["groups"] == layer["weight_size"][0] and layer["weight_size"][1] == 1:
            _join_around(node, layer)
