"""Spares our attention the copies that models make for it: of its operands and its result, to be
contiguous, scaled or for each head of a group, and of the mask for each layer."""

import functools
import math
import operator
from typing import Any

import torch
from torch.fx import Node

from myops._library import control, ops
from myops.compile import nodes

aten = torch.ops.aten
_ATTENTION = ops._scaled_dot_product_flash_attention_for_cpu.default
_RAGGED = control.ragged_attention.default
_VIEWS = (*nodes.RESHAPES, aten.expand.default, aten.slice.Tensor, aten.unsqueeze.default)


def _unscaled(query: Node, call: Any) -> tuple[Node, float]:
    """Before a copy, and before a factor that only views separate from it."""
    if query.target is aten.clone.default:
        query = query.all_input_nodes[0]
    node, views = query, list[Any]()
    while node.target in (*nodes.RESHAPES, aten.permute.default):
        node, views = node.all_input_nodes[0], [node, *views]
    source, factor = node.args if node.target is aten.mul.Tensor else (None, None)
    if not (isinstance(factor, float) and 0 < factor < math.inf and nodes.is_like(source, node)):
        return query, 1
    for view in views:
        op = aten.reshape.default if view.target in nodes.RESHAPES else view.target
        source = call(op, source, view.args[1])
    return source, factor  # type: ignore[return-value]


def read_queries_in_place(graph: torch.fx.Graph) -> None:
    """The result lies as the queries do, which is how the model is about to copy it."""
    for attention in nodes.calls_of(graph, _ATTENTION):
        swap = (result := nodes.first_result(attention)) and nodes.only_user(result)
        copy = swap and swap.target is aten.permute.default and nodes.only_user(swap)
        if not (swap and copy and copy.target is aten.clone.default):
            continue
        given, call = nodes.arguments_of(attention), functools.partial(nodes.call_before, copy)
        size = nodes.value_of(given["query"]).size(-1)
        if not (isinstance(size, int) and size and nodes.value_of(copy).is_contiguous()):
            continue
        query, factor = _unscaled(given["query"], call)
        scale = factor * (size**-0.5 if given["scale"] is None else given["scale"])
        both = call(_ATTENTION, query, *attention.args[1:], **attention.kwargs | {"scale": scale})
        mixed = call(aten.permute.default, call(operator.getitem, both, 0), swap.args[1])
        if not nodes.value_of(mixed).is_contiguous():
            mixed = call(aten.clone.default, mixed, memory_format=torch.contiguous_format)
        nodes.replace(copy, mixed)


def before_repeating(repeated: Any) -> Any:
    """The x of `x[:, :, None].expand(...).reshape(...)`, or None."""
    if repeated.target not in nodes.RESHAPES:
        return None
    expanded = repeated.args[0]
    if expanded.target is aten.clone.default:  # which a single head does without
        expanded = expanded.args[0]
    if expanded.target is not aten.expand.default:
        return None
    if (spread := expanded.args[0]).target is not aten.unsqueeze.default:
        return None
    node = spread.args[0]
    if nodes.value_of(node).dim() != 4 or spread.args[1] != 2:
        return None
    (batch, heads, *rest), times = nodes.value_of(node).shape, nodes.value_of(expanded).size(2)
    is_repeated = nodes.has_shape(expanded, (batch, heads, times, *rest))
    return (
        node if is_repeated and nodes.has_shape(repeated, (batch, heads * times, *rest)) else None
    )


def share_heads(graph: torch.fx.Graph) -> None:
    for call in (*nodes.calls_of(graph, _ATTENTION), *nodes.calls_of(graph, _RAGGED)):
        given: Any = call.args[1:3]
        key, value = map(before_repeating, given)
        if not (key and value and nodes.is_like(key, value)):
            key, value = (
                node.args[0] if node.target is aten.clone.default else node for node in given
            )
        call.args = (call.args[0], key, value, *call.args[3:])


def _recipe_of(node: Any) -> Any:
    """Equal for masks that torch has made from one of booleans."""
    target = getattr(node, "target", None)
    if target not in (aten.where.self, aten.full.default, aten.scalar_tensor.default):
        return node
    return target, *map(_recipe_of, node.args), *node.kwargs.items()


def _before_views(node: Any) -> Any:
    while getattr(node, "target", None) in _VIEWS:
        node = node.args[0]
    return node


def _counts_up(node: Any) -> bool:
    """Whether it is `arange(n)`."""
    op = getattr(node := _before_views(node), "target", None)
    if op is aten.add.Tensor:
        return node.args[1] == 0 and _counts_up(node.args[0])
    is_iota = op is torch.ops.prims.iota.default and node.kwargs["dtype"] == torch.int64
    return is_iota and (node.kwargs["start"], node.kwargs["step"]) == (0, 1)


def _hides_nothing(mask: Any) -> bool:
    """While it is traced, transformers writes `arange(n) >= 0` where it would give no mask."""
    if mask.target is not aten.where.self:
        return False
    shown, added, _ = map(_before_views, mask.args)
    is_zero = added.target in (aten.full.default, aten.scalar_tensor.default) and not added.args[-1]
    is_bound = shown.target is aten.ge.Scalar and shown.args[1] == 0
    return is_zero and is_bound and _counts_up(shown.args[0])


def share_masks(graph: torch.fx.Graph) -> None:
    firsts: dict[Any, Any] = {}
    for call in nodes.calls_of(graph, _ATTENTION):
        if mask := call.kwargs.get("attn_mask"):
            first = firsts.setdefault(_recipe_of(mask), mask)
            call.update_kwarg("attn_mask", None if _hides_nothing(mask) else first)
