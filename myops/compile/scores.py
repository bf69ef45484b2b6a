"""Attention that a model writes out, in a graph without gradients. The steps on the scores become
one scale and one mask, so that relative positions fit too."""

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch._prims_common import get_computation_dtype
from torch.fx import Node

from myops._library import ops
from myops.compile import nodes

aten = torch.ops.aten

ATTENTION = aten._scaled_dot_product_flash_attention_for_cpu.default
_SOFTMAXES = (aten._softmax.default, ops._softmax.default)
CONVERSIONS = (aten._to_copy.default, torch.ops.prims.convert_element_type.default)
_SWAPS = (aten.permute.default, aten.transpose.int)
_CONTIGUOUS = {"memory_format": torch.contiguous_format}
_ABSORBS_A_SCORE = -1e30


def _only_reshapes(node: Node) -> bool:
    if node.target is aten.expand.default:
        return nodes.has_shape(node, nodes.value_of(node.args[0]).shape)
    return node.target in (*nodes.RESHAPES, aten.clone.default)


def _steps_from_product(node: Any, shape: Any) -> list[Node] | None:
    """The product of queries and keys, and each node from there to `node`."""
    if not (isinstance(node, Node) and len(node.users) == 1):
        return None
    if node.target is aten.bmm.default:
        return [node] if nodes.has_shape(node, (shape[0] * shape[1], *shape[2:])) else None
    sources: list[Any] = []
    if _only_reshapes(node):
        sources = [node.args[0]]
    elif not nodes.has_shape(node, shape) or (node.kwargs and node.target not in CONVERSIONS):
        return None
    elif node.target is aten.add.Tensor and all(isinstance(arg, Node) for arg in node.args):
        sources = [arg for arg in node.args if nodes.has_shape(arg, shape)] * (
            len(node.all_input_nodes) == 2
        )
    elif node.target in (aten.div.Tensor, aten.mul.Tensor):
        factor = node.args[1]
        sources = [node.args[0]] * (isinstance(factor, int | float) and 0 < factor < math.inf)
    elif node.target in CONVERSIONS or (node.target is aten.masked_fill.Scalar and _hides(node)):
        sources = [node.args[0]] * nodes.has_shape(node.args[0], shape)
    found = (_steps_from_product(source, shape) for source in sources)
    return next(([*steps, node] for steps in found if steps), None)


def _hides(fill: Node) -> bool:
    return isinstance(value := fill.args[2], float) and value <= _ABSORBS_A_SCORE


def _steps_to_product(softmax: Node) -> list[Node] | None:
    steps = [softmax]
    while user := nodes.only_user(steps[-1]):
        steps.append(user)
        if user.target is aten.bmm.default:
            return steps if user.args[0] is steps[-2] is not user.args[1] else None
        if not (_only_reshapes(user) or user.target in CONVERSIONS):
            break
    return None


def _before_copying(node: Any, shape: Any) -> Node | None:
    """An operand as it was before matmul made it contiguous, and joined its batch and heads."""
    found = None
    while _only_reshapes(node):
        node = node.args[0]
        found = node if nodes.has_shape(node, shape) else found
    return found


def _scale_and_mask(steps: list[Node], call: Callable[..., Node]) -> tuple[float, Node | None]:
    scale, mask = 1.0, None
    wide = get_computation_dtype(nodes.value_of(steps[0]).dtype)
    for before, step in itertools.pairwise(steps):
        if step.target in (aten.div.Tensor, aten.mul.Tensor):
            factor: Any = step.args[1]
            scale = scale / factor if step.target is aten.div.Tensor else scale * factor
            mask = mask and call(step.target, mask, factor)
        elif step.target is aten.add.Tensor:
            term = nodes.other_operand(step, aten.add.Tensor, before)
            if nodes.value_of(term).dtype != wide:
                term = call(CONVERSIONS[1], term, wide)
            mask = call(aten.add.Tensor, mask, term) if mask else term
        elif step.target is aten.masked_fill.Scalar:
            hidden = step.args[1]
            mask = mask or call(aten.mul.Tensor, call(CONVERSIONS[1], hidden, wide), 0)
            mask = call(aten.masked_fill.Scalar, mask, hidden, step.args[2])
    while mask and nodes.value_of(mask).dim() < 4:
        mask = call(aten.unsqueeze.default, mask, 0)
    return scale, mask


def _fuse(softmax: Node) -> None:
    shape = nodes.value_of(softmax).shape
    if len(shape) != 4 or softmax.args[1] not in (-1, 3) or not nodes.value_of(softmax).is_cpu:
        return
    before, after = _steps_from_product(softmax.args[0], shape), _steps_to_product(softmax)
    result = after and nodes.only_user(after[-1])
    if not (before and after and result and result.target in nodes.RESHAPES):
        return
    dtype, size = nodes.value_of(before[0]).dtype, nodes.value_of(before[0].args[0]).size(2)
    dtypes = {nodes.value_of(step).dtype for step in (*before, *after)}
    batch, heads, queries, keys = shape
    if not dtypes <= {dtype, get_computation_dtype(dtype)} or nodes.value_of(result).dtype != dtype:
        return
    is_empty = any(isinstance(length, int) and length == 0 for length in (*shape, size))
    if is_empty or not nodes.has_shape(result, (batch, heads, queries, size)):
        return
    query = _before_copying(before[0].args[0], (batch, heads, queries, size))
    turned = _before_copying(before[0].args[1], (batch, heads, size, keys))
    value = _before_copying(after[-1].args[1], (batch, heads, keys, size))
    if not (query and turned and value):
        return
    call = functools.partial(nodes.call_before, result)
    scale, mask = _scale_and_mask(before, call)
    key = call(aten.permute.default, turned, [0, 1, 3, 2])
    both = call(ATTENTION, query, key, value, attn_mask=mask, scale=scale)
    mixed = call(operator.getitem, both, 0)
    # It lies by position, as the model is usually about to make it.
    swap: Any = nodes.only_user(result)
    copy = swap and swap.target in _SWAPS and nodes.only_user(swap)
    if copy and copy.target is aten.clone.default and copy.kwargs == _CONTIGUOUS:
        mixed, result = call(swap.target, mixed, *swap.args[1:]), copy
    nodes.replace(result, call(aten.clone.default, mixed, **_CONTIGUOUS))


def fuse_into_attention(graph: torch.fx.Graph) -> None:
    for op in _SOFTMAXES:
        for softmax in nodes.calls_of(graph, op):
            _fuse(softmax)
