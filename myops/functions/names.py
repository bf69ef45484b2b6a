"""Dimension names: torch's own where it has them, else an attribute of the tensor."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

Names = tuple[str | None, ...]

TORCH_HAS_NAMES = hasattr(Tensor, "refine_names")


def of(tensor: Any) -> Names | None:
    if TORCH_HAS_NAMES:
        # Dynamo takes no named tensors, and cannot trace the question.
        return tensor.names if not torch.compiler.is_compiling() and tensor.has_names() else None
    return getattr(tensor, "names", None)


def without(tensor: Any) -> Tensor:
    return tensor.rename(None) if TORCH_HAS_NAMES and of(tensor) else tensor


def attach(tensor: Any, names: Names | None) -> Tensor:
    if names is not None:
        tensor.names = names
    elif of(tensor) is not None:
        tensor.names = (None,) * tensor.dim()
    return tensor


def checked(operator: str, names: Sequence[str | None], dims: int) -> Names:
    if isinstance(names, str) or not all(name is None or isinstance(name, str) for name in names):
        raise TypeError(f"myops.{operator}: names must be a sequence of strings or None: {names!r}")
    if len(names) != dims:
        raise RuntimeError(f"myops.{operator}: {len(names)} names for {dims} dimensions: {names}")
    given = [name for name in names if name is not None]
    if not all(name.isidentifier() for name in given):
        raise RuntimeError(f"myops.{operator}: names must be valid identifiers: {names}")
    if len(set(given)) != len(given):
        raise RuntimeError(f"myops.{operator}: duplicate names in {names}")
    return tuple(names)


def unified(tensors: Sequence[Tensor]) -> Names | None:
    """The names of cat's result. An input of size (0,) is skipped, as it is for sizes."""
    result = None
    for tensor in tensors:
        names = of(tensor)
        if names is None or (tensor.shape == (0,) and any(other.dim() > 1 for other in tensors)):
            continue
        result = result or names
        pairs = list(zip(result, checked("cat", names, tensor.dim()), strict=False))
        if len(names) != len(result) or any(a and b and a != b for a, b in pairs):
            raise RuntimeError(f"myops.cat: the names {result} and {names} do not match")
        result = checked("cat", [a or b for a, b in pairs], len(names))
    return result
