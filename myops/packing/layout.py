"""How a layer's weight maps to the matrix that is packed."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch._prims_common import (
    make_channels_last_strides_for,
    make_contiguous_strides_for,
    suggest_memory_format,
)

from myops import policy
from myops._library import ops
from myops.packing.formats import BY_BITS, Format

DTYPES = (torch.float32, torch.float64, torch.bfloat16, torch.float16)


class Role(NamedTuple):
    """How a layer reads its weight."""

    is_transposed: bool = False  # input by output features, as in transformers' Conv1D
    is_table: bool = False  # a row at a time
    is_stack: bool = False  # with a matrix for each expert


class Matrix(NamedTuple):
    """The dense tensor that a packed weight stands for."""

    out_features: int
    in_features: int  # of a convolution: the channels of each tap in turn
    dtype: torch.dtype
    is_transposed: bool
    taps: tuple[int, ...] = ()  # of a convolution
    has_channels_last: bool = False
    bits: int | None = None  # the key of its format, if it is quantized
    is_table: bool = False
    experts: int = 0  # of a stack, whose packed matrices lie end to end

    @staticmethod
    def of(values: Tensor, role: Role, format: Format | None = None) -> Matrix:
        experts = len(values) if role.is_stack and values.dim() == 3 else 0
        sizes = values.shape[bool(experts) :]
        rows, *others = sizes[::-1] if role.is_transposed else sizes
        has_channels_last = suggest_memory_format(values) != torch.contiguous_format
        taps, dtype = tuple(others[1:]), values.dtype
        is_served = format and dtype in format.dtypes and (not taps or format.serves_convolutions)
        bits = format.bits if format and is_served else None
        layout = role.is_transposed, taps, has_channels_last, bits
        return Matrix(rows, math.prod(others), dtype, *layout, role.is_table and not taps, experts)

    @property
    def role(self) -> Role:
        return Role(self.is_transposed, self.is_table, bool(self.experts))

    def is_read_like(self, other: Matrix) -> bool:
        return self.role._replace(is_table=other.is_table) == other.role

    def encoded_like(self, other: Matrix) -> Matrix:
        return self._replace(bits=other.bits, is_table=other.is_table)

    @property
    def format(self) -> Format | None:
        return BY_BITS[self.bits] if self.bits else None

    @property
    def whole(self) -> View:
        return View(self.shape, self.strides, 0)

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = self.out_features, self.in_features // math.prod(self.taps), *self.taps
        sizes = sizes[::-1] if self.is_transposed else sizes
        return (self.experts, *sizes) if self.experts else sizes

    @property
    def strides(self) -> tuple[int, ...]:
        if not self.taps:
            rows, length = self.shape[-2:]
            return (rows * length, length, 1) if self.experts else (length, 1)
        make = (
            make_channels_last_strides_for
            if self.has_channels_last
            else make_contiguous_strides_for
        )
        return tuple(make(self.shape))

    def pack(self, values: Tensor) -> Tensor:
        if self.experts:
            parts = list(map(self._replace(experts=0).pack, values))
            # Ours asks for huge pages.
            return ops.cat([part.view(torch.uint8) for part in parts]).view(parts[0].dtype)
        rows = values.T if self.is_transposed else values.movedim(1, -1).flatten(1)
        if format := self.format:
            saved = ops.quantize_weight(rows, format.bits, self.is_table, self.taps)
            return saved.view(format.held_as)
        return ops.pack_weight(rows, self.is_table)

    def panels_of(self, expert: int, panels: Tensor) -> Tensor:
        return panels.view(self.experts, -1)[expert] if self.experts else panels

    def rows(self, panels: Tensor, indices: Tensor | None = None) -> Tensor:
        """Those of some output features, or of all."""
        return ops.unpack_weight(panels, self.out_features, self.in_features, indices, self.dtype)

    def unpack(self, panels: Tensor) -> Tensor:
        if self.experts:
            one = self._replace(experts=0)
            return torch.stack(list(map(one.unpack, panels.view(self.experts, -1))))
        by_output = self.rows(panels)
        if not self.taps:
            return by_output.T.contiguous() if self.is_transposed else by_output
        values = by_output.view(self.out_features, *self.taps, -1).movedim(-1, 1)
        dense = values if self.has_channels_last else values.contiguous()
        return dense.as_strided(self.shape, self.strides)


class View(NamedTuple):
    """Which elements of the matrix a tensor shows, as `as_strided` takes them."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int


def reason_not_to_pack(values: Tensor, asks_policy: bool = True) -> str | None:
    if not (values.is_cpu or values.is_meta):
        return f"the weight is on the {values.device.type} device"
    if values.dtype not in DTYPES or values.layout is not torch.strided or values.dim() < 2:
        return "the weight is not a dense floating-point matrix"
    if values.dim() > 2:
        is_usual = 0 not in values.shape and values.dim() <= 5
        return None if is_usual else "no convolution has such a weight"
    if not asks_policy:
        return None
    # Of a size at which packing cannot make up for kernels that are behind ATen's.
    square = torch.empty(64, 64, dtype=values.dtype, device="meta")
    return policy.reason_to_leave(ops.mm.default, (square, square), device="cpu")


def check_quantizable(name: str, values: Tensor, format: Format) -> None:
    if values.is_meta or not values.numel():
        return
    exponent = format.largest_exponent
    if not all(abs(float(bound)) <= 2.0**exponent for bound in values.detach().aminmax()):
        raise ValueError(
            f"myops.pack: cannot quantize {name}: a value is not finite, or above 2^{exponent}"
        )
