"""Folds what surrounds a packed convolution into it: padding and a concatenation before it, and a
batch norm, a residual and an activation after it. The channels stay last from one to the next."""

from typing import Any

import torch
from torch._inductor import ir
from torch._prims_common import get_computation_dtype
from torch.fx import Node

from myops._library import control, ops
from myops.compile import native, nodes, strides
from myops.compile.activations import activation_after

aten = torch.ops.aten
_convert = torch.ops.prims.convert_element_type.default
_FOLDED = control.folded_convolution.default

_LEAST_FILTERS = 8  # with fewer, vectors along them would be mostly empty
_PART_CHANNELS = 16  # Winograd reads each part of a concatenation in whole vectors


def _is_per_channel(node: Any, result: Any) -> bool:
    """Made of vectors alone, so that the answer is the same for every size of batch."""
    channels = result.size(1)

    def is_small(source: Node, steps: int) -> bool:
        size = getattr(nodes.value_of(source), "numel", lambda: None)()
        is_known = isinstance(size, int) and size <= channels and steps > 0
        return is_known and all(is_small(earlier, steps - 1) for earlier in source.all_input_nodes)

    shape = channels, *[1] * (result.dim() - 2)
    is_vector = nodes.has_shape(node, shape) or nodes.has_shape(node, (1, *shape))
    return is_vector and is_small(node, steps=12)


def _affine_steps(layer: Node) -> tuple[list[tuple[Any, Node]], Node]:
    """The operators and their vectors, and the last node: one with the layer's dtype."""
    dtype = nodes.value_of(layer).dtype
    steps: list[tuple[Any, Node]] = []
    found, end = (steps.copy(), layer), layer
    while user := nodes.only_user(end):
        if user.target in (aten.add.Tensor, aten.mul.Tensor, aten.sub.Tensor):
            vector = nodes.other_operand(user, user.target, end)  # type: ignore[arg-type]
            is_reversed = user.target is aten.sub.Tensor and user.args[0] is not end
            if is_reversed or not _is_per_channel(vector, nodes.value_of(layer)):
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


def with_channels_last(tensor: Any) -> Any:
    dims = len(tensor.get_size())
    order = [dims - 1, 0, *range(dims - 2, 0, -1)]
    return ir.ExternKernel.require_stride_order(tensor, order)


def as_input(tensor: Any) -> Any:
    """The kernels read any layout, so one that is settled needs no copy."""
    is_settled = ir.is_storage_and_layout(tensor) and isinstance(
        ir.as_storage_and_layout(tensor, freeze=False)[1], ir.FixedLayout
    )
    return tensor if is_settled else with_channels_last(tensor)


def _lower(*given: Any) -> Any:
    arguments = _named(given)
    for name, arranged in (
        ("input", as_input),
        ("joined", as_input),
        ("residual", with_channels_last),
    ):
        if arguments[name] is not None:
            arguments[name] = arranged(arguments[name])
    return native.lower(_FOLDED, *arguments.values())


def _lower_unfolded(*arguments: Any) -> Any:
    return native.lower(ops.packed_convolution.default, *arguments)


def _named(given: Any) -> dict[str, Any]:
    return dict(zip((slot.name for slot in _FOLDED._schema.arguments), given, strict=True))


def arguments_of_folded(node: Any) -> dict[str, Any] | None:
    is_folded = getattr(getattr(node, "target", None), "__wrapped__", None) is _lower
    return _named(node.args) if is_folded else None


def for_each_dim(arguments: dict[str, Any], name: str) -> list[Any]:
    values, dims = list(arguments[name]), len(arguments["weight_size"]) - 2
    return values * dims if len(values) == 1 else values


