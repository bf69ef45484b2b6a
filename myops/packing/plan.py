"""Decides which weights of a model are packed, and in which format."""

import collections
import fnmatch
import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from myops.packing import convolutions, formats
from myops.packing.formats import Format
from myops.packing.layout import DTYPES, Matrix, reason_not_to_pack
from myops.packing.store import Origin
from myops.packing.weight import PackedWeight

EXCLUDED = "it is excluded"

Holders = dict[int, list[nn.Module]]  # by the id of their parameter


class Choice(NamedTuple):
    layer: Any
    origin: Origin

    def matrix_for(self, values: Tensor) -> Matrix:
        return Matrix.of(values, is_conv1d(self.layer), self.origin.format)


class Plan(NamedTuple):
    chosen: dict[str, Choice]  # by the layer's path
    skipped: dict[str, str]  # with the reason
    excluded: set[nn.Module]


def is_conv1d(module: nn.Module) -> bool:
    return _is_conv1d_class(type(module))  # type: ignore[arg-type]


@functools.lru_cache
def _is_conv1d_class(kind: type) -> bool:
    return any(
        base.__name__ == "Conv1D" and base.__module__.startswith("transformers.")
        for base in kind.__mro__
    )


def is_layer(module: nn.Module) -> bool:
    return isinstance(module, (nn.Linear, *convolutions.LAYERS)) or is_conv1d(module)


def format_of(weights: Any, caller: str = "myops.pack") -> Format | None:
    if weights is None:
        return None
    if not formats.is_name(weights):
        raise ValueError(
            f"{caller}: weights must be None, {formats.listed_names()}, but got {weights!r}"
        )
    return formats.BY_NAME[weights]


def _matches(path: str, pattern: str) -> bool:
    return any(fnmatch.fnmatchcase(path, glob) for glob in (pattern, f"*.{pattern}"))


def endings_of(paths: Iterable[str]) -> set[str]:
    """Each path, with and without its parents."""
    split = (path.split(".") for path in paths)
    return {".".join(parts[first:]) for parts in split for first in range(len(parts))}


def excluded_modules(model: nn.Module, exclude: Iterable[str] | str) -> set[nn.Module]:
    modules = dict(model.named_modules(remove_duplicate=False))
    found: set[nn.Module] = set()
    for pattern in [exclude] if isinstance(exclude, str) else exclude:
        if not isinstance(pattern, str):
            raise TypeError(f"myops.pack: exclude holds names of modules, but got {pattern!r}")
        paths = [path for path in modules if _matches(path, pattern)]
        if not paths:
            raise ValueError(f"myops.pack: exclude={pattern!r} names no module of the model")
        found.update(module for path in paths for module in modules[path].modules())
    return found


def holders_among(modules: Iterable[nn.Module]) -> Holders:
    holders = collections.defaultdict(list)
    for module in modules:
        for parameter in vars(module).get("_parameters", {}).values():
            holders[id(parameter)].append(module)
    return holders


def _sharing_memory(model: nn.Module) -> set[int]:
    """The ids of the tensors that overlap another without being the same parameter."""
    spans = []
    for tensor in (*model.parameters(), *model.buffers()):
        is_plain = type(tensor) in (Tensor, nn.Parameter) and tensor.layout is torch.strided
        if is_plain and tensor.is_cpu and not tensor.is_nested and tensor.numel():
            last = sum(
                (size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True)
            )
            start = tensor.data_ptr()
            spans.append((start, start + (last + 1) * tensor.itemsize, id(tensor)))
    found, reach, furthest = set(), 0, 0
    for start, end, key in sorted(spans):
        if start < reach:
            found |= {key, furthest}
        if end > reach:
            reach, furthest = end, key
    return found


