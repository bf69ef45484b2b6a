"""What a model keeps from one call to the next, which an exported graph would freeze."""

import collections
import contextlib
import types
from collections.abc import Iterator, Mapping
from logging import Logger
from typing import Any

import torch
from torch import Tensor, nn

State = dict[str, Any]  # tensors and plain values, by their paths

_NUMBERS = (bool, int, float, complex, torch.SymBool, torch.SymInt, torch.SymFloat)
_CODE = (nn.Module, type, types.FunctionType, types.MethodType, types.ModuleType)
_LEAVES = (*_NUMBERS, *_CODE, Tensor, type(None), str, bytes, torch.dtype, torch.Generator, Logger)
# What every module has, a recurrent layer's lists of its parameters, and `generate`'s settings.
_UNREAD = {*vars(nn.Module()), "_flat_weights", "_flat_weight_refs", "generation_config"}
_MOST_DEPTH = 6  # a KV cache's tensors lie 4 deep


def _parts(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple | collections.deque):
        return dict(enumerate(value)) | {"length": len(value)}
    if hasattr(value, "__dict__"):
        return vars(value)
    with contextlib.suppress(TypeError):  # what a copy gets of a set, an iterator or an array
        return dict(enumerate(value.__reduce_ex__(2)[1:3]))
    return {}


def _leaves(path: str, value: Any, seen: dict[int, Any], depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, _LEAVES):
        yield path, value
    elif depth and id(value) not in seen:
        seen[id(value)] = value
        for key, part in list(_parts(value).items()):
            yield from _leaves(f"{path}.{key}", part, seen, depth - 1)


def state_of(model: nn.Module) -> State:
    found, seen = State(), dict[int, Any]()
    for path, module in model.named_modules():
        for name, value in (vars(module) | module._parameters | module._buffers).items():
            # The hooks of weight_norm, spectral_norm and pruning make it anew before each use.
            is_derived = f"{name}_v" in module._parameters or f"{name}_orig" in module._parameters
            if name not in _UNREAD and not is_derived:
                found.update(_leaves(f"{path}.{name}".lstrip("."), value, seen, _MOST_DEPTH))
    return found


def first_change(before: State, after: State) -> str | None:
    """The path of an entry that has been assigned."""
    paths = before | after
    return next((path for path in paths if not _is_same(before.get(path), after.get(path))), None)


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (type(old) is type(new) and not isinstance(old, Tensor) and old == new)


def stamp(model: nn.Module) -> State:
    """With a count of each tensor's writes."""
    state = state_of(model)
    with torch._C.DisableTorchFunctionSubclass():
        tensors = {path: t for path, t in state.items() if isinstance(t, Tensor)}
        return state | {
            f"{path}#": t._version for path, t in tensors.items() if not t.is_inference()
        }
