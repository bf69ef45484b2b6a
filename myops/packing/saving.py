"""What `state_dict` and `load_state_dict` do with packed weights."""

from typing import Any

import torch
from torch import Tensor, nn

from myops.packing import shards
from myops.packing.becoming import become
from myops.packing.layout import Matrix, check_quantizable, reason_not_to_pack
from myops.packing.modules import role_of, use_our_experts
from myops.packing.quantized import is_bytes, read_entry
from myops.packing.state import StateTensor
from myops.packing.store import Origin, Store, writing
from myops.packing.weight import PackedWeight


def loaded(key: str, weight: PackedWeight, values: Tensor, keeps_floats: bool = False) -> Tensor:
    """A checkpoint's entry, in the format that `weight` was packed for. Changes nothing."""
    origin, matrix = weight.store.origin or Origin(), weight.matrix
    if isinstance(values, StateTensor):  # under assign=True, the two models then share it
        source = values.weight()
        is_alike = source is not None and source.matrix.encoded_like(matrix) == matrix
        values = source if source is not None and is_alike else values.plain()
    if is_bytes(values):
        values = PackedWeight.wrapped(read_entry(key, values, matrix))
    elif values.shape != weight.shape:
        raise RuntimeError(
            f"myops.pack: cannot load {key}: expected a vector of uint8 or values of "
            f"{weight.shape}, but got {values.dtype} of {values.shape}"
        )
    format = None if keeps_floats else origin.format
    if isinstance(values, PackedWeight):
        if values.matrix.bits and not (origin.bits or matrix.bits) and values.is_whole:
            raise RuntimeError(
                f"myops.pack: cannot load {key}: it was saved as {values}, but the model has "
                f"{weight}. Pack the same model with the same `weights` first."
            )
        is_usable = values.is_whole and values.matrix.is_read_like(matrix)
        if is_usable and (values.matrix.bits or not format):
            return values
        values = values.unpack()
    if origin.bits and weight.store.holds(values):  # as its own state does
        return weight
    if reason_not_to_pack(values, asks_policy=False):
        return values
    wanted = Matrix.of(values, matrix.role, format)
    if wanted.format:
        check_quantizable(key, values, wanted.format)
    return PackedWeight.wrapped(Store.of(values, wanted))


def adopt_bytes(model: nn.Module, saved: dict[str, Any], prefix: str) -> None:
    """Gives the plain layers below `model` the quantized weights that the checkpoint has."""
    for name, weight in model.named_parameters(remove_duplicate=False):
        key, layer = prefix + name, model.get_submodule(name.rpartition(".")[0])
        if type(weight) is nn.Parameter and weight.dim() >= 2 and is_bytes(saved.get(key)):
            store = read_entry(key, saved[key], Matrix.of(weight, role_of(layer)))
            store.origin = Origin(key.removesuffix(".weight"), store.matrix.bits)
            become(weight, PackedWeight.wrapped(store))
            watch(layer)
            use_our_experts(layer)


def _quantize_shards(model: nn.Module, saved: dict[str, Any], prefix: str) -> None:
    """A checkpoint of floats that is sharded like the model."""
    for name, weight in model.named_parameters(remove_duplicate=False):
        key, shard = prefix + name, shards.local(weight)
        values = saved.get(key)
        if (
            isinstance(shard, PackedWeight)
            and shards.is_sharded(weight)
            and shards.is_sharded(values)
        ):
            given = shards.local(values)
            if given.shape == shard.shape and not isinstance(given, PackedWeight):
                saved[key] = shards.with_local(values, loaded(key, shard, given.to(shard.dtype)))


def entry_for(weight: PackedWeight) -> Tensor:
    if not weight.is_cpu:
        return weight.unpack()
    if weight.is_whole:
        return StateTensor.of(weight.store)
    # Bytes have no views.
    return (
        weight.detach()
        if weight.matrix.bits
        else StateTensor.of(weight.store).as_strided(*weight.place)
    )


# Pickles name the next three hooks.


def _save(module: nn.Module, saved: dict[str, Any], prefix: str, _: Any) -> None:
    for attribute, weight in module._parameters.items():
        values = saved.get(prefix + attribute)
        # With keep_vars it is the parameter.
        if isinstance(values, PackedWeight) and values is not weight and not values.store.is_traced:
            saved[prefix + attribute] = entry_for(values)


def _check_quantized(
    model: nn.Module, saved: dict[str, Any], prefix: str, options: dict[str, Any], *_: Any
) -> None:
    """Reads or makes all the quantized weights below `model`, before any is written."""
    assigns = options.get("assign_to_params_buffers")
    # As after `.to("meta")`.
    if assigns and all(parameter.is_meta for parameter in model.parameters()):
        adopt_bytes(model, saved, prefix)
    entries = [
        (prefix + name, weight, values)
        for name, weight in model.named_parameters(remove_duplicate=False)
        if isinstance(weight, PackedWeight)
        and weight.is_whole
        and isinstance(values := saved.get(prefix + name), Tensor)
        and not getattr(values, "is_checked", False)
    ]
    # Floats beside bytes are there because a write has put them there.
    keeps_floats = any(is_bytes(values) for *_, values in entries)
    for key, weight, values in entries:
        if not (is_bytes(values) or (weight.store.origin or Origin()).bits or weight.matrix.bits):
            continue
        if not (assigns or is_bytes(values)):
            values = values.to(weight.dtype)
        found: Any = loaded(key, weight, values, keeps_floats).detach()
        if not assigns and getattr(found, "matrix", weight.matrix).bits != weight.matrix.bits:
            weight.store.check_format_can_change()
        found.is_checked, saved[key] = True, found
    _quantize_shards(model, saved, prefix)


def _pack_assigned(
    module: nn.Module, saved: dict[str, Any], prefix: str, options: dict[str, Any], *_: Any
) -> None:
    """Writes the module's packed weights. torch would replace them under assign=True, and its
    `copy_` would take a change of format for a write of floats."""
    for attribute, weight in module._parameters.items():
        key, values = prefix + attribute, saved.get(prefix + attribute)
        if not isinstance(weight, PackedWeight) or getattr(values, "shape", None) != weight.shape:
            continue
        if values is None or not weight.is_whole:
            continue
        is_checked = getattr(values, "is_checked", False)
        if options.get("assign_to_params_buffers"):
            become(weight, values if is_checked else loaded(key, weight, values).detach())
        elif is_checked and isinstance(values, PackedWeight) and weight.is_cpu:
            with writing:
                if values.store is not weight.store:
                    weight.store.take(values.panels, weight.matrix.encoded_like(values.matrix))
            torch.autograd.graph.increment_version(weight)
        else:
            continue
        saved[key] = weight


def is_watched(module: nn.Module) -> bool:
    return _save in module._state_dict_hooks.values()


def watch(module: nn.Module) -> None:
    """For each module that holds a packed weight, and the model."""
    if not is_watched(module):
        module.register_state_dict_post_hook(_save)
        module.register_load_state_dict_pre_hook(_check_quantized)
        module.register_load_state_dict_pre_hook(_pack_assigned)
