"""A call's arguments, as tensors and a structure that can be compared with another call's."""

import contextlib
import enum
import inspect
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

_CONSTANTS = frozenset({type(None), bool, int, str, torch.dtype, torch.device})


class CannotCompile(Exception):
    """Its message completes "This call runs eagerly, because"."""


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}"


def _check(tensor: Tensor) -> None:
    if not tensor.is_cpu:
        raise CannotCompile(f"an input is on the {tensor.device.type} device")
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise CannotCompile("an input is sparse or nested")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise CannotCompile("an input requires a gradient")


def flatten(value: Any, tensors: list[Tensor]) -> Any:
    """Appends the tensors, and returns all the rest except for their sizes."""
    kind = type(value)
    if kind is Tensor or kind is nn.Parameter:
        _check(value)
        tensors.append(value)
        return Tensor, value.dtype, value.ndim
    if kind in _CONSTANTS or isinstance(value, enum.Enum):
        return kind, value
    if kind is float:
        return kind, value.hex()  # which equals itself if it is NaN, and tells -0 from 0
    if kind is tuple or kind is list:
        return kind, *[flatten(element, tensors) for element in value]
    if kind is dict:
        return kind, *[(key, flatten(element, tensors)) for key, element in value.items()]
    leaves, spec = pytree.tree_flatten(value)
    if spec.is_leaf() or not isinstance(value, tuple | dict):
        raise CannotCompile(f"an argument is a {kind.__name__}")
    return pytree.TreeSpec, _Spec(spec), flatten(leaves, tensors)


class _Spec:
    """A `TreeSpec` may hold lists, which cannot be hashed."""

    def __init__(self, spec: pytree.TreeSpec) -> None:
        self.spec = spec

    def __hash__(self) -> int:
        return hash(self.spec.type)

    def __eq__(self, other: Any) -> bool:
        return self.spec == other.spec


def unflatten(structure: Any, tensors: Iterator[Any]) -> Any:
    kind, *parts = structure
    if kind is Tensor:
        return next(tensors)
    if kind is float:
        return float.fromhex(parts[0])
    if kind is tuple or kind is list:
        return kind(unflatten(part, tensors) for part in parts)
    if kind is dict:
        return {key: unflatten(part, tensors) for key, part in parts}
    if kind is pytree.TreeSpec:
        return parts[0].spec.unflatten(unflatten(parts[1], tensors))
    return parts[0]


def parameter_names(model: nn.Module, last_kind: int) -> list[str]:
    try:
        parameters = inspect.signature(model.forward).parameters.values()
    except ValueError:  # TorchScript's
        return []
    return [s.name for s in parameters if s.kind <= last_kind and s.kind != s.VAR_POSITIONAL]


def _named(model: nn.Module, args: Any, kwargs: Any) -> list[tuple[str, Any]]:
    names = parameter_names(model, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    names += [f"argument {place}" for place in range(len(names), len(args))]
    return [*zip(names, args, strict=False), *kwargs.items()]


def named_leaves(model: nn.Module, args: Any, kwargs: Any) -> Iterator[tuple[str, Any]]:
    """In the order of `flatten`, each with the name of its parameter or its key."""
    for name, value in _named(model, args, kwargs):
        for path, leaf in pytree.tree_leaves_with_path(value):
            yield str(getattr(path[-1], "key", name)) if path else name, leaf


def _kind_of(value: Any) -> str:
    if not isinstance(value, Tensor) or value.is_nested:
        return type(value).__name__
    device = "" if value.is_cpu else f" on {value.device.type}"
    return f"{str(value.dtype).removeprefix('torch.')} {list(value.shape)}{device}"


def summary(model: nn.Module, args: Any, kwargs: Any) -> str:
    """Such as "input_ids: int64 [2, 7], labels: list"."""
    given = [(name, value) for name, value in _named(model, args, kwargs) if value is not None]
    return ", ".join(f"{name}: {_kind_of(value)}" for name, value in given) or "none"


@contextlib.contextmanager
def naming_them(model: nn.Module, args: Any, kwargs: Any) -> Iterator[None]:
    """Adds the arguments to an error that the model raises for them."""
    try:
        yield
    except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
        if type(error).__module__ != "builtins":  # which its caller may be waiting for
            raise
        raise (TypeError if isinstance(error, AttributeError) else type(error))(
            f"myops.optimize: {type(model).__name__} does not take these inputs "
            f"({summary(model, args, kwargs)}): {first_line(error)}"
        ) from error
