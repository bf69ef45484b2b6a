"""The kinds of module whose weights are packed, and those that get special treatment."""

import functools
import re
import sys
from collections.abc import Iterator
from typing import Any

from torch import nn

from myops.packing import convolutions
from myops.packing.layout import Role

TABLES = (nn.Embedding, nn.EmbeddingBag)
EXPERTS_IMPLEMENTATION = "myops"  # its name in transformers' interface

STACKS = ("gate_up_proj", "up_proj", "down_proj")
_ROUTER_CLASS = re.compile(r".*(Router|MoE?Gate|MoeGate|TopKGating)")


@functools.lru_cache
def _is_conv1d_class(kind: type) -> bool:
    return any(
        base.__name__ == "Conv1D" and base.__module__.startswith("transformers.")
        for base in kind.__mro__
    )


def _is_conv1d(module: nn.Module) -> bool:
    return _is_conv1d_class(type(module))  # type: ignore[arg-type]


def _is_router(module: nn.Module) -> bool:
    return bool(_ROUTER_CLASS.fullmatch(type(module).__name__))


def is_experts(module: nn.Module) -> bool:
    """Those that transformers calls through its experts interface."""
    return {"has_gate", "is_transposed", "config"} <= vars(module).keys()


def is_linear(module: nn.Module) -> bool:
    """transformers' routers multiply by a parameter of their own."""
    if isinstance(module, nn.Linear) or _is_conv1d(module):
        return True
    weight = module._parameters.get("weight")
    return weight is not None and _is_router(module) and weight.dim() == 2


def weights_of(module: nn.Module) -> tuple[str, ...]:
    """The attributes that may be packed."""
    if is_experts(module):
        return tuple(name for name in STACKS if name in module._parameters)
    is_layer = isinstance(module, (*convolutions.LAYERS, *TABLES)) or is_linear(module)
    return ("weight",) if is_layer else ()


def role_of(module: Any) -> Role:
    if is_experts(module):
        return Role(module.is_transposed, is_stack=True)
    return Role(_is_conv1d(module), isinstance(module, TABLES))


def use_our_experts(module: Any) -> None:
    if is_experts(module) and "myops._experts" in sys.modules:  # which has registered them
        module.config._experts_implementation = EXPERTS_IMPLEMENTATION


def _routers_in(module: nn.Module) -> Iterator[nn.Module]:
    if _is_router(module):
        yield module
    if "experts" in module._modules:
        names = "gate", "router", "gating", "gating_network"
        yield from (child for name in names if (child := module._modules.get(name)) is not None)


def routers(model: nn.Module) -> set[nn.Module]:
    """A small error in their scores sends a token to another expert."""
    found = (router for module in model.modules() for router in _routers_in(module))
    return {layer for router in found for layer in router.modules()}


def adapters(model: nn.Module) -> set[nn.Module]:
    """peft's, which it could not load from quantized bytes."""
    return {
        layer
        for module in model.modules()
        for name in getattr(type(module), "adapter_layer_names", ())
        if isinstance(held := getattr(module, name, None), nn.Module)
        for layer in held.modules()
    }


def trained_by_peft(model: nn.Module) -> set[nn.Module]:
    """peft freezes all that it does not train. While one adapter trains, the user may switch to
    any other."""
    if not any(type(module).__module__.startswith("peft.") for module in model.modules()):
        return set()
    found = {
        m
        for m in model.modules()
        if any(p.requires_grad and p.dim() > 1 for p in m.parameters(False))
    }
    trains = any(parameter.requires_grad for parameter in model.parameters())
    return found | adapters(model) if trains else found
