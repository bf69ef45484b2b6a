"""Which positions of each tensor the results depend on.

From the outputs backwards, each tensor gets the axes along which its hidden positions may hold
anything. An unknown operator needs all of its operands, and so all that they are computed from.
"""

import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import sympy
import torch
from torch._ops import OpOverload
from torch.fx import Node

from myops.compile import nodes
from myops.compile.scores import CONVERSIONS
from myops.inference.padding import axes
from myops.inference.padding.axes import ATTENTION, Axis, Place, shape_of

aten = torch.ops.aten

_SOFTMAXES = (aten._safe_softmax.default, aten._softmax.default)
_FILLS = (aten.masked_fill.Scalar, aten.masked_fill.Tensor)
_KEEP_ZEROS = (*axes.RESHAPES, aten._to_copy.default, aten.clone.default, aten.expand.default)


# A key whose score lies this far below another's has no weight, whatever the other terms add. Some
# models hide keys with only -10,000.
MARGIN = 4096


class Zeros(NamedTuple):
    """`subject`, broadcast to the node's size, is zero at the skipped positions, or never is."""

    subject: Node
    axis: Axis
    is_zero: bool


class Outweighed(NamedTuple):
    """This term of the scores leaves the skipped keys no weight, for each query that counts. If it
    is of booleans, it marks the scores that are filled with a very low number."""

    subject: Node
    keys: Axis
    queries: Axis | None


class Weightless(NamedTuple):
    """The same, of the weights that softmax has given."""

    subject: Node
    keys: Axis
    queries: Axis | None


class Unread(NamedTuple):
    """These indices of sequences and positions name no skipped position."""

    sequences: Node
    positions: Node


class Assumption(NamedTuple):
    """While the check holds, a node does not depend on its operand's skipped positions."""

    operand: Node
    axis: Axis
    check: Zeros | Outweighed | Weightless | Unread | None


def reads_values(node: Node) -> bool:
    name = nodes.name_of(node) or ""
    is_of_sizes = name.startswith(("sym_", "new_")) or name.endswith("_like")
    is_atens = getattr(node.target, "namespace", "") == "aten"
    return not (is_atens and is_of_sizes)


