"""A tensor whose only copy of its values is a packed one."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import torch
from torch import Tensor, nn

from myops._library import control
from myops.packing import gradients
from myops.packing.layout import Matrix, View
from myops.packing.store import Store, refusal, refuse

if TYPE_CHECKING:
    from typing_extensions import Self

FIELDS = ("store", "place", "is_whole", "is_linear", "is_right_operand")
_OUR_ATTRIBUTES = (*FIELDS, gradients.HOOK, "_is_param")


class PackedTensor(Tensor):
    """What a `PackedWeight` holds, which is all that its rules need to import.

    Every instance is a `PackedWeight`, so a rule makes new ones through one that it was given.
    """

    store: Store
    place: View
    is_whole: bool
    is_linear: bool  # whole, and output by input features
    is_right_operand: bool  # whole, and input by output features

    def __new__(cls, data: Tensor, requires_grad: bool = True) -> Self:
        """As nn.Parameter, for tools that call `type(parameter)`. Plain values stay plain."""
        return nn.Parameter(data, requires_grad)  # type: ignore[return-value]

    def __init__(self, data: Tensor, requires_grad: bool = True) -> None:
        pass

    @classmethod
    def on(cls, store: Store, place: View | None = None) -> Self:
        matrix, whole = store.matrix, store.matrix.whole
        place = place or whole
        weight = Tensor._make_wrapper_subclass(
            cls, *place, dtype=matrix.dtype, device=store.panels.device
        )
        if not store.is_traced and store.panels.is_cpu:
            # It has no memory, and `plain.data = weight` would take it.
            storage: Any = weight.untyped_storage()
            control.forbid_data(storage, refusal("lend its memory"))
            storage.is_shared = store.is_shared  # where that error would end the process
        weight.store, weight.place, weight.is_whole = store, place, place == whole
        is_flipped = place == (matrix.shape[::-1], matrix.strides[::-1], 0)
        is_matrix = not (matrix.taps or matrix.experts)
        is_straight, is_flipped = weight.is_whole and is_matrix, is_flipped and is_matrix
        weight.is_linear = is_flipped if matrix.is_transposed else is_straight
        weight.is_right_operand = is_straight if matrix.is_transposed else is_flipped
        return weight

    @classmethod
    def wrapped(
        cls,
        store: Store,
        requires_grad: bool | None = None,
        attributes: Mapping[str, Any] | None = None,
        place: View | None = None,
    ) -> Self:
        """A parameter, if `requires_grad` is given."""
        importlib.import_module("myops.packing.torch_hooks")
        with torch.inference_mode(False):
            weight: Any = cls.on(store, place)
            if requires_grad is not None:  # as nn.Parameter would, without a second tensor
                weight._is_param = True
                with torch._C.DisableTorchFunctionSubclass():
                    weight.requires_grad_(requires_grad)
        vars(weight).update(attributes or {})
        return weight

    @property
    def panels(self) -> Tensor:
        return self.store.panels

    @property
    def matrix(self) -> Matrix:
        return self.store.matrix

    def unpack(self) -> Tensor:
        """A plain copy of the values."""
        whole = self.matrix.unpack(self.panels)
        return whole if self.is_whole else whole.as_strided(*self.place)

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        bits = f", bits={self.matrix.bits}" if self.matrix.bits else ""
        return f"PackedWeight(size={self.place.shape}, dtype={self.matrix.dtype}{bits})"

    def as_subclass(self, cls: type) -> NoReturn:
        refuse("become another class of tensor")

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        gradients.refuse(self, self.store)  # nn.Parameter calls this, whatever the flag
        return super().requires_grad_(requires_grad)

    # Tracing

    def __tensor_flatten__(self) -> tuple[list[str], tuple[Matrix, View]]:
        return ["panels"], (self.matrix, self.place)

    @classmethod
    def __tensor_unflatten__(
        cls, inner: Mapping[str, Tensor], description: tuple[Matrix, View], *_: object
    ) -> Self:
        matrix, place = description
        return cls.on(Store.around(inner["panels"], matrix), place)

    def _stable_hash_for_caching(self) -> str:
        return repr((self.matrix, self.place, self.panels.shape, self.requires_grad))


def attributes_of(tensor: Tensor) -> dict[str, Any]:
    """Those that users and libraries have set."""
    return {name: value for name, value in vars(tensor).items() if name not in _OUR_ATTRIBUTES}
