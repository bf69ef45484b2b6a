"""Attention that a model writes out as products and a softmax.

Inductor's patterns for it look for a decomposed softmax, and we keep softmax whole. So it is
decomposed just for them, and put together again wherever none has matched.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import config
from torch._inductor.fx_passes import joint_graph
from torch._inductor.pattern_matcher import stable_topological_sort
from torch.fx import Node

from myops._library import control, ops
from myops.compile import nodes, scores

aten = torch.ops.aten


_SOFTMAX, _BACKWARD = aten._softmax.default, aten._softmax_backward_data.default

# What the patterns pass through on their way to a query, a key or a value.
_PASSED = (
    *nodes.RESHAPES,
    aten.clone.default,
    aten.div.Tensor,
    aten.expand.default,
    aten.mul.Tensor,
    aten.permute.default,
    torch.ops.prims.convert_element_type.default,
)


def _orders_before(node: Any) -> list[list[int]]:
    """The permutations that lead to an operand, from the last to the first."""
    orders = []
    while getattr(node, "target", None) in _PASSED:
        if node.target is aten.permute.default:
            orders.append([dim % len(node.args[1]) for dim in node.args[1]])
        node = node.args[0]
    return orders


def _product_along(node: Any, step: Callable[[Node], Any]) -> tuple[Any, list[Node]]:
    """The first product that these steps reach, and the nodes before it."""
    passed: list[Node] = []
    while isinstance(node, Node) and node.target is not aten.bmm.default and len(passed) < 16:
        passed.append(node)
        node = step(node)
    return node if getattr(node, "target", None) is aten.bmm.default else None, passed


def _towards_scores(node: Node) -> Any:
    """Any other operand is a mask or a scale."""
    found = (source for source in node.all_input_nodes if _comes_from_a_product(source, 8))
    return next(found, None)


def _comes_from_a_product(node: Node, steps: int) -> bool:
    if node.target is aten.bmm.default:
        return True
    return steps > 0 and any(
        _comes_from_a_product(source, steps - 1) for source in node.all_input_nodes
    )


def _is_attention(softmax: Node, has_gradients: bool) -> bool:
    """The patterns ignore the dimensions that a call names, and would match others too."""
    source, dim = softmax.args[:2]
    dims = nodes.value_of(softmax).dim()
    product, before = _product_along(source, _towards_scores)
    mixed, _ = _product_along(softmax, lambda node: next(iter(node.users), None))
    if not (product and mixed and dim in (-1, dims - 1)):
        return False
    # They also ignore a value that is filled in and, before torch 2.13, the scale beside a mask or
    # in float16. With gradients, a row with only the lowest numbers would lose its weights.
    is_recent = torch.__version__ >= "2.13"
    allowed = (*_PASSED, aten.add.Tensor) if is_recent and not has_gradients else _PASSED
    if not all(node.target in allowed for node in before):
        return False
    if not is_recent and nodes.value_of(mixed).dtype == torch.float16:
        return False
    query, key, value = map(_orders_before, (*product.args, mixed.args[1]))
    if not key or key[0] != [*range(len(key[0]) - 2), len(key[0]) - 1, len(key[0]) - 2]:
        return False
    return all(order == [0, 2, 1, 3] for order in (*query, *key[1:], *value))


def fuse_attention(graph: torch.fx.Graph) -> None:
    # Whether a pattern matches depends on the sizes, and so would the bits.
    if control.is_batch_invariant() or not config.pattern_matcher:
        return
    backward = nodes.calls_of(graph, _BACKWARD)
    if not backward:
        scores.fuse_into_attention(graph)
    forward = *nodes.calls_of(graph, _SOFTMAX), *nodes.calls_of(graph, ops._softmax.default)
    chosen = [node for node in forward if _is_attention(node, bool(backward))]
    if not chosen:
        return
    for node in chosen:
        node.target = _SOFTMAX  # ours has no parts
    calls = [(node.target, node.args, *nodes.decompose(node)) for node in (*chosen, *backward)]
    joint_graph.patterns.apply(graph)
    stable_topological_sort(graph)
    for op, arguments, result, readers in calls:
        if not any(node._erased for node in (result, *(reader for reader, _ in readers))):
            tensors = [reader.args[place] for reader, place in readers]
            others = arguments[len(tensors) :]
            nodes.replace(result, nodes.call_before(result, op, *tensors, *others))  # type: ignore[arg-type]
