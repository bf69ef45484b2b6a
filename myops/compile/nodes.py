"""Reading and rewriting the nodes of Inductor's graphs."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._inductor.virtualized import V
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

aten = torch.ops.aten

RESHAPES = (aten.reshape.default, aten.view.default, aten._unsafe_view.default)
_REINTERPRETING = (aten.view.dtype, aten.view_as_complex.default)


def name_of(node: Any) -> str | None:
    """The same for ATen's operator and for ours."""
    target = getattr(node, "target", None)
    return target._opname if isinstance(target, OpOverload) else None


def value_of(node: Any) -> Any:
    return node.meta.get("val") if isinstance(node, Node) else node


def calls_of(graph: torch.fx.Graph, op: OpOverload) -> list[Node]:
    return list(graph.find_nodes(op="call_function", target=op))


def arguments_of(node: Node) -> dict[str, Any]:
    """By name, in the schema's order, with the defaults."""
    assert isinstance(node.target, OpOverload)
    return {
        own.name: node.args[i]
        if i < len(node.args)
        else node.kwargs.get(own.name, own.default_value)
        for i, own in enumerate(node.target._schema.arguments)
    }


def only_user(node: Node) -> Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def has_shape(node: Any, shape: Any) -> bool:
    """Without adding a guard."""
    value = value_of(node)
    return isinstance(value, Tensor) and statically_known_true(
        sym_eq(tuple(value.shape), tuple(shape))
    )


def is_like(node: Any, other: Node) -> bool:
    value, wanted = value_of(node), value_of(other)
    return has_shape(node, wanted.shape) and (value.dtype, value.device) == (
        wanted.dtype,
        wanted.device,
    )


def other_operand(node: Node | None, op: OpOverload, known: Node) -> Any:
    """If `node` is `op` of `known` and something else, in either order."""
    if node is None or node.target is not op or node.kwargs or len(node.args) != 2:
        return None
    first, second = node.args
    return None if first is second else second if first is known else first


def shows_its_strides(node: Node, counts_outputs: bool = False) -> bool:
    """Whether it, or a view of it, meets an operator whose result depends on where values lie."""

    def shows(user: Node) -> bool:
        if user.op == "output":
            return counts_outputs
        if "as_strided" in (name_of(user) or "") or user.target in _REINTERPRETING:
            return True
        is_view = getattr(user.target, "is_view", user.target is operator.getitem)
        return is_view and shows_its_strides(user, counts_outputs)

    return any(map(shows, node.users))


def call_before(place: Node, op: Callable[..., Any], *arguments: Any) -> Node:
    with place.graph.inserting_before(place):
        node = place.graph.call_function(op, arguments)
    with V.fake_mode:
        node.meta["val"] = op(*torch.fx.map_arg(arguments, value_of))
    return node


def replace(node: Node, by: Node) -> None:
    """Also erases what has served `node` alone."""
    node.replace_all_uses_with(by)
    pending = [node]
    while pending:
        own = pending.pop()
        if not (own.users or own._erased or own.is_impure()):
            pending += own.all_input_nodes
            own.graph.erase_node(own)


def replace_in_lowering(node: Node, lower: Callable[..., Any], *arguments: Any) -> None:
    """For a result with other strides. The graph keeps the old ones, and Inductor restores their
    order in what it returns. `node` must not show them otherwise."""
    value = node.meta["val"]
    target: Any = functools.wraps(lower)(lambda *given: lower(*given))
    target._inductor_lowering_function = True
    target._inductor_lowering_output_metadata_fn = lambda *_: value  # from torch 2.14
    with node.graph.inserting_before(node):
        own = node.graph.call_function(target, arguments)
    own.meta["val"] = value
    replace(node, own)
