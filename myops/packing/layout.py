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


class Matrix(NamedTuple):
    """The dense tensor that a packed weight stands for."""

    out_features: int
    in_features: int  # of a convolution: the channels of each tap in turn
    dtype: torch.dtype
    is_transposed: bool  # input by output features, as in transformers' Conv1D
    taps: tuple[int, ...] = ()  # of a convolution
    has_channels_last: bool = False

    @staticmethod
    def of(values: Tensor, is_transposed: bool) -> Matrix:
        rows, *others = values.shape[::-1] if is_transposed else values.shape
        has_channels_last = suggest_memory_format(values) != torch.contiguous_format
        taps = tuple(others[1:])
        return Matrix(rows, math.prod(others), values.dtype, is_transposed, taps, has_channels_last)

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = self.out_features, self.in_features // math.prod(self.taps), *self.taps
        return sizes[::-1] if self.is_transposed else sizes

    @property
    def strides(self) -> tuple[int, ...]:
        if not self.taps:
            return self.shape[1], 1
        make = (
            make_channels_last_strides_for
            if self.has_channels_last
            else make_contiguous_strides_for
        )
        return tuple(make(self.shape))

    def by_output(self, values: Tensor) -> Tensor:
        return values.T if self.is_transposed else values.movedim(1, -1).flatten(1)

    def plain(self, by_output: Tensor) -> Tensor:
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
