"""Puts our kernels in place of ATen's, by the policy of `enable()`."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch._inductor.decomposition import select_decomp_table
from torch._ops import OpOverload

from myops import catalogue, policy
from myops._library import control
from myops.compile.nodes import arguments_of, decompose, is_outermost, value_of

_BY_POLICY = control.product_by_policy.default


def _twins(is_wanted: Callable[[catalogue.Record], bool]) -> dict[OpOverload, OpOverload]:
    """{ours: ATen's}, for functional overloads."""
    return {
        ours: theirs
        for record in filter(is_wanted, catalogue.records().values())
        for ours in record.overloads
        if not ours._schema.is_mutable and (theirs := catalogue.aten_twin(ours))
    }


def _is_better_fused(ours: OpOverload, node: torch.fx.Node) -> bool:
    """Whether Inductor would sum elementwise results as it computes them."""
    if not catalogue.record_of(ours).is_better_fused or control.is_batch_invariant():
        return False
    source = node.all_input_nodes[0].target
    return isinstance(source, OpOverload) and catalogue.is_pointwise(source)


def swap(node: torch.fx.Node, op: OpOverload, args: Any, kwargs: Any) -> None:
    with node.graph.inserting_after(node):
        call = node.graph.call_function(op, args, kwargs)
    call.meta.update(node.meta)
    node.replace_all_uses_with(call)
    node.graph.erase_node(node)


@functools.cache
def replacements() -> dict[OpOverload, OpOverload]:
    """{ATen's: ours}"""
    found = _twins(lambda record: record.is_compiled_as_ours)
    return {theirs: ours for ours, theirs in found.items()}


@dataclass(frozen=True)
class UseOurKernels:
    cuda: bool
    fuse_pointwise: bool
    precision: str | None

    def fallback_reason(self, ours: OpOverload, arguments: Any, keywords: Any) -> str | None:
        # Float32 parameters give a 16-bit norm float32 statistics, but torch traces 16-bit ones.
        dtypes = {tensor.dtype for tensor in arguments if isinstance(tensor, torch.Tensor)}
        if catalogue.record_of(ours).needs_one_dtype_to_compile and len(dtypes) > 1:
            return "its dtypes differ"
        of_all = self.precision if self.precision == "int16" else None
        return policy.reason_to_leave(ours, arguments, keywords, cuda=self.cuda, precision=of_all)

    def calls(
        self, graph: torch.fx.Graph
    ) -> Iterator[tuple[torch.fx.Node, OpOverload, str | None]]:
        """Those that we have a kernel for, with any reason not to use it."""
        for theirs, ours in replacements().items():
            for node in graph.find_nodes(op="call_function", target=theirs):
                if catalogue.is_pointwise(theirs) and not is_outermost(graph):
                    decompose(node)  # flex_attention's subgraphs, for one, must become a loop
                    continue
                values = torch.fx.map_arg((node.args, node.kwargs), lambda arg: arg.meta["val"])
                yield node, ours, self.fallback_reason(ours, *values)

    def __call__(self, graph: torch.fx.Graph) -> None:
        for node, ours, reason in self.calls(graph):
            if not reason and not _is_better_fused(ours, node):
                swap(node, ours, node.args, node.kwargs)

    def defer_products(self, graph: torch.fx.Graph) -> None:
        """Where only its values can say whose kernel is faster, a product asks as it runs."""
        for node, ours, reason in self.calls(graph):
            if reason != control.depends_on_values():
                continue
            given = arguments_of(node).values()
            tensors = [arg for arg in given if isinstance(value_of(arg), torch.Tensor)]
            numbers = [arg for arg in given if arg not in tensors]
            # Inductor's wrappers pass no other kind of number on as it is.
            if all(type(number) in (int, float) for number in numbers):
                swap(node, _BY_POLICY, (ours.name(), tensors, numbers), {})
            elif not any(isinstance(number, torch.dtype) for number in numbers):
                swap(node, ours, node.args, node.kwargs)


class Decompositions(dict[Any, Callable[..., Any]]):
    """Inductor's, except that they leave whole the calls that we take."""

    def __init__(self, kernels: UseOurKernels) -> None:
        def unless_taken(ours: OpOverload, rule: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *arguments, **keywords: (
                rule(*arguments, **keywords)
                if kernels.fallback_reason(ours, arguments, keywords)
                else NotImplemented
            )

        self.kernels, ours = kernels, replacements()
        for op, rule in select_decomp_table().items():
            self[op] = unless_taken(ours[op], rule) if op in ours else rule
        if kernels.fuse_pointwise:
            self.update(_twins(lambda record: record.is_public and record.family == "elementwise"))

    def __reduce__(self) -> Any:
        """Inductor caches nothing unless it can pickle this, which it cannot do to the rules."""
        return Decompositions, (self.kernels,)
