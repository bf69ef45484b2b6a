"""Computes once what an exported graph makes from its weights alone, such as resized positions or a
parametrized weight. Matrices that belong to no layer, such as `in_proj_weight`, get packed here."""

import hashlib
import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx import Node
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves

from myops._library import ops
from myops.inference.batch_norms import rewrite_batch_norms
from myops.packing import calls
from myops.packing.layout import reason_not_to_pack
from myops.packing.weight import PackedWeight

aten = torch.ops.aten

_MOST_BYTES = 32 << 20  # of a result, which is held beside the weights that it is made from


def _tensors(nodes: Any) -> list[Tensor]:
    values = [node.meta.get("val") for node in tree_leaves(nodes) if isinstance(node, Node)]
    return [value for value in tree_leaves(values) if isinstance(value, Tensor)]


def _memory(nodes: Any) -> set[StorageWeakRef]:
    plain = [t.panels if isinstance(t, PackedWeight) else t for t in _tensors(nodes)]
    return {StorageWeakRef(t.untyped_storage()) for t in plain if t.layout is torch.strided}


def _is_understood(op: Any) -> bool:
    if op is operator.getitem:
        return True
    return isinstance(op, OpOverload) and (
        op.namespace == "export" or not calls.may_write_unannounced(op)
    )


def _may_write(node: Node) -> Any:
    if node.op != "call_function" or node.target is operator.getitem:
        return ()
    op: Any = node.target
    # These norms write to their running statistics, though their schemas do not say so.
    if not _is_understood(op) or "batch_norm" in op._opname or "instance_norm" in op._opname:
        return node.all_input_nodes
    return list(calls.written(op, node.args, node.kwargs))


def _is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.all_input_nodes[0])
    return not _memory(node).isdisjoint(_memory(node.all_input_nodes))


def _is_random(node: Node) -> bool:
    if node.target is aten.dropout.default:
        return bool(node.args[2])
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def _is_small(value: Tensor) -> bool:
    is_known = all(isinstance(size, int) for size in value.shape)
    return is_known and value.layout is torch.strided and value.nbytes <= _MOST_BYTES


class _Folder:
    def __init__(self, graph: torch.fx.Graph, weights: dict[Node, tuple[str, Tensor]]) -> None:
        self.graph = graph
        self.written = _memory(list(map(_may_write, graph.nodes)))
        # How each constant is made, in terms that another graph of the model shares.
        self.recipes = {
            node: name
            for node, (name, value) in weights.items()
            if self.written.isdisjoint(_memory(node)) and not _is_shared(value)
        }
        self.from_weights = set(self.recipes)
        self.made: dict[Node, None] = {}  # of those, in order, the ones that are no views

    def _note(self, node: Node, is_view: bool) -> None:
        arguments = torch.fx.map_arg((node.args, node.kwargs), self.recipes.__getitem__)
        self.recipes[node] = hashlib.sha256(repr((node.target, arguments)).encode()).hexdigest()
        if not self.from_weights.isdisjoint(node.all_input_nodes):
            self.from_weights.add(node)
            if not is_view:
                self.made[node] = None

    def _is_constant(self, node: Node) -> bool:
        sources, results = node.all_input_nodes, _tensors(node)
        if not (results and _is_understood(node.target)) or self.written & _memory(node):
            return False
        if not all(source in self.recipes for source in sources):
            return False
        return not _is_random(node) and (_is_view(node) or all(map(_is_small, results)))

    def _pack(self, product: Node) -> None:
        input, matrix, *bias = product.args
        if product.kwargs or matrix not in self.from_weights:
            return
        (value,), (rows,) = _tensors(matrix), _tensors(input)
        if PackedWeight in (type(value), type(rows)) or value.ndim != 2 or not _is_small(value):
            return
        if reason_not_to_pack(value):
            return
        is_turned = product.target is aten.matmul.default
        with self.graph.inserting_before(product):
            for op in (*[aten.t.default] * is_turned, ops.pack_weight.default):
                matrix = self.graph.call_function(op, (matrix,))
                self._note(matrix, is_view=op is aten.t.default)
        product.target = ops.packed_linear.default
        product.args = input, matrix, *(bias or [None]), value.size(int(is_turned))

    def find(self) -> None:
        for node in list(self.graph.nodes):
            if self._is_constant(node):
                self._note(node, _is_view(node))
            elif node.target in (aten.linear.default, aten.matmul.default):
                self._pack(node)

    def is_read(self, node: Node) -> bool:
        """By what stays in the graph."""
        return any(
            user not in self.recipes or (user not in self.made and self.is_read(user))
            for user in node.users
        )

    def compute(self, wanted: set[Node], values: dict[Node, Any]) -> Iterator[tuple[Node, Tensor]]:
        """Each step's result is dropped after its last reader."""
        last_readers = dict[Node, Node]()
        for node in reversed(self.graph.nodes):
            for source in node.all_input_nodes if node in wanted or node in last_readers else ():
                last_readers.setdefault(source, node)
        for node in self.graph.nodes:
            if (node in wanted or node in last_readers) and node.op != "placeholder":
                args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
                values[node] = node.target(*args, **kwargs)  # type: ignore[operator]
                if node in wanted:
                    yield node, values[node].detach()
                for source in node.all_input_nodes:
                    if last_readers[source] is node:
                        del values[source]


def _is_shared(weight: Tensor) -> bool:
    """Another process may then write to it."""
    return isinstance(weight, PackedWeight) and weight.store.is_shared()


def fold_constants(
    graph: torch.fx.Graph, weights: dict[Node, tuple[str, Tensor]], known: dict[str, Tensor] | None
) -> dict[Node, Tensor]:
    """`weights` has a name for each value, and `known` what earlier graphs of the model have made.
    Returns the value of each of the graph's inputs that is a weight now."""
    held = {node: value for node, (_, value) in weights.items()}
    if known is None:
        return held
    rewrite_batch_norms(graph, weights)
    folder = _Folder(graph, weights)
    folder.find()
    wanted = list(filter(folder.is_read, folder.made))
    missing = {node for node in wanted if folder.recipes[node] not in known}
    for node, value in folder.compute(missing, held.copy()):
        known[folder.recipes[node]] = value
    with graph.inserting_before(next(iter(graph.nodes))):
        for node in wanted:
            held[input := graph.placeholder(f"folded_{node.name}")] = known[folder.recipes[node]]
            node.replace_all_uses_with(input)
    for node in reversed(graph.nodes):
        if not node.users and (node in folder.recipes or node in held):
            graph.erase_node(node)
    return held
