"""Moves a tensor between its padded form and its packed one, in which the sequences are one and the
positions are their tokens. Inductor fuses these steps into their neighbours."""

import math
from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch import Tensor

from myops.inference.padding.axes import Axis, Shape

aten = torch.ops.aten


class Tokens:
    """Holds what `locate_tokens` gives."""

    def __init__(self, extents: Shape, located: Sequence[Tensor]) -> None:
        self.owners, self.positions, self.starts, self.rows = located
        self._extents = extents

    def _size(self, expression: sympy.Expr, values: Sequence[Any]) -> Any:
        factors = (v for s, v in zip(self._extents, values, strict=True) if expression.has(s))
        return math.prod(factors, start=int(expression.subs(dict.fromkeys(self._extents, 1))))

    def padded_sizes(self, shape: Shape) -> list[Any]:
        return [self._size(size, self.rows.shape) for size in shape]

    def packed_sizes(self, shape: Shape) -> list[Any]:
        return [self._size(size, (1, self.owners.size(0))) for size in shape]

    def _cut(self, shape: Shape, axis: Axis) -> tuple[Shape, int, int]:
        """Into five dimensions, with those of the sequences and of the positions."""
        strides = [place.inner * math.prod(shape[place.dim + 1 :]) for place in axis]
        is_sequence_first = strides[0].has(self._extents[1])
        step = 1 if is_sequence_first else -1
        (outer, inner), (outer_extent, inner_extent) = strides[::step], self._extents[::step]
        first, middle = math.prod(shape) / (outer * outer_extent), outer / (inner * inner_extent)
        return [first, outer_extent, middle, inner_extent, inner], *(1, 3)[::step]  # type: ignore[return-value]

    def pack(self, padded: Tensor, shape: Shape, axis: Axis) -> Tensor:
        parts, sequence, position = self._cut(shape, axis)
        moved = padded.reshape(self.padded_sizes(parts)).permute(sequence, position, 0, 2, 4)
        chosen = aten._unsafe_index(moved, [self.owners, self.positions])
        return chosen.movedim(0, (position + 1) // 2).reshape(self.packed_sizes(shape))

    def pad(self, packed: Tensor, shape: Shape, axis: Axis) -> Tensor:
        """With zeros."""
        parts, sequence, position = self._cut(shape, axis)
        moved = packed.reshape(self.packed_sizes(parts)).select(sequence, 0)
        chosen = aten._unsafe_index(moved.movedim((position + 1) // 2, 0), [self.rows.clamp(min=0)])
        chosen = chosen.masked_fill((self.rows < 0)[:, :, None, None, None], 0)
        return chosen.movedim((0, 1), (sequence, position)).reshape(self.padded_sizes(shape))

    def are_skipped(self, sizes: Sequence[Any], axis: Axis) -> Tensor:
        """Broadcasts to a padded tensor of these sizes."""
        indices = []
        for (dim, inner), extent in zip(axis, self.rows.shape, strict=True):
            index = torch.arange(sizes[dim])
            if inner != 1 or str(sizes[dim]) != str(extent):
                index = index // self.padded_sizes([inner])[0] % extent
            indices.append(index.view([-1 if other == dim else 1 for other in range(len(sizes))]))
        return aten._unsafe_index(self.rows, indices) < 0
