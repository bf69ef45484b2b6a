"""Folds a batch norm, a residual and an activation into the packed convolution before them, and
keeps the channels last from one to the next, as its panels are read."""

from typing import Any

import torch
from torch._inductor import ir
from torch._prims_common import get_computation_dtype
from torch.fx import Node

from myops._library import control, ops
from myops.compile import native, nodes, strides
from myops.compile.epilogues import activation_of

aten = torch.ops.aten
_convert = torch.ops.prims.convert_element_type.default


def _is_per_channel(node: Any, channels: int) -> bool:
    """Made of vectors alone, so that the answer is the same for every size of batch."""

    def is_small(source: Node, steps: int) -> bool:
        size = getattr(nodes.value_of(source), "numel", lambda: None)()
        is_known = isinstance(size, int) and size <= channels and steps > 0
        return is_known and all(is_small(earlier, steps - 1) for earlier in source.all_input_nodes)

    shapes = (channels, 1, 1), (1, channels, 1, 1)
    return any(nodes.has_shape(node, shape) for shape in shapes) and is_small(node, steps=12)


def _affine_steps(layer: Node, channels: int) -> tuple[list[tuple[Any, Node]], Node]:
    """The operators and their vectors, and the last node: one with the layer's dtype."""
    dtype = nodes.value_of(layer).dtype
    steps: list[tuple[Any, Node]] = []
    found, end = (steps.copy(), layer), layer
    while user := nodes.only_user(end):
        if user.target in (aten.add.Tensor, aten.mul.Tensor, aten.sub.Tensor):
            vector = nodes.other_operand(user, user.target, end)  # type: ignore[arg-type]
            is_reversed = user.target is aten.sub.Tensor and user.args[0] is not end
            if is_reversed or not _is_per_channel(vector, channels):
                break
            steps.append((user.target, vector))
        elif user.target is not _convert:
            break
        end = user
        if nodes.value_of(end).dtype not in (dtype, get_computation_dtype(dtype)):
            break
        if nodes.value_of(end).dtype == dtype:
            found = steps.copy(), end
    return found


def _scale_and_bias(
    place: Node, bias: Node | None, steps: list[tuple[Any, Node]]
) -> tuple[Node | None, Node | None]:
    wide = get_computation_dtype(nodes.value_of(place).dtype)

    def call(*arguments: Any) -> Node:
        return nodes.call_before(place, *arguments)

    def widened(vector: Node) -> Node:
        flat = call(aten.reshape.default, vector, [-1])
        return flat if nodes.value_of(flat).dtype == wide else call(_convert, flat, wide)

    scale, bias = None, bias and widened(bias)
    for op, given in steps:
        vector = widened(given)
        if op is aten.mul.Tensor:
            scale, bias = (
                call(op, scale, vector) if scale else vector,
                bias and call(op, bias, vector),
            )
        elif bias:
            bias = call(op, bias, vector)
        else:
            bias = call(aten.neg.default, vector) if op is aten.sub.Tensor else vector
    return scale, bias


def _with_channels_last(input: Any, *others: Any) -> Any:
    *middle, residual, scale = others
    input, residual = (
        None if tensor is None else ir.ExternKernel.require_channels_last(tensor)
        for tensor in (input, residual)
    )
    return native.lower(control.folded_convolution.default, input, *middle, residual, scale)


def _with_any_strides(*arguments: Any) -> Any:
    return native.lower(ops.packed_convolution.default, *arguments)


def _fold(layer: Node) -> None:
    arguments, result = nodes.arguments_of(layer), nodes.value_of(layer)
    is_bare = arguments["activation"] == "none" and arguments["residual"] is None
    is_dense = arguments["groups"] == 1 and not arguments["transposed"] and result.dim() == 4
    # With fewer filters, vectors along them would be mostly empty.
    if not (is_bare and is_dense and isinstance(result.size(1), int) and result.size(1) >= 16):
        # Its result follows the layout of its input, which a folded layer may have changed.
        strides.replace_in_lowering(layer, _with_any_strides, *arguments.values())
        return
    steps, end = _affine_steps(layer, result.size(1))
    user = nodes.only_user(end)
    if user and nodes.is_like(residual := nodes.other_operand(user, aten.add.Tensor, end), end):
        arguments["residual"], end = residual, user
    user = nodes.only_user(end)
    if user and (activation := activation_of(user)):
        arguments["activation"], end = activation, user
    scale, arguments["bias"] = _scale_and_bias(end, arguments["bias"], steps)
    strides.replace_in_lowering(end, _with_channels_last, *arguments.values(), scale)


def fold_into_convolutions(graph: torch.fx.Graph) -> None:
    for layer in nodes.calls_of(graph, ops.packed_convolution.default):
        _fold(layer)
