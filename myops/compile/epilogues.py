"""Folds an activation and a residual into the packed linear layer before them."""

from typing import Any

import torch
from torch.fx import Node

from myops._library import ops
from myops.compile import native, nodes, strides
from myops.compile.activations import activation_after

aten = torch.ops.aten
LINEAR = ops.packed_linear.default


def _lower(*arguments: Any) -> Any:
    return native.lower(LINEAR, *arguments)


def arguments_of_layer(node: Node) -> dict[str, Any] | None:
    """If it is a packed linear layer, with or without a residual folded in."""
    if getattr(node.target, "__wrapped__", None) is _lower:
        names = (argument.name for argument in LINEAR._schema.arguments)
        return dict(zip(names, node.args, strict=True))
    return nodes.arguments_of(node) if node.target is LINEAR else None


def _fold(layer: Node) -> None:
    arguments, end = nodes.arguments_of(layer), layer
    if arguments["residual"] is not None:
        return
    if arguments["activation"] == "none" and (found := activation_after(end)):
        arguments["activation"], end = found
    user = nodes.only_user(end)
    residual = nodes.other_operand(user, aten.add.Tensor, end)
    if user and nodes.is_like(residual, end):
        arguments["residual"] = residual
        # A sum may have the residual's strides.
        strides.replace_in_lowering(user, _lower, *arguments.values())
    elif end is not layer:
        nodes.replace(end, nodes.call_before(end, LINEAR, *arguments.values()))


def _take_over_reshapes(layer: Node) -> None:
    """`linear` flattens its input and shapes the result again, which hides what is around it."""
    arguments, user = nodes.arguments_of(layer), nodes.only_user(layer)
    flat, bias = arguments["input"], nodes.value_of(arguments["bias"])
    if not (user and user.target in nodes.RESHAPES and flat.target in nodes.RESHAPES):
        return
    if arguments["residual"] is not None or (bias is not None and bias.dim() > 1):
        return
    source, leading = flat.args[0], nodes.value_of(user).shape[:-1]
    if nodes.has_shape(source, (*leading, nodes.value_of(flat).shape[-1])) and nodes.has_shape(
        user, (*leading, nodes.value_of(layer).shape[-1])
    ):
        arguments["input"] = source
        nodes.replace(user, nodes.call_before(user, LINEAR, *arguments.values()))


def fold_into_linear_layers(graph: torch.fx.Graph) -> None:
    for step in (_take_over_reshapes, _fold):
        for layer in nodes.calls_of(graph, LINEAR):
            layer.meta.pop("eager_input_vals", None)  # any strides will do
            step(layer)
