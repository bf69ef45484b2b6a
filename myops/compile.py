"""The "myops" back end of torch.compile: Inductor, with our kernels for the products."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._inductor.compile_fx import compile_fx
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch._inductor.decomposition import select_decomp_table
from torch._ops import OpOverload

from myops import catalogue

_PRODUCTS = {"addmm", "mm", "addmv", "mv", "addbmm", "baddbmm", "bmm"}


def _twins(is_wanted: Callable[[OpOverload], bool]) -> dict[OpOverload, OpOverload]:
    """{ours: ATen's}, for functional overloads."""
    return {
        ours: theirs
        for ours in catalogue.overloads()
        if not ours._schema.is_mutable and is_wanted(ours) and (theirs := catalogue.aten_twin(ours))
    }


_OUR_PRODUCT = {
    theirs: ours
    for ours, theirs in _twins(lambda op: catalogue.operator_of(op) in _PRODUCTS).items()
}


def _is_ours_to_run(node: torch.fx.Node) -> bool:
    tensors = [argument.meta["val"] for argument in node.all_input_nodes]
    tensors = [tensor for tensor in tensors if isinstance(tensor, torch.Tensor)]
    last = tensors[-1]
    if any(tensor.layout != torch.strided for tensor in tensors):
        return False
    if last.is_cuda and node.target is torch.ops.aten.addmm.default and tensors[0].dim() == 1:
        return False  # ATen fuses the bias
    return torch.ops._myops.is_faster_at_products(last.device, last.dtype)


class _UseOurProducts(CustomGraphPass):
    def __call__(self, graph: torch.fx.Graph) -> None:
        for node in graph.nodes:
            if node.op == "call_function" and node.target in _OUR_PRODUCT and _is_ours_to_run(node):
                node.target = _OUR_PRODUCT[node.target]

    def uuid(self) -> bytes:
        return get_hash_for_files((__file__,), torch.ops._myops.cpu_capability())


def backend(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
) -> Any:
    """`mode` and `options` are Inductor's. The further option `fuse_pointwise` lets it replace our
    pointwise operators by its own fused code, with its numerics."""
    settings = {**(torch._inductor.list_mode_options(mode) if mode else {}), **(options or {})}
    # Inductor would turn some products into sums of its own.
    decompositions = {
        op: rule for op, rule in select_decomp_table().items() if op not in _OUR_PRODUCT
    }
    if settings.pop("fuse_pointwise", False):
        decompositions |= _twins(catalogue.is_pointwise)
        settings["fx_graph_cache"] = False  # the caches' keys leave out the decompositions
    settings["post_grad_custom_post_pass"] = _UseOurProducts()
    return compile_fx(graph, example_inputs, config_patches=settings, decompositions=decompositions)
