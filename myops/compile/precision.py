"""Marks the calls that may multiply in 16-bit integers, by calling their operators' twins."""

from typing import Any

import torch
from torch._ops import OpOverload

from myops._library import control, ops
from myops.compile import kernels, nodes

# What `optimize` asks for with quantized weights, beside the "int16" of users. Both also allow
# Winograd's larger tiles.
ATTENTION = "int16 attention"

_ATTENTIONS = (
    ops._scaled_dot_product_flash_attention_for_cpu.default,
    control.ragged_attention.default,
)
_PRODUCTS = (
    control.packed_linear_backward.default,
    ops._addmm_activation.default,
    ops._convolution.default,
    ops._native_multi_head_attention.default,
    ops.addmm.default,
    ops.baddbmm.default,
    ops.bmm.default,
    ops.convolution.default,
    ops.convolution_backward.default,
    ops.mm.default,
)


def twins(precision: Any) -> dict[OpOverload, OpOverload]:
    chosen = {None: (), ATTENTION: _ATTENTIONS, "int16": _ATTENTIONS + _PRODUCTS}[precision]
    return {op: getattr(control, f"int16_{op._opname}").default for op in chosen}


def call_twins(precision: Any, graph: torch.fx.Graph) -> None:
    for op, twin in twins(precision).items():
        for call in nodes.calls_of(graph, op):
            kernels.swap(call, twin, call.args, call.kwargs)
