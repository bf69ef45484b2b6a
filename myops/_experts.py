"""Runs transformers' mixtures of experts on packed weights, through its experts interface."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import activations
from transformers.integrations import moe

from myops._library import control
from myops.packing import dispatch, products
from myops.packing.modules import EXPERTS_IMPLEMENTATION
from myops.packing.weight import PackedWeight

# Those that the kernels apply themselves.
_ACTIVATIONS = {
    nn.SiLU: "silu",
    nn.ReLU: "relu",
    activations.SiLUActivation: "silu",
    activations.GELUActivation: "gelu",
    activations.GELUTanh: "gelu_tanh",
}
_GATED_FEATURES = 128  # each half has to start a panel


def _is_stack(weight: Any, experts: Any) -> bool:
    return (
        type(weight) is PackedWeight
        and weight.is_whole
        and weight.matrix.experts > 0
        and weight.matrix.is_transposed == experts.is_transposed
    )


def _fused_activation(experts: Any, features: int) -> str | None:
    function: Any = experts._modules.get("act_fn")
    name = _ACTIVATIONS.get(type(function))
    if not name or function._forward_hooks or function._forward_pre_hooks:
        return None
    if not experts.has_gate:
        return name
    is_default = getattr(experts._apply_gate, "__func__", None) is moe._default_apply_gate
    return name if is_default and features % _GATED_FEATURES == 0 else None


def forward(experts: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Any:
    first = "gate_up_proj" if experts.has_gate else "up_proj"
    up, down = getattr(experts, first), experts.down_proj
    up_bias, down_bias = None, None
    if experts.has_bias:
        up_bias, down_bias = getattr(experts, f"{first}_bias"), experts.down_proj_bias
    needs_autograd = torch.is_grad_enabled() and any(
        tensor is not None and tensor.requires_grad
        for tensor in (hidden_states, top_k_weights, up, down, up_bias, down_bias)
    )
    are_packed = _is_stack(up, experts) and _is_stack(down, experts)
    has_norm = getattr(experts, "has_post_expert_norm", False)
    if needs_autograd or products.is_transformed() or has_norm or not are_packed:
        # Its grouped_mm still reads a packed weight, forward and backward.
        return moe.grouped_mm_experts_forward(experts, hidden_states, top_k_index, top_k_weights)
    count, features, dtype = up.matrix.experts, up.matrix.out_features, up.matrix.dtype
    activation = _fused_activation(experts, features)
    options = activation or "none", bool(activation) and experts.has_gate
    tokens = hidden_states.to(dtype)  # as under autocast
    rows = control.experts_in.default(
        tokens, up.panels, count, features, up_bias, top_k_index, *options
    )
    if not activation:
        rows = (experts._apply_gate(rows) if experts.has_gate else experts.act_fn(rows)).to(dtype)
    sizes = count, down.matrix.out_features
    mixed = control.experts_out.default(
        rows, down.panels, *sizes, down_bias, top_k_index, top_k_weights
    )
    return mixed.to(hidden_states.dtype)


moe.ExpertsInterface.register(EXPERTS_IMPLEMENTATION, forward)
# Which it calls in compiled code.
dispatch.OPERATORS[torch.ops.transformers.grouped_mm_fallback.default] = products.grouped_product
