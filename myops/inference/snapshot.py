"""A private copy of a model, which no later change to the original reaches."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from myops.inference import closures
from myops.packing import layers
from myops.packing.plan import format_of
from myops.packing.store import Store
from myops.packing.tensor import attributes_of
from myops.packing.weight import PackedWeight


def check_model(model: Any, may_train: bool) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(
            "myops.optimize: expected a torch.nn.Module or a transformers pipeline, but got "
            f"{type(model).__name__}"
        )
    for name, module in model.named_modules():
        if module.training and not may_train:
            raise ValueError(
                f"myops.optimize: {name or 'the model'} is in training mode, so call model.eval() "
                "first, or use myops.enable() to train"
            )
    for name, tensor in (*model.named_parameters(), *model.named_buffers()):
        if nn.parameter.is_lazy(tensor):
            raise ValueError(f"myops.optimize: {name} has no values yet, so call the model first")
        if not tensor.is_cpu:
            raise ValueError(
                f"myops.optimize: {name} is on the {tensor.device.type} device, but must be on the "
                "CPU"
            )


def _tensors_of(model: nn.Module) -> Iterator[Tensor]:
    for module in model.modules():
        held = *module._parameters.values(), *module._buffers.values(), *vars(module).values()
        yield from (value for value in held if isinstance(value, Tensor))


def copy_with(model: nn.Module, replace: Callable[[Tensor], Tensor]) -> Any:
    """A deep copy, with `replace(tensor)` for each of its modules' tensors."""
    tensors = {id(tensor): tensor for tensor in _tensors_of(model)}
    return closures.deepcopy(model, {key: replace(tensor) for key, tensor in tensors.items()})


def _shared_until_written(store: Store) -> Store:
    panels = store.panels
    if panels.untyped_storage().resizable() and not store.is_shared():
        panels = torch._lazy_clone(panels)
    elif not store.is_shared():  # such as a mapped file, which torch cannot copy on a write
        panels = panels.clone()
    return Store(panels, store.matrix, store.origin)


def _alias(tensor: Tensor) -> Tensor:
    is_parameter = isinstance(tensor, nn.Parameter)
    if isinstance(tensor, PackedWeight):
        store, requires_grad = _shared_until_written(tensor.store), False if is_parameter else None
        return PackedWeight.wrapped(store, requires_grad, attributes_of(tensor), tensor.place)
    if type(tensor) not in (Tensor, nn.Parameter):
        return copy.deepcopy(tensor).requires_grad_(False)
    alias = nn.Parameter(tensor.detach(), False) if is_parameter else tensor.detach()
    vars(alias).update(attributes_of(tensor))
    return alias


@torch.inference_mode(False)
@torch.no_grad()
def packed_snapshot(model: nn.Module, weights: str | None) -> Any:
    """Weights are packed from where they lie, and only what is left is copied."""
    format = format_of(weights, "myops.optimize")
    snapshot = copy_with(model, _alias)
    found = layers.pack_in_place(snapshot, format, set())
    if format:
        layers.warn_of_the_rest(snapshot, found, quantizes=True)
    for tensor in {id(tensor): tensor for tensor in _tensors_of(snapshot)}.values():
        if type(tensor) in (Tensor, nn.Parameter):
            tensor.data = tensor.clone()
    return snapshot
