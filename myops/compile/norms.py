"""Joins a norm with the residual before it, and with the quantizing for the layer after it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch.fx import Node

from myops._library import control, ops
from myops.compile import epilogues, hand_over, native, nodes
from myops.compile.merging import MERGED

aten = torch.ops.aten


class _Norm(NamedTuple):
    result: Node
    input: Node
    weight: Node | None
    bias: Node | None
    eps: float
    centres: bool


def _is_per_feature(node: Any, rows: Node) -> bool:
    value = nodes.value_of(rows)
    return nodes.has_shape(node, value.shape[-1:]) and nodes.value_of(node).dtype == value.dtype


def _layer_norms(graph: torch.fx.Graph) -> Iterator[_Norm]:
    for call in nodes.calls_of(graph, ops.native_layer_norm.default):
        input, sizes, weight, bias, eps = nodes.arguments_of(call).values()
        if (result := nodes.first_result(call)) and len(sizes) == 1:
            yield _Norm(result, input, weight, bias, eps, centres=True)


def _rms_norms(graph: torch.fx.Graph) -> Iterator[_Norm]:
    """x * rsqrt(x.pow(2).mean(-1, keepdim=True) + eps) * weight, without rounding in between."""
    for root in nodes.calls_of(graph, aten.rsqrt.default):
        shifted: Any = root.args[0]
        if nodes.name_of(shifted) != "add" or shifted.kwargs or len(shifted.args) != 2:
            continue
        mean, eps = shifted.args
        if getattr(mean, "target", None) is not aten.mean.dim or not isinstance(eps, float):
            continue
        squares, dims, keeps_dim, dtype = nodes.arguments_of(mean).values()
        if squares.target is not aten.pow.Tensor_Scalar or squares.args[1] != 2 or dtype:
            continue
        input, result = squares.args[0], nodes.only_user(root)
        value = nodes.value_of(input)
        is_of_rows = keeps_dim and dims in ([-1], [value.dim() - 1]) and value.dim() > 0
        if not (is_of_rows and eps > 0 and value.dtype in (torch.float32, torch.float64)):
            continue
        if result and nodes.other_operand(result, aten.mul.Tensor, root) is input:
            user = nodes.only_user(result)
            weight = nodes.other_operand(user, aten.mul.Tensor, result)
            if user and _is_per_feature(weight, input):
                yield _Norm(user, input, weight, None, eps, centres=False)
            else:
                yield _Norm(result, input, None, None, eps, centres=False)


def _terms_of(total: Node) -> tuple[Node, Node | None, Node | None]:
    """input + addend * scale, where the addend comes from a layer."""
    is_wide = nodes.value_of(total).dtype in (torch.float32, torch.float64)
    if total.target is aten.add.Tensor and not total.kwargs and is_wide:
        terms = list[Any](total.args)
        for input, addend in (
            (terms, terms[::-1]) if all(nodes.is_like(t, total) for t in terms) else ()
        ):
            scale = None
            if addend.target is aten.mul.Tensor and len(addend.users) == 1:
                rows, vector = sorted(addend.args, key=lambda arg: _is_per_feature(arg, total))
                if nodes.is_like(rows, total) and _is_per_feature(vector, total):
                    addend, scale = rows, vector
            if _is_layer(addend) and hand_over.can_be_a_part(total):
                return input, addend, scale
    return total, None, None


def _is_layer(node: Node) -> bool:
    return node.target is MERGED or epilogues.arguments_of_layer(node) is not None


def _fuse(norm: _Norm) -> None:
    reader, *others = [*hand_over.readers_of(norm.result), None, None, None][:3]
    input, addend, scale = _terms_of(norm.input)
    # Inductor fuses an RMSNorm with any loop around it, and only between layers is a call better.
    is_between_layers = _is_layer(input) and any(map(_is_layer, norm.result.users))
    # A layer norm is spared its statistics, unless a trip through Python would cost more.
    if not (reader or addend or (native.is_native() if norm.centres else is_between_layers)):
        return
    operands = input, addend, scale, norm.weight, norm.bias, norm.eps, norm.centres, reader
    place = norm.input if addend else norm.result
    vector = nodes.call_before(place, control.fused_norm.default, *operands, *others)
    hand_over.replace_by_part(norm.result, vector)
    if addend and not norm.input._erased:
        hand_over.replace_by_part(norm.input, vector, place=1)


def fuse_norms(graph: torch.fx.Graph) -> None:
    # Each is matched only once those before it have been replaced, which changes its input.
    for norms in (_layer_norms, _rms_norms):
        for norm in norms(graph):
            # They may then be needed before their place, where they cannot depend on the sum.
            are_given = all(p is None or not p.all_input_nodes for p in (norm.weight, norm.bias))
            if are_given and hand_over.can_be_a_part(norm.result):
                _fuse(norm)