class Demand:
    def __init__(self, graph: torch.fx.Graph, mask: Node) -> None:
        self.mask, self.extents = mask, shape_of(mask)
        self.always: set[int] = set()  # positions that are read, hidden or not
        self.assumptions: dict[Node, list[Assumption]] = {}
        self.packed: dict[Node, Axis] = {}  # the nodes that run on the tokens alone
        self._free: dict[Node, set[Axis]] = {}
        self._after_products: set[Node] = set()
        self._after_the_mask = {mask}
        self._beyond_the_mask: set[Node] = set()  # those with values of another input
        self._follow_forwards(graph)
        for node in reversed(graph.nodes):
            self._pass_backwards(node)
        for node in graph.nodes:
            if axis := self._axis_to_pack(node):
                self.packed[node] = axis

    def _follow_forwards(self, graph: torch.fx.Graph) -> None:
        for node in filter(reads_values, graph.nodes):
            if node.target in axes.PRODUCTS or self._after_products & {*node.all_input_nodes}:
                self._after_products.add(node)
            if self._after_the_mask & {*node.all_input_nodes}:
                self._after_the_mask.add(node)
            is_other_input = node.op == "placeholder" and node is not self.mask
            if is_other_input or self._beyond_the_mask & {*node.all_input_nodes}:
                self._beyond_the_mask.add(node)

    def operands_axis(self, node: Node, axis: Axis, operand: Node) -> Axis | None:
        if node.target in axes.RESHAPES:
            places = [
                axes.after_reshaping(place, extent, shape_of(node), shape_of(operand))
                for place, extent in zip(axis, self.extents, strict=True)
            ]
        else:
            dims = axes.dim_maps(node).get(operand, {})
            places = [Place(dims[p.dim], p.inner) if p.dim in dims else None for p in axis]
        is_known = all(p and p.inner.free_symbols <= {*self.extents} for p in places)
        return Axis(*places) if is_known else None  # type: ignore[arg-type]

    def _pass_backwards(self, node: Node) -> None:
        if not reads_values(node):
            return
        free = self._free.get(node, set())
        offered = {
            operand: {found for axis in free if (found := self.operands_axis(node, axis, operand))}
            for operand in node.all_input_nodes
        }
        for assumption in self._possible_assumptions(node, free):
            operand, axis, _ = assumption
            if operand in self._after_products and axis not in offered[operand]:
                offered[operand].add(axis)
                self.assumptions.setdefault(node, []).append(assumption)
                if node.target is aten.select.int:
                    self.always.add(node.args[2])  # type: ignore[arg-type]
        for operand, allowed in offered.items():
            self._free[operand] = self._free.get(operand, allowed) & allowed

    def _axes_of(self, node: Node) -> list[Axis]:
        """With the positions in a dimension of their own, and the sequences first in another."""
        shape, (sequences, length) = shape_of(node), self.extents
        inners = [size / sequences for size in shape]
        batch = next((Place(d, inner) for d, inner in enumerate(inners) if inner.is_Integer), None)
        dims = [dim for dim, size in enumerate(shape) if size == length]
        return [Axis(batch, Place(dim, sympy.Integer(1))) for dim in dims] if batch else []

    def _axis_along(self, node: Node, dim: int) -> Axis | None:
        found = (
            axis for axis in self._axes_of(node) if axis.position.dim == dim % len(shape_of(node))
        )
        return next(found, None)

    def _possible_assumptions(self, node: Node, free: set[Axis]) -> Iterator[Assumption]:
        op, args = node.target, list[Any](node.args)
        if op is ATTENTION:
            yield from self._of_attention(node, free)
        elif op in _SOFTMAXES and (keys := self._axis_along(node, args[1])):
            queries = next((axis for axis in free if axis.position.dim != keys.position.dim), None)
            if check := self._hiding_term(args[0], keys, queries):
                yield Assumption(args[0], keys, check)
        elif op is aten.bmm.default and args[0] is not args[1]:
            yield from self._of_weighted_sum(node, free)
        elif op is aten.select.int and isinstance(args[2], int):
            if axis := self._axis_along(args[0], args[1]):
                yield Assumption(args[0], axis, None)
        elif op is aten.index.Tensor and len(args[1]) == 2:
            are_numbers = all(
                i and nodes.value_of(i).dtype in (torch.int32, torch.int64) for i in args[1]
            )
            if are_numbers and (axis := self._axis_along(args[0], 1)) and axis.sequence == (0, 1):
                yield Assumption(args[0], axis, Unread(*args[1]))
        elif op is aten.mul.Tensor and all(isinstance(arg, Node) for arg in args):
            yield from self._of_masking(node, args[0], args[1], is_zero=True)
            yield from self._of_masking(node, args[1], args[0], is_zero=True)
        elif op in _FILLS:
            yield from self._of_masking(node, args[0], args[1], is_zero=False)
        elif op is aten.where.self and not self._after_products.issuperset(args[1:]):
            yield from self._of_masking(node, args[1], args[0], is_zero=True)
            yield from self._of_masking(node, args[2], args[0], is_zero=False)

    def _hiding_term(self, scores: Node, keys: Axis, queries: Axis | None) -> Outweighed | None:
        """No product may come before it, or the check would read what it lets be skipped."""
        if scores not in self._after_products:
            return Outweighed(scores, keys, queries)
        args, terms = list[Any](scores.args), list[Node]()
        if scores.target is aten.masked_fill.Scalar and args[1] not in self._after_products:
            terms = [args[1]] * (isinstance(args[2], int | float) and args[2] <= -2 * MARGIN)
        elif scores.target is aten.add.Tensor and not scores.kwargs:
            terms = (
                [
                    term
                    for term in scores.all_input_nodes
                    if nodes.value_of(term).is_floating_point()
                ]
                if all(map(shape_of, scores.all_input_nodes))
                else []
            )
            terms.sort(
                key=lambda term: (term in self._beyond_the_mask, term in self._after_products)
            )
        elif scores.target is aten.clone.default or scores.target in CONVERSIONS:
            terms = [args[0]] * nodes.value_of(args[0]).is_floating_point()
        for term in terms:
            is_alike = len(shape_of(term)) == len(shape_of(scores)) and keys.sequence == (0, 1)
            is_masking = (
                term in self._after_the_mask and self.operands_axis(scores, keys, term) == keys
            )
            if is_alike and is_masking and (found := self._hiding_term(term, keys, queries)):
                return found
        return None

    def _of_masking(
        self, node: Node, operand: Node, by: Node, is_zero: bool
    ) -> Iterator[Assumption]:
        if by not in self._beyond_the_mask and shape_of(operand) == shape_of(node):
            for axis in self._axes_of(node):
                if self.operands_axis(node, axis, by):
                    yield Assumption(operand, axis, Zeros(by, axis, is_zero))

    def _of_attention(self, node: Node, free: set[Axis]) -> Iterator[Assumption]:
        given = nodes.arguments_of(node)
        mask, keys = given["attn_mask"], self._axis_along(given["key"], 2)
        if not (mask and keys and keys.sequence == (0, 1)) or given["is_causal"]:
            return
        in_mask = self._axis_along(mask, 3) if len(shape_of(mask)) == 4 else None
        # One that is the query too is needed wherever that is.
        is_apart = keys in free or given["query"] not in (given["key"], given["value"])
        if in_mask and in_mask.sequence == (0, 1) and is_apart:
            check = self._hiding_term(mask, in_mask, keys if keys in free else None)
            if not check:
                return
            yield from (Assumption(given[name], keys, check) for name in ("key", "value"))
            yield Assumption(mask, in_mask, check)

    def _of_weighted_sum(self, node: Node, free: set[Axis]) -> Iterator[Assumption]:
        weights, values = source, _ = list[Any](node.args)
        while source.target in _KEEP_ZEROS:
            source = source.args[0]
        keys, rows = self._axis_along(weights, 2), self._axis_along(values, 1)
        if source.target in _SOFTMAXES and keys and rows:
            queries = next((axis for axis in free if axis.position.dim == 1), None)
            yield Assumption(values, rows, Weightless(weights, keys, queries))

    def _has_one_axis(self, node: Node) -> bool:
        return (sympy.Mul(*shape_of(node)) / sympy.Mul(*self.extents)).is_Integer

    def _axis_to_pack(self, node: Node) -> Axis | None:
        if node.target is operator.getitem:
            return self.packed.get(node.args[0])  # type: ignore[arg-type]
        free = self._free.get(node)
        if not (free and isinstance(node.target, OpOverload) and self._has_one_axis(node)):
            return None
        axis = next(iter(free))
        is_costly = node.target in (*axes.PRODUCTS, aten.native_layer_norm.default)
        if not (is_costly or self.packed.keys() & {*node.all_input_nodes}):
            return None
        if node.target is ATTENTION:
            checks: list[Any] = [check for _, _, check in self.assumptions.get(node, ())]
            return axis if checks and checks[0].queries == axis else None
        if node.target in (*axes.RESHAPES, aten.expand.default):
            return axis if self.operands_axis(node, axis, node.args[0]) else None  # type: ignore[arg-type]
        dims = {place.dim for place in axis}
        maps = axes.dim_maps(node)
        for operand in node.all_input_nodes if maps else ():
            if not isinstance(nodes.value_of(operand), torch.Tensor):
                if not (axes.is_pointwise(node) or node.target is aten.slice.Tensor):
                    return None
            elif self.operands_axis(node, axis, operand):
                if not self._has_one_axis(operand):
                    return None
            elif dims & maps.get(operand, {}).keys() and not axes.is_pointwise(node):
                return None
        return axis if any(self.operands_axis(node, axis, operand) for operand in maps) else None