def reason_to_skip(layer: nn.Module, format: Format | None) -> str | None:
    weight = layer._parameters.get("weight")
    if weight is None:
        return "the weight is parametrized"
    if format and weight.dtype in DTYPES and weight.dtype not in format.dtypes:
        return f"{str(weight.dtype).removeprefix('torch.')} is not quantized"
    if isinstance(weight, PackedWeight):
        held = weight.matrix.format
        return f"the weight is already {held.name}" if held else None
    if type(weight) is not nn.Parameter:
        return f"the weight is a {type(weight).__name__}"
    is_convolution = isinstance(layer, convolutions.LAYERS)
    if (weight.dim() > 2) != is_convolution:
        return f"the weight has {weight.dim()} dimensions"
    reason = reason_not_to_pack(weight, asks_policy=not format)
    return reason or (convolutions.reason_for_fallback(layer) if is_convolution else None)


def _adapters(model: nn.Module) -> set[nn.Module]:
    """peft's, which it could not load from quantized bytes."""
    return {
        layer
        for module in model.modules()
        for name in getattr(type(module), "adapter_layer_names", ())
        if isinstance(adapters := getattr(module, name, None), nn.Module)
        for layer in adapters.modules()
    }


def _reason_for_floats(layer: Any, format: Format, adapters: set[nn.Module]) -> str | None:
    if isinstance(layer, convolutions.LAYERS):
        return "convolutions are not quantized"
    if layer in adapters:
        return "adapters are not quantized"
    out_features, in_features = layer.weight.shape[:: -1 if is_conv1d(layer) else 1]
    is_narrow = out_features < format.least_out_features or in_features < format.least_in_features
    return "it is too narrow to gain from quantizing" if is_narrow else None


def _exclude_for_training(layers: dict[str, Any]) -> tuple[str, ...]:
    """Short patterns for the layers that are trained, if others are frozen."""
    frozen = [path for path, layer in layers.items() if not layer.weight.requires_grad]
    endings = endings_of(frozen)
    patterns = set()
    for path in layers.keys() - set(frozen) if frozen else ():
        parts = path.split(".")
        # peft ends each path with the adapter's name.
        tried = (".".join(parts[first:]) for first in reversed(range(max(len(parts) - 1, 1))))
        patterns.add(next((ending for ending in tried if ending not in endings), path))
    return tuple(sorted(patterns))


def plan(
    model: nn.Module, format: Format | None, excluded: set[nn.Module], holders: Holders
) -> Plan:
    """Changes nothing, and reads no values."""
    sharing, adapters = _sharing_memory(model), _adapters(model)
    found, seen = Plan({}, {}, excluded), set()
    for path, layer in model.named_modules():
        if not is_layer(layer) or layer in excluded:
            continue
        weight = layer._parameters.get("weight")
        tied = holders[id(weight)]
        wanted = None if isinstance(layer, convolutions.LAYERS) else format
        if wanted and any(isinstance(module, nn.Embedding) for module in tied):
            wanted = formats.BY_BITS[wanted.bits_if_embedding]
        if isinstance(weight, PackedWeight) and wanted in (None, weight.matrix.format):
            continue
        reason = reason_to_skip(layer, wanted)
        if reason is None and id(weight) in sharing:
            reason = "the weight shares memory with another tensor"
        if reason is None and not excluded.isdisjoint(tied):
            reason = "the weight is tied to that of an excluded module"
        if reason:
            found.skipped[path] = reason
        elif id(weight) not in seen:
            seen.add(id(weight))
            for_floats = _reason_for_floats(layer, wanted or format, adapters) if format else None
            origin = Origin(
                path or type(layer).__name__, wanted.bits if wanted else None, for_floats
            )
            found.chosen[path] = Choice(layer, origin)
    trained = _exclude_for_training({path: choice.layer for path, choice in found.chosen.items()})
    for path, (layer, origin) in found.chosen.items():
        exclude = trained if trained and layer.weight.requires_grad else (path,) * bool(path)
        found.chosen[path] = Choice(layer, origin._replace(exclude=exclude))
    return found
