"""Takes a model's result apart into tensors, and builds one like it from other tensors.

It goes by the protocol of `copy`, so a result may be of any class: no one has to register it.
"""

import dataclasses
import enum
import operator
import types
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Build = Callable[[Sequence[Tensor]], Any]

_CONSTANTS = (
    *(type(None), int, float, complex, str, bytes, range, type, enum.Enum),
    *(types.FunctionType, types.BuiltinFunctionType),
    *(torch.dtype, torch.device, torch.layout, torch.memory_format),
)
_NUMBERS = {torch.SymInt: torch.int64, torch.SymFloat: torch.float64, torch.SymBool: torch.bool}


def take_apart(value: Any, tensors: list[Tensor]) -> Build:
    """Appends its tensors, each only once."""
    kind = type(value)
    if isinstance(value, Tensor):
        place = next((i for i, known in enumerate(tensors) if known is value), len(tensors))
        tensors[place : place + 1] = [value]
        return operator.itemgetter(place)
    if kind in _NUMBERS:
        held = take_apart(torch.scalar_tensor(value, dtype=_NUMBERS[kind]), tensors)
        return lambda given: held(given).item()
    if isinstance(value, _CONSTANTS):
        return lambda _: value
    if kind in (tuple, list, torch.Size):
        parts = [take_apart(part, tensors) for part in value]
        return lambda given: kind([part(given) for part in parts])
    if kind is dict:
        entries = [(key, take_apart(part, tensors)) for key, part in value.items()]
        return lambda given: {key: part(given) for key, part in entries}
    if isinstance(value, OrderedDict) and dataclasses.is_dataclass(value):
        return _take_model_output_apart(value, tensors)
    return _take_object_apart(value, tensors)


def _take_model_output_apart(value: Any, tensors: list[Tensor]) -> Build:
    """transformers' own. Its constructor would take a tenth as long as a short query."""
    kind, absent = type(value), {name: None for name, field in vars(value).items() if field is None}
    attributes = take_apart(
        {n: field for n, field in vars(value).items() if n not in absent}, tensors
    )
    keys = [key for key in value if value[key] is vars(value).get(key)]
    if len(keys) < len(value):
        return _take_object_apart(value, tensors)

    def build(given: Sequence[Tensor]) -> Any:
        made, fields = OrderedDict.__new__(kind), attributes(given)
        made.__dict__.update(absent, **fields)
        for key in keys:
            OrderedDict.__setitem__(made, key, fields[key])
        return made

    return build


def _take_object_apart(value: Any, tensors: list[Tensor]) -> Build:
    recipe: list[Any] = [*value.__reduce_ex__(4), None, None, None]
    create, arguments, state, elements, entries = recipe[:5]
    parts = take_apart((arguments, state, list(elements or ()), dict(entries or ())), tensors)
    has_setstate = hasattr(value, "__setstate__")

    def build(given: Sequence[Tensor]) -> Any:
        arguments, state, elements, entries = parts(given)
        made = create(*arguments)
        if state is not None and has_setstate:
            made.__setstate__(state)
        elif state is not None:
            attributes, slots = state if isinstance(state, tuple) else (state, None)
            for name, attribute in {**(attributes or {}), **(slots or {})}.items():
                object.__setattr__(made, name, attribute)
        for element in elements:
            made.append(element)
        for key, entry in entries.items():
            made[key] = entry
        return made

    return build
