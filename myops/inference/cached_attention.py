"""Has attention read a paged cache in place. Any other reader of the cache gets a copy."""

import functools
import sys
from typing import Any

import torch

from myops._library import control
from myops.compile import attention, nodes, scores

aten = torch.ops.aten


def _read_behind(node: Any, are_values: bool) -> Any:
    node = attention.before_repeating(node) or node
    while node.target in (aten.clone.default, aten.alias.default):
        node = node.args[0]
    return (
        node if node.target is control.read_cache.default and node.args[2] == are_values else None
    )


def fuse(graph: torch.fx.Graph) -> None:
    if not nodes.calls_of(graph, control.read_cache.default):
        return
    for whole in nodes.calls_of(graph, aten.slice.Tensor):  # as `keys[:, :, None]` leaves them
        if whole.args[2:] == (0, sys.maxsize):
            nodes.replace(whole, whole.all_input_nodes[0])
    for plain in nodes.calls_of(graph, scores.ATTENTION):
        given, result = nodes.arguments_of(plain), nodes.first_result(plain)
        keys, values = _read_behind(given["key"], False), _read_behind(given["value"], True)
        if not (result and keys and values and keys.args[:2] == values.args[:2]):
            continue
        mask = given["attn_mask"]
        if given["is_causal"] or given["dropout_p"] or (mask and nodes.value_of(mask).dim() != 4):
            continue
        call = functools.partial(nodes.call_before, result)
        operands = given["query"], *keys.args[:2], mask, given["scale"]
        mixed = call(control.cached_attention.default, *operands)
        if nodes.value_of(result).is_contiguous():  # as the views after it may need
            mixed = call(aten.clone.default, mixed, memory_format=torch.contiguous_format)
        nodes.replace(result, mixed)
