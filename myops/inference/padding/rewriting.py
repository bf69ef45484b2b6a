"""Traces a graph again, with the nodes that `Demand` has chosen running on the tokens alone."""

import functools
import math
import operator
from typing import Any

import torch
from torch import Tensor
from torch._dispatch.python import enable_python_dispatcher
from torch.fx import Node
from torch.fx.experimental.proxy_tensor import make_fx

from myops._library import control
from myops.compile import nodes
from myops.inference.padding import axes
from myops.inference.padding.axes import shape_of
from myops.inference.padding.demand import MARGIN, Demand, Outweighed, Unread, Weightless, Zeros
from myops.inference.padding.tokens import Tokens

aten = torch.ops.aten


class _Rewriter:
    def __init__(self, graph: torch.fx.GraphModule, demand: Demand, inputs: Any) -> None:
        self._graph, self._demand = graph, demand
        self._tokens = Tokens(demand.extents, inputs[-4:])
        self._padded = dict(zip(graph.graph.find_nodes(op="placeholder"), inputs, strict=False))
        self._packed: dict[Any, Any] = {}  # by node and axis
        self._verdicts: dict[Any, Tensor] = {}

    def run(self) -> list[Tensor]:
        for node in self._graph.graph.nodes:
            if node.op == "get_attr":
                self._padded[node] = operator.attrgetter(node.target)(self._graph)
            elif node in self._demand.packed:
                self._packed[node, self._demand.packed[node]] = self._run_packed(node)
            elif node.op == "call_function":
                self._padded[node] = self._run_padded(node)
        outputs: Any = torch.fx.map_arg(self._graph.graph.output_node().args[0], self.padded)
        verdicts = self._verdicts.values() or [torch.ones((), dtype=torch.bool)]
        return [*outputs, functools.reduce(operator.and_, verdicts)]

    def padded(self, node: Node) -> Any:
        if node not in self._padded:
            axis = self._demand.packed[node]
            self._padded[node] = self._tokens.pad(self._packed[node, axis], shape_of(node), axis)
        return self._padded[node]

    def packed(self, node: Node, axis: axes.Axis) -> Any:
        if (node, axis) not in self._packed:
            self._packed[node, axis] = self._tokens.pack(self.padded(node), shape_of(node), axis)
        return self._packed[node, axis]

    def _run_padded(self, node: Node) -> Any:
        values = {operand: self.padded(operand) for operand in node.all_input_nodes}
        for operand, axis, check in self._demand.assumptions.get(node, ()):
            self._check(node, check)
            # It may hold anything there, and zero times an infinity would be NaN.
            is_of_scores = isinstance(check, Outweighed) and axis == check.keys
            if is_of_scores or operand not in self._demand.packed:
                skipped = self._tokens.are_skipped(values[operand].shape, axis)
                values[operand] = values[operand].masked_fill(
                    skipped, -math.inf if is_of_scores else 0
                )
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), values.__getitem__)
        if node.target in nodes.RESHAPES:  # the operand may now have other strides
            return aten.reshape.default(*args)
        return node.target(*args, **kwargs)  # type: ignore[operator]

    def _run_packed(self, node: Node) -> Any:
        op: Any = node.target
        axis, shape, first = self._demand.packed[node], shape_of(node), node.args[0]
        if op is operator.getitem:
            return self._packed[first, axis][node.args[1]]
        if op is axes.ATTENTION:
            return self._attend(node, axis)

        def operand(source: Any) -> Any:
            if found := self._demand.operands_axis(node, axis, source):
                return self.packed(source, found)
            if {place.dim for place in axis} & axes.dim_maps(node).get(source, {}).keys():
                spread = self.padded(source).expand(self._tokens.padded_sizes(shape))
                return self._tokens.pack(spread, shape, axis)
            return self.padded(source)

        if op is aten.expand.default:
            return operand(first).expand(self._tokens.packed_sizes(shape))
        if op in axes.RESHAPES:
            return operand(first).reshape(self._tokens.packed_sizes(shape))
        if whole := axes.copied_whole(node):  # which may have promoted it
            return operand(whole).to(nodes.value_of(node).dtype)
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), operand)
        return op(*args, **kwargs)

    def _attend(self, node: Node, axis: axes.Axis) -> tuple[Tensor]:
        given, tokens = nodes.arguments_of(node), self._tokens
        self._check(node, self._demand.assumptions[node][0].check)
        operands = [self.packed(given[name], axis) for name in ("query", "key", "value")]
        mask = self.padded(given["attn_mask"])
        located = tokens.starts, tokens.positions
        return (control.ragged_attention(*operands, mask, *located, given["scale"]),)

    def _check(self, node: Node, check: Any) -> None:
        key = type(check), check, isinstance(check, Zeros) and len(shape_of(node))
        if check is not None and key not in self._verdicts:
            self._verdicts[key] = self._verdict(node, check).all()

    def _verdict(self, node: Node, check: Any) -> Tensor:
        tokens = self._tokens
        if isinstance(check, Unread):
            return tokens.rows[self.padded(check.sequences), self.padded(check.positions)] >= 0
        subject = self.padded(check.subject)
        if isinstance(check, Zeros):
            subject = subject[(None,) * (len(shape_of(node)) - subject.ndim)]
            return ((subject == 0) == check.is_zero) | ~tokens.are_skipped(
                subject.shape, check.axis
            )
        skipped, dim = tokens.are_skipped(subject.shape, check.keys), check.keys.position.dim
        if isinstance(check, Weightless):
            holds = (subject == 0) | ~skipped
        else:
            assert isinstance(check, Outweighed)
            if subject.dtype == torch.bool:
                subject = subject * -2.0 * MARGIN
            hidden = subject.masked_fill(~skipped, -math.inf).amax(dim, keepdim=True)
            seen = subject.masked_fill(skipped, -math.inf).amax(dim, keepdim=True)
            holds = (hidden == -math.inf) | (seen - hidden >= MARGIN)
        if not check.queries:
            return holds
        # A mask may have one row for all queries.
        if shape_of(check.subject)[check.queries.position.dim] == 1:
            sequences = check.queries.sequence.dim
            is_empty = (tokens.rows < 0).all(1)
            return holds | is_empty.view([-1 if d == sequences else 1 for d in range(holds.ndim)])
        return holds | tokens.are_skipped(subject.shape, check.queries)


def rewrite(graph: torch.fx.GraphModule, demand: Demand, count: torch.SymInt) -> Any:
    inputs = [node.meta["val"] for node in graph.graph.find_nodes(op="placeholder")]
    mask = demand.mask.meta["val"]
    with mask.fake_mode, enable_python_dispatcher():
        for sizes in ([count], [count], [mask.size(0) + 1], mask.shape):
            inputs.append(torch.empty(sizes, dtype=torch.int64))
        rewritten = make_fx(lambda *given: _Rewriter(graph, demand, given).run())(*inputs)
    rewritten.graph.eliminate_dead_code()
    rewritten.recompile()
    return rewritten
