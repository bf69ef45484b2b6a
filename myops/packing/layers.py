"""Finds the layers of a model whose weights can be packed, and packs them."""

import collections
import contextlib
import fnmatch
import warnings
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from myops._memory import keep_freed_blocks
from myops.packing import convolutions
from myops.packing.weight import PackedWeight, become, packed_parameter, reason_not_to_pack

Model = TypeVar("Model", bound=nn.Module)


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


def _reason_to_skip(layer: nn.Module) -> str | None:
    weight = layer._parameters.get("weight")
    if weight is None:
        return "the weight is parametrized"
    if type(weight) is not nn.Parameter:
        return f"the weight is a {type(weight).__name__}"
    is_convolution = isinstance(layer, convolutions.LAYERS)
    if (weight.dim() > 2) != is_convolution:
        return f"the weight has {weight.dim()} dimensions"
    reason = reason_not_to_pack(weight)
    return reason or (convolutions.reason_to_leave(layer) if is_convolution else None)


def _save_plain(module: nn.Module, saved: dict[str, Any], prefix: str, _: Any) -> None:
    for attribute, weight in module._parameters.items():
        key = prefix + attribute
        if isinstance(saved.get(key), PackedWeight) and saved[key] is not weight:  # keep_vars
            # Tied weights share one tensor, by which savers know them.
            first_key, first = weight.__dict__.get("_saved_as", (None, lambda: None))
            values = first()
            if values is None or saved.get(first_key) is not values:
                values = saved[key].unpack()
                weight.__dict__["_saved_as"] = key, weakref.ref(values)
            saved[key] = values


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


def _replace(holders: list[_Holder], layer: nn.Module) -> None:
    weight: Any = layer.weight
    packed = packed_parameter(weight, _is_conv1d(layer), weight.requires_grad)
    vars(packed).update(vars(weight) | vars(packed))
    # Holders outside the model follow, unless a view, a graph or a compiler still has the weight.
    with contextlib.suppress(RuntimeError):
        become(weight, packed)
        packed = weight
    for _, module, attribute in holders:
        module._parameters[attribute] = packed
        if _save_plain not in module._state_dict_hooks.values():
            module.register_state_dict_post_hook(_save_plain)
            module.register_load_state_dict_pre_hook(_pack_assigned)


def _holders(modules: dict[str, nn.Module]) -> Iterator[tuple[int, _Holder]]:
    for path, module in modules.items():
        for attribute, parameter in module._parameters.items():
            yield id(parameter), _Holder(path, module, attribute)


def pack(model: Model, weights: str | None = None, exclude: Iterable[str] | str = ()) -> Model:
    """Packs, in place, the weight of every linear layer and convolution, for inference.

    Each weight keeps its dtype and its values, and a row's result no longer depends on its batch.
    `exclude` holds modules' names, the last parts of names, or patterns such as "*.attn.*". A
    warning names the layers that are skipped. Returns the model.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"myops.pack: expected a torch.nn.Module, but got {type(model).__name__}")
    if weights is not None:
        raise ValueError(
            f"myops.pack: weights must be None, which keeps the dtype; got {weights!r}"
        )
    modules = dict(model.named_modules(remove_duplicate=False))
    excluded, sharing = _excluded(modules, exclude), _sharing_memory(model)
    holders = collections.defaultdict(list)
    for key, holder in _holders(modules):
        holders[key].append(holder)
    skipped = collections.defaultdict(list)
    for path, layer in model.named_modules():
        weight = layer._parameters.get("weight")
        if not _is_layer(layer) or layer in excluded or isinstance(weight, PackedWeight):
            continue
        reason = _reason_to_skip(layer)
        if reason is None and id(weight) in sharing:
            reason = "the weight shares memory with another tensor"
        if reason is None and any(own.module in excluded for own in holders[id(weight)]):
            reason = "the weight is tied to that of an excluded module"
        if reason is None:
            _replace(holders[id(weight)], layer)
        else:
            skipped[reason].append(path or type(layer).__name__)
    keep_freed_blocks()  # only now, so that the plain weights have gone back to the system
    for reason, paths in skipped.items():
        warnings.warn(f"myops.pack: skipped {', '.join(paths)}: {reason}", stacklevel=2)
    return model
