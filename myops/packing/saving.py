"""What `state_dict` and `load_state_dict` do with packed weights."""

import weakref
from typing import Any

import torch
from torch import Tensor, nn

from myops.packing.weight import PackedWeight, quantized_weight


def _save(module: nn.Module, saved: dict[str, Any], prefix: str, _: Any) -> None:
    for attribute, weight in module._parameters.items():
        key = prefix + attribute
        if not isinstance(saved.get(key), PackedWeight) or saved[key] is weight:  # keep_vars
            continue
        # Tied weights share one tensor, by which savers know them.
        first_key, first = weight.__dict__.get("_saved_as", (None, lambda: None))
        values = first()
        if values is None or saved.get(first_key) is not values:
            values = (
                saved[key].panels.view(torch.uint8).clone()
                if saved[key].matrix.bits
                else saved[key].unpack()
            )
            weight.__dict__["_saved_as"] = key, weakref.ref(values)
        saved[key] = values


def _read(key: str, saved: Tensor, weight: PackedWeight) -> PackedWeight:
    try:
        found = quantized_weight(saved, weight.dtype, weight.matrix.is_transposed)
    except RuntimeError as error:
        cause = str(error).removeprefix("myops.pack: ")
        raise RuntimeError(f"myops.pack: cannot load {key}: {cause}") from None
    if found.matrix != weight.matrix:
        raise RuntimeError(
            f"myops.pack: cannot load {key}: it was saved as {found}, but the model has {weight}. "
            "Pack the same model with the same `weights` first."
        )
    return found


def _check_quantized(model: nn.Module, saved: dict[str, Any], prefix: str, *_: Any) -> None:
    """Reads all the quantized weights below `model`, before any is written."""
    for name, weight in model.named_parameters(remove_duplicate=False):
        values = saved.get(prefix + name)
        if not (isinstance(weight, PackedWeight) and isinstance(values, Tensor)):
            continue
        if values.dtype == torch.uint8 and values.dim() == 1:
            saved[prefix + name] = _read(prefix + name, values, weight)
        elif weight.matrix.bits and not isinstance(values, PackedWeight):
            if values.shape != weight.shape:
                raise RuntimeError(
                    f"myops.pack: cannot load {prefix + name}: expected a vector of uint8 or "
                    f"values of {weight.shape}, but got {values.dtype} of {values.shape}"
                )
            check_quantizable(prefix + name, values)


def _pack_assigned(
    module: nn.Module, saved: dict[str, Any], prefix: str, options: dict[str, Any], *_: Any
) -> None:
    """load_state_dict(assign=True) would replace parameters instead of writing to them."""
    if not options.get("assign_to_params_buffers"):
        return
    for attribute, weight in module._parameters.items():
        values = saved.get(prefix + attribute)
        if isinstance(weight, PackedWeight) and getattr(values, "shape", None) == weight.shape:
            weight.data = saved[prefix + attribute]
            saved[prefix + attribute] = weight


def check_quantizable(name: str, values: Tensor) -> None:
    if values.numel() and not all(abs(float(own)) <= 2.0**100 for own in values.detach().aminmax()):
        raise ValueError(
            f"myops.pack: cannot quantize {name}: a value is not finite, or above 2^100"
        )


def watch(module: nn.Module) -> None:
    """For each module that holds a packed weight, and the model."""
    if _save not in module._state_dict_hooks.values():
        module.register_state_dict_post_hook(_save)
        module.register_load_state_dict_pre_hook(_check_quantized)
        module.register_load_state_dict_pre_hook(_pack_assigned)
