"""Turns a tensor into a packed one, or back, in place."""

from typing import Any

import torch
from torch import Tensor, nn

from myops._library import control
from myops.packing import gradients
from myops.packing.tensor import FIELDS, PackedTensor, attributes_of


def become(tensor: Any, other: Tensor) -> None:
    """`tensor.data = other`, for plain and packed tensors in any pairing. It keeps its identity,
    and so its ties, hooks and attributes."""
    is_parameter, kind = isinstance(tensor, nn.Parameter), type(other)
    if isinstance(other, PackedTensor) and isinstance(tensor, PackedTensor):
        other.store.origin = other.store.origin or tensor.store.origin
    fields = {name: vars(other)[name] for name in FIELDS if isinstance(other, PackedTensor)}
    gradients.stop_refusing(tensor)
    with torch._C.DisableTorchFunction():
        control.become(tensor, other)
    if fields:
        vars(tensor).update(fields, _is_param=is_parameter)
        tensor.__class__ = kind
        gradients.refuse(tensor, tensor.store)
    else:
        tensor.__class__ = nn.Parameter if is_parameter else Tensor
        tensor.__dict__ = attributes_of(tensor)
