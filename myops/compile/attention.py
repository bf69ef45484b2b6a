"""Spares our attention the copies that models make for it: of keys and values, to be contiguous or
for each head of a group, and of the mask for each layer."""

from typing import Any

import torch

from myops._library import control, ops
from myops.compile import nodes

aten = torch.ops.aten
_ATTENTION = ops._scaled_dot_product_flash_attention_for_cpu.default
_RAGGED = control.ragged_attention.default


def _before_repeating(repeated: Any) -> Any:
    """The x of `x[:, :, None].expand(...).reshape(...)`, or None."""
    node = repeated
    for allowed in (
        nodes.RESHAPES,
        [aten.clone.default],
        [aten.expand.default],
        [aten.unsqueeze.default],
    ):
        if node.target not in allowed:
            return None
        spread, node = node, node.args[0]
        if spread.target is aten.expand.default:
            expanded = spread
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
        key, value = map(_before_repeating, given)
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


def share_masks(graph: torch.fx.Graph) -> None:
    firsts: dict[Any, Any] = {}
    for call in nodes.calls_of(graph, _ATTENTION):
        if mask := call.kwargs.get("attn_mask"):
            call.update_kwarg("attn_mask", firsts.setdefault(_recipe_of(mask), mask))
