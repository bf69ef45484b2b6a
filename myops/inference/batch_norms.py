"""Writes a batch norm after a convolution as a scale and a shift, which are then computed once."""

from collections.abc import Container
from typing import Any

import torch
from torch.fx import Node

aten = torch.ops.aten

_CONVOLUTIONS = {"packed_convolution", "convolution"} | {
    f"{kind}{dims}d" for kind in ("conv", "conv_transpose") for dims in (1, 2, 3)
}


def _rewrite(norm: Node, weights: Container[Node]) -> None:
    args: Any = norm.args
    source, weight, bias, mean, variance, is_training, _, eps, *_ = args
    if is_training or getattr(source.target, "_opname", None) not in _CONVOLUTIONS:
        return
    given = source.meta["val"]
    is_batched = given.dim() == len(_weight_size(source))
    if not is_batched or not all(node in weights for node in norm.all_input_nodes[1:]):
        return
    wide = torch.promote_types(given.dtype, torch.float32)

    def call(op: Any, *arguments: Any, **options: Any) -> Node:
        with norm.graph.inserting_before(norm):
            node = norm.graph.call_function(op, arguments, options)
        with given.fake_mode:
            node.meta["val"] = op(*torch.fx.map_arg(arguments, lambda n: n.meta["val"]), **options)
        return node

    def converted(node: Node, dtype: torch.dtype) -> Node:
        is_alike = node.meta["val"].dtype == dtype
        return node if is_alike else call(aten._to_copy.default, node, dtype=dtype)

    def precise(vector: Node) -> Node:
        return converted(vector, torch.float64)

    offset = call(aten.neg.default, precise(mean))
    if len(source.users) == 1 and source.args[2:] and source.args[2] in weights:
        offset = call(aten.add.Tensor, offset, precise(source.args[2]))
        source.update_arg(2, None)
    scale = call(aten.rsqrt.default, call(aten.add.Tensor, precise(variance), eps))
    scale = call(aten.mul.Tensor, scale, precise(weight)) if weight else scale
    shift = call(aten.mul.Tensor, offset, scale)
    shift = call(aten.add.Tensor, shift, precise(bias)) if bias else shift
    result = source
    for op, vector in ((aten.mul.Tensor, scale), (aten.add.Tensor, shift)):
        shape = [-1, *[1] * (given.dim() - 2)]
        result = call(op, result, call(aten.view.default, converted(vector, wide), shape))
    norm.replace_all_uses_with(converted(result, given.dtype))
    norm.graph.erase_node(norm)


def _weight_size(convolution: Any) -> Any:
    is_packed = convolution.target._opname == "packed_convolution"
    return convolution.args[3] if is_packed else convolution.args[1].meta["val"].shape


def rewrite_batch_norms(graph: torch.fx.Graph, weights: Container[Node]) -> None:
    for norm in list(graph.find_nodes(op="call_function", target=aten.batch_norm.default)):
        _rewrite(norm, weights)
