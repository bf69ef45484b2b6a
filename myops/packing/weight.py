"""The packed weight, and how it is copied, pickled and sent to another process.

Stored files name this module, so its class and public functions have to stay here.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch import Tensor, nn

from myops.packing.dispatch import DispatchingTensor
from myops.packing.layout import Matrix, Role
from myops.packing.quantized import read_quantized
from myops.packing.store import Origin, Store
from myops.packing.tensor import attributes_of


class PackedWeight(DispatchingTensor):
    """A weight that `myops.pack` has packed, or a view of one.

    Products, convolutions and embeddings read the panels. Any other operator gets an unpacked copy,
    and if it writes to that, the panels are packed again.
    """

    # A pickle holds the quantized bytes, or values that are packed for the processor that loads it.

    def __reduce_ex__(self, protocol: Any) -> Any:
        matrix, is_parameter = self.matrix, isinstance(self, nn.Parameter)
        notes = (self.store.origin or Origin())._asdict(), attributes_of(self)
        if self.is_whole and matrix.bits:
            saved, requires_grad = self.panels.view(torch.uint8), _requires_grad(self)
            arguments = saved, matrix.dtype, matrix.is_transposed, requires_grad
            return quantized_weight, (
                *arguments,
                *notes,
                matrix.experts,
                matrix.has_channels_last,
            )
        if not is_parameter or not self.is_whole:
            plain = self.unpack().requires_grad_(self.requires_grad)
            return (
                nn.Parameter(plain, self.requires_grad) if is_parameter else plain
            ).__reduce_ex__(protocol)
        is_transposed, *role = matrix.role
        return packed_parameter, (self.unpack(), is_transposed, self.requires_grad, *notes, *role)

    def __copy__(self) -> Tensor:
        return PackedWeight.wrapped(
            self.store, _requires_grad(self), attributes_of(self), self.place
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        store = self.store
        if id(store) not in memo:
            with torch.inference_mode(False):
                memo[id(store)] = Store(
                    copy.deepcopy(store.panels, memo), store.matrix, store.origin
                )
        return PackedWeight.wrapped(memo[id(store)], _requires_grad(self), {}, self.place)


def _requires_grad(weight: PackedWeight) -> bool | None:
    return weight.requires_grad if isinstance(weight, nn.Parameter) else None


# Pickles name the next two functions. Those of version 1 end before `origin`.


def packed_parameter(
    values: Tensor,
    is_transposed: bool,
    requires_grad: bool,
    origin: Mapping[str, Any] | None = None,
    attributes: Mapping[str, Any] | None = None,
    is_table: bool = False,
    is_stack: bool = False,
) -> PackedWeight:
    matrix = Matrix.of(values, Role(is_transposed, is_table, is_stack))
    store = Store.of(values, matrix, Origin(**origin or {}))
    return PackedWeight.wrapped(store, requires_grad, attributes)


def quantized_weight(
    saved: Tensor,
    dtype: torch.dtype,
    is_transposed: bool,
    requires_grad: bool | None = None,
    origin: Mapping[str, Any] | None = None,
    attributes: Mapping[str, Any] | None = None,
    experts: int = 0,
    has_channels_last: bool = False,
) -> PackedWeight:
    like = Matrix(0, 0, dtype, is_transposed, (), has_channels_last, experts=experts)
    store = read_quantized(saved, like)
    store.origin = Origin(**origin) if origin else store.origin
    return PackedWeight.wrapped(store, requires_grad, attributes)


torch.serialization.add_safe_globals([packed_parameter, quantized_weight])


# Another process gets the panels in shared memory, as it gets any tensor.


def _received(panels: Tensor, matrix: Matrix, origin: Origin | None, *others: Any) -> PackedWeight:
    return PackedWeight.wrapped(Store.around(panels, matrix, origin), *others)


def _send(weight: PackedWeight) -> Any:
    store, others = weight.store, (_requires_grad(weight), None, weight.place)
    return _received, (store.panels, store.matrix, store.origin, *others)


ForkingPickler.register(PackedWeight, _send)
