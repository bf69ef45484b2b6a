"""Finds the layers of a model whose weights can be packed, and packs them."""

import collections
import contextlib
import fnmatch
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from myops._memory import keep_freed_blocks
from myops.packing import convolutions, saving
from myops.packing.weight import PackedWeight, become, packed_parameter, reason_not_to_pack

Model = TypeVar("Model", bound=nn.Module)

_BITS = {None: None, "int8": 8, "int4": 4}


class _Holder(NamedTuple):
    """A place where a parameter is registered."""

    path: str
    module: nn.Module
    attribute: str


def _is_conv1d(module: nn.Module) -> bool:
    return any(
        own.__name__ == "Conv1D" and own.__module__.startswith("transformers.")
        for own in type(module).__mro__
    )


def _is_layer(module: nn.Module) -> bool:
    return isinstance(module, (nn.Linear, *convolutions.LAYERS)) or _is_conv1d(module)


def _excluded(modules: dict[str, nn.Module], exclude: Iterable[str] | str) -> set[nn.Module]:
    found: set[nn.Module] = set()
    for pattern in [exclude] if isinstance(exclude, str) else exclude:
        if not isinstance(pattern, str):
            raise TypeError(f"myops.pack: exclude holds names of modules, but got {pattern!r}")
        paths = [
            path
            for path in modules
            if any(fnmatch.fnmatchcase(path, own) for own in (pattern, f"*.{pattern}"))
        ]
        if not paths:
            raise ValueError(f"myops.pack: exclude={pattern!r} names no module of the model")
        found.update(own for path in paths for own in modules[path].modules())
    return found


def _sharing_memory(model: nn.Module) -> set[int]:
    """The ids of the tensors that overlap another without being the same parameter."""
    spans = []
    for own in (*model.parameters(), *model.buffers()):
        is_plain = type(own) in (Tensor, nn.Parameter) and own.layout is torch.strided
        if is_plain and own.is_cpu and not own.is_nested and own.numel():
            last = sum(
                (size - 1) * step for size, step in zip(own.shape, own.stride(), strict=True)
            )
            spans.append((own.data_ptr(), own.data_ptr() + (last + 1) * own.itemsize, id(own)))
    found, reach, furthest = set(), 0, 0
    for start, end, key in sorted(spans):
        if start < reach:
            found |= {key, furthest}
        if end > reach:
            reach, furthest = end, key
    return found


def _reason_to_skip(layer: nn.Module, bits: int | None) -> str | None:
    weight = layer._parameters.get("weight")
    if weight is None:
        return "the weight is parametrized"
    if isinstance(weight, PackedWeight):
        held = weight.matrix.bits
        return f"the weight is already int{held}" if held else None
    if type(weight) is not nn.Parameter:
        return f"the weight is a {type(weight).__name__}"
    is_convolution = isinstance(layer, convolutions.LAYERS)
    if (weight.dim() > 2) != is_convolution:
        return f"the weight has {weight.dim()} dimensions"
    reason = reason_not_to_pack(weight, bits)
    return reason or (convolutions.reason_to_leave(layer) if is_convolution else None)


def _bits_for(layer: nn.Module, holders: list[_Holder], bits: int | None) -> int | None:
    if not bits or isinstance(layer, convolutions.LAYERS):
        return None
    # With 4 bits in its tied embedding too, a small language model loses half as much again.
    return 8 if any(isinstance(own.module, nn.Embedding) for own in holders) else bits


def _replace(holders: list[_Holder], layer: nn.Module, bits: int | None) -> None:
    weight: Any = layer.weight
    values = weight.unpack() if isinstance(weight, PackedWeight) else weight
    packed = packed_parameter(values, _is_conv1d(layer), weight.requires_grad, bits)
    vars(packed).update(vars(weight) | vars(packed))
    # Holders outside the model follow, unless a view, a graph or a compiler still has the weight.
    with contextlib.suppress(RuntimeError):
        become(weight, packed)
        packed = weight
    for _, module, attribute in holders:
        module._parameters[attribute] = packed
        saving.watch(module)


def _holders(modules: dict[str, nn.Module]) -> Iterator[tuple[int, _Holder]]:
    for path, module in modules.items():
        for attribute, parameter in module._parameters.items():
            yield id(parameter), _Holder(path, module, attribute)


def pack(model: Model, weights: str | None = None, exclude: Iterable[str] | str = ()) -> Model:
    """Packs, in place, the weight of every linear layer and convolution, for inference.

    A row's result then no longer depends on its batch. Each weight keeps its dtype and its values,
    unless `weights` is "int8" or "int4", which quantizes those of the linear layers.
    `exclude` holds modules' names, the last parts of names, or patterns such as "*.attn.*". A
    warning names the layers that are skipped. Returns the model.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"myops.pack: expected a torch.nn.Module, but got {type(model).__name__}")
    if not isinstance(weights, str | None) or weights not in _BITS:
        raise ValueError(f'myops.pack: weights must be None, "int8" or "int4", but got {weights!r}')
    modules = dict(model.named_modules(remove_duplicate=False))
    excluded, sharing = _excluded(modules, exclude), _sharing_memory(model)
    holders = collections.defaultdict(list)
    for key, holder in _holders(modules):
        holders[key].append(holder)
    skipped = collections.defaultdict(list)
    chosen: dict[int, tuple[list[_Holder], nn.Module, int | None]] = {}
    for path, layer in model.named_modules():
        weight: Any = layer._parameters.get("weight")
        if not _is_layer(layer) or layer in excluded:
            continue
        name = path or type(layer).__name__
        bits = _bits_for(layer, holders[id(weight)], _BITS[weights])
        if bits and weight is not None and weight.dtype == torch.float64:
            skipped["float64 is not quantized"].append(name)
            continue
        if isinstance(weight, PackedWeight) and bits in (None, weight.matrix.bits):
            continue
        reason = _reason_to_skip(layer, bits)
        if reason is None and id(weight) in sharing:
            reason = "the weight shares memory with another tensor"
        if reason is None and any(own.module in excluded for own in holders[id(weight)]):
            reason = "the weight is tied to that of an excluded module"
        if reason:
            skipped[reason].append(name)
            continue
        if bits:
            saving.check_quantizable(f"the weight of {name}", weight)
        chosen.setdefault(id(weight), (holders[id(weight)], layer, bits))
    for arguments in chosen.values():
        _replace(*arguments)
    if chosen and weights:
        saving.watch(model)
    keep_freed_blocks()  # only now, so that the plain weights have gone back to the system
    for reason, paths in skipped.items():
        warnings.warn(f"myops.pack: skipped {', '.join(paths)}: {reason}", stacklevel=2)
    return model
