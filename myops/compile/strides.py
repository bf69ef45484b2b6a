"""Which results a pass may lay out in another way than eager mode does.

A consumer counts as safe only if it is listed here. Whatever else there is, such as a custom
operator, a write, `as_strided` or a subgraph, gets the eager strides in a buffer of their own.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import ir
from torch._ops import OpOverload
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch.fx import Node

from myops._library import control, ops
from myops.compile import nodes

aten, prims = torch.ops.aten, torch.ops.prims

# Inductor takes these by their indices.
_VIEWS = {
    *nodes.RESHAPES,
    aten.alias.default,
    aten.expand.default,
    aten.permute.default,
    aten.select.int,
    aten.slice.Tensor,
    aten.split.Tensor,
    aten.split_with_sizes.default,
    aten.squeeze.dim,
    aten.squeeze.dims,
    aten.unsqueeze.default,
    operator.getitem,
}

# These read any strides, and so do pointwise operators, reductions and all of ours. The layout of
# their new result may follow that of the input.
_READERS = {
    aten._adaptive_avg_pool2d.default,
    aten._scaled_dot_product_flash_attention_for_cpu.default,
    aten._unsafe_index.Tensor,
    aten.avg_pool2d.default,
    aten.cat.default,
    aten.clone.default,
    aten.constant_pad_nd.default,
    aten.convolution.default,
    aten.index.Tensor,
    prims._low_memory_max_pool_with_offsets.default,
    prims.convert_element_type.default,
}

# The layout of their result is fixed, or is looked after by the pass for that operator.
_LAST_READERS = {
    aten.addmm.default,
    aten.bmm.default,
    aten.mm.default,
    aten.sym_size.int,
    control.append_to_cache.default,
    control.cached_attention.default,
    control.fused_norm.default,
    control.merged_linear.default,
    control.ragged_attention.default,
    ops.addmm.default,
    ops.bmm.default,
    ops.mm.default,
    ops.packed_convolution.default,
    ops.packed_linear.default,
}

# They write to their first argument, or may be made to, and only read the others.
_WRITERS = {aten.copy_.default, aten.index_put.default}


def _is_reader(op: Any) -> bool:
    if not isinstance(op, OpOverload) or op._schema.is_mutable or op.is_view:
        return False
    is_a_loop = op.namespace == "aten" and {torch.Tag.pointwise, torch.Tag.reduction} & {*op.tags}
    return op in _READERS or op.namespace == "myops" or bool(is_a_loop)


def can_change(result: Node, shares_a_buffer: bool = False) -> bool:
    """Whether it is safe for every consumer, and for theirs as far as a layout can spread."""
    pending, seen = [(result, shares_a_buffer)], set()
    while pending:
        node, is_shared = state = pending.pop()
        if state in seen:
            continue
        seen.add(state)
        for user in node.users:
            if user.op == "output":  # of a view, Inductor restores only the order of the strides
                value = nodes.value_of(node)
                if is_shared or not is_non_overlapping_and_dense_or_false(value):
                    return False
            elif user.target in _LAST_READERS or user.meta.get("is_our_lowering"):
                continue
            elif user.target in _VIEWS:
                pending.append((user, is_shared))
            elif _is_reader(user.target):
                pending.append((user, False))
            elif user.target not in _WRITERS or user.args[0] is node:
                return False
    return True


def replace_in_lowering(node: Node, lower: Callable[..., Any], *arguments: Any) -> Node:
    """For a result that may have other strides. The graph keeps the eager ones, and unless they
    `can_change`, the result is copied into them."""
    value, keeps_strides = node.meta["val"], not can_change(node)

    @functools.wraps(lower)
    def target(*given: Any) -> Any:
        result = lower(*given)
        if keeps_strides:
            result = ir.ExternKernel.require_exact_strides(result, value.stride())
        return result

    vars(target).update(
        _inductor_lowering_function=True,
        _inductor_lowering_output_metadata_fn=lambda *_: value,  # from torch 2.14
    )
    with node.graph.inserting_before(node):
        lowered = node.graph.call_function(target, arguments)
    lowered.meta.update(val=value, is_our_lowering=True)
    nodes.replace(node, lowered)
    return lowered
