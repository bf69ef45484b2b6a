"""Reading and rewriting the nodes of Inductor's graphs."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._inductor.pattern_matcher import fwd_only
from torch._inductor.virtualized import V
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

aten = torch.ops.aten

RESHAPES = (aten.reshape.default, aten.view.default, aten._unsafe_view.default)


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
        argument.name: node.args[i]
        if i < len(node.args)
        else node.kwargs.get(argument.name, argument.default_value)
        for i, argument in enumerate(node.target._schema.arguments)
    }


def only_user(node: Node) -> Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def first_result(call: Node) -> Node | None:
    """Of an operator with several, if no other is used."""
    result = only_user(call)
    return result if result and result.target is operator.getitem and result.args[1] == 0 else None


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


def call_before(place: Node, op: Callable[..., Any], *arguments: Any, **options: Any) -> Node:
    with place.graph.inserting_before(place):
        node = place.graph.call_function(op, arguments, options)
    with V.fake_mode:
        values, keywords = torch.fx.map_arg((arguments, options), value_of)
        node.meta["val"] = op(*values, **keywords)
    return node


def replace(node: Node, by: Node) -> None:
    """Also erases what has served `node` alone."""
    node.replace_all_uses_with(by)
    pending = [node]
    while pending:
        candidate = pending.pop()
        if not (candidate.users or candidate._erased or candidate.is_impure()):
            pending += candidate.all_input_nodes
            candidate.graph.erase_node(candidate)


def is_outermost(graph: torch.fx.Graph) -> bool:
    """And no subgraph, such as a branch of `cond`. Only this one knows where its values go, or
    before the derivatives are split off, where they come from."""
    inputs = graph.find_nodes(op="placeholder")
    is_joint = bool(inputs) and all("desc" in node.meta for node in inputs)
    return is_joint or "user_visible_output_idxs" in graph.output_node().meta


def decompose(
    node: Node, trace: Callable[..., Any] = fwd_only
) -> tuple[Node, list[tuple[Node, int]]]:
    """By default as Inductor would have. Gives the result, and a place where each tensor is an
    argument."""
    op: Any = node.target
    tensors = node.all_input_nodes

    def call(*given: Any) -> Any:
        values = dict(zip(tensors, given, strict=True))
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
        return op(*args, **kwargs)

    with V.fake_mode:
        traced = trace(call, list(map(value_of, tensors)))
    inputs = traced.graph.find_nodes(op="placeholder")
    copies = dict(zip(inputs, tensors, strict=True))
    with node.graph.inserting_before(node):
        result: Any = node.graph.graph_copy(traced.graph, copies)
    node.replace_all_uses_with(result)
    node.graph.erase_node(node)
    places = [(next(iter(input.users)), input) for input in inputs if input.users]
    return result, [(copies[user], user.args.index(input)) for user, input in places]
