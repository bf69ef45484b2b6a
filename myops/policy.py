"""Asks the policy of `enable()` about a call, without making it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import SymBool, SymFloat, SymInt, Tensor
from torch.utils._pytree import tree_leaves

from myops._library import control

if TYPE_CHECKING:
    from torch._ops import OpOverload


def _plain(argument: Any) -> Any:
    """A symbolic number's value is unknown, so one of its type stands for it."""
    if isinstance(argument, tuple | list):
        return list(map(_plain, argument)) or ()  # torch cannot pass an empty list as Any
    return {SymInt: 1, SymFloat: 1.0, SymBool: True}.get(type(argument), argument)


def processor() -> tuple[Any, ...]:
    """All about it that compiled code can depend on."""
    features = sorted(torch.cpu.get_capabilities().items())
    return control.cpu_capability(), torch.backends.cpu.get_cpu_capability(), features


def is_int16(precision: object, caller: str) -> bool:
    if not (precision is None or (isinstance(precision, str) and precision == "int16")):
        raise ValueError(f'{caller}: precision must be None or "int16", but got {precision!r}')
    return precision is not None


def reason_to_leave(
    overload: OpOverload,
    arguments: Sequence[Any],
    keywords: Mapping[str, Any] | None = None,
    *,
    cuda: bool = False,
    precision: str | None = None,
    device: str | None = None,
    features: Sequence[str] | None = None,
) -> str | None:
    """Why the call of `overload`'s twin would fall back to ATen, or None if it would be ours.

    The tensors may be fake or on the meta device, so a call may still fall back for its values or
    for overlap. `cuda` and `precision` are those of `enable`.

    `device` and `features` describe another machine: the features are names from
    `torch.cpu.get_capabilities()`, "amd" or "intel", the name of our kernels after "myops:",
    "mkl" if ATen has it, and "mkl_tuned" if that runs its kernels for Intel's processors.
    """
    rest = overload._schema.arguments[len(arguments) :]
    given = [*arguments, *((keywords or {}).get(slot.name, slot.default_value) for slot in rest)]
    devices = [leaf.device for leaf in tree_leaves(given) if isinstance(leaf, Tensor)]
    place = device or next((found for found in devices if found.type != "cpu"), "cpu")
    plain = list(map(_plain, given))
    int16 = is_int16(precision, "myops.policy")
    return control.fallback_reason(overload.name(), plain, place, cuda, features, int16)