def _take_over_padding(arguments: dict[str, Any]) -> None:
    """As TensorFlow's "same" padding is written, which is larger at the end."""
    source, padding = arguments["input"], for_each_dim(arguments, "padding")
    if source.target is not aten.constant_pad_nd.default or arguments["transposed"]:
        return
    input, sizes, value = nodes.arguments_of(source).values()
    is_known = all(type(size) is int and 0 <= size < 1 << 16 for size in (*sizes, *padding))
    if is_known and value == 0 and len(sizes) <= 2 * len(padding):
        by_dim = [*sizes, *[0] * (2 * len(padding) - len(sizes))][::-1]
        arguments["input"] = input
        for name, further in (("padding", by_dim[1::2]), ("end_padding", by_dim[::2])):
            arguments[name] = [a + b for a, b in zip(padding, further, strict=True)]


def is_for_winograd(arguments: dict[str, Any]) -> bool:
    steps = (*for_each_dim(arguments, "stride"), *for_each_dim(arguments, "dilation"))
    channels, *taps = arguments["weight_size"][1:]
    return taps == [3, 3] and steps == (1,) * 4 and channels > 1


def _take_over_concatenation(arguments: dict[str, Any]) -> None:
    source = arguments["input"]
    if source.target is not aten.cat.default or len(source.users) > 1:
        return
    if arguments["groups"] != 1 or arguments["transposed"] or not is_for_winograd(arguments):
        return
    (parts, dim), whole = nodes.arguments_of(source).values(), nodes.value_of(source)
    values = list(map(nodes.value_of, parts))
    if (
        len(parts) != 2
        or dim % 4 != 1
        or any(v.dim() != 4 or v.dtype != whole.dtype for v in values)
    ):
        return
    first, second = (value.size(1) for value in values)
    if type(first) is type(second) is int and first and second and first % _PART_CHANNELS == 0:
        arguments["input"], arguments["joined"] = parts


def _take_over_gate(arguments: dict[str, Any]) -> None:
    """The product that ends squeeze-and-excite."""
    source = arguments["input"]
    if source.target is not aten.mul.Tensor or len(source.users) > 1:
        return
    whole = nodes.value_of(source)
    shape = *whole.shape[:2], *[1] * (whole.dim() - 2)
    for input, gate in (source.args, source.args[::-1]):
        is_gate = nodes.has_shape(gate, shape) and nodes.value_of(gate).dtype == whole.dtype
        if is_gate and nodes.is_like(input, source) and arguments_of_folded(input):
            arguments["input"], arguments["gate"] = input, gate


def _with_residual(arguments: dict[str, Any], end: Node) -> Node:
    user = nodes.only_user(end)
    if not (
        user and nodes.is_like(residual := nodes.other_operand(user, aten.add.Tensor, end), end)
    ):
        return end
    arguments["residual"] = residual
    return user


def _fold(layer: Node, may_lose_precision: bool) -> None:
    arguments, result = nodes.arguments_of(layer), nodes.value_of(layer)
    is_bare = arguments["activation"] == "none" and arguments["residual"] is None
    if not (is_bare and isinstance(result.size(1), int) and result.size(1) >= _LEAST_FILTERS):
        # Its result follows the layout of its input, which a folded layer may have changed.
        strides.replace_in_lowering(layer, _lower_unfolded, *arguments.values())
        return
    arguments = {slot.name: slot.default_value for slot in _FOLDED._schema.arguments} | arguments
    arguments["may_lose_precision"] = may_lose_precision
    _take_over_concatenation(arguments)
    if arguments["joined"] is None:
        _take_over_gate(arguments)
        _take_over_padding(arguments)
    steps, end = _affine_steps(layer)
    end = _with_residual(arguments, end)
    if found := activation_after(end):
        arguments["activation"], end = found
        if arguments["residual"] is None:
            arguments["adds_last"], end = True, _with_residual(arguments, end)
    arguments["scale"], arguments["bias"] = _scale_and_bias(end, arguments["bias"], steps)
    strides.replace_in_lowering(end, _lower, *arguments.values())


def fold_into_convolutions(graph: torch.fx.Graph, may_lose_precision: bool) -> None:
    for layer in nodes.calls_of(graph, ops.packed_convolution.default):
        _fold(layer, may_lose_precision)
