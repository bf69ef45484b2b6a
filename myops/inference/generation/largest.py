"""`topk` over a vocabulary, for which ATen takes a fifth of a small model's step."""

from typing import Any

import numpy as np
import torch

_BLOCK = 128  # balances the two searches


def largest(scores: Any, count: int, offsets: Any) -> tuple[Any, Any]:
    """`topk` of `scores + offsets[..., None]` with the last two of its three dimensions as one.

    The `count` largest lie in the `count` blocks that have the largest maxima."""
    batch, groups, size = scores.shape
    starts = np.arange(0, size, _BLOCK)
    if groups * len(starts) > 4 * count:
        maxima = np.maximum.reduceat(scores, starts, 2) + offsets[..., None]
        blocks = maxima.reshape(batch, -1).argpartition(-count - 1)[:, -count - 1 :, None]
        group, block = np.divmod(blocks, len(starts))
        places, rows = block * _BLOCK + np.arange(_BLOCK), np.arange(batch)[:, None, None]
        near = scores[rows, group, np.minimum(places, size - 1)] + offsets[rows, group]
        near[places >= size] = -np.inf
        values, chosen = _topk(near, count + 1)
        if (values[:, :-1] > values[:, 1:]).all():  # or else ATen's order among equals decides
            places = (group * size + places).reshape(batch, -1)
            return values[:, :-1], places[rows[..., 0], chosen[:, :-1]]
    return _topk(scores + offsets[..., None], count)


def _topk(scores: Any, count: int) -> tuple[Any, Any]:
    values, places = torch.from_numpy(scores.reshape(len(scores), -1)).topk(count)
    return values.numpy(), places.numpy()
