"""A layer after gelu under enable(). Real models reach the tail, where ours gives subnormals and
ATen's zeros."""

from collections.abc import Iterator
from functools import partial

import torch

import myops
from benchmarks.cases import Case, random


def cases() -> Iterator[Case]:
    def layer(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.gelu(x) @ weight.T

    for rows, depth, cols in ((1, 3072, 768), (32, 3072, 768), (1500, 1536, 384), (512, 3072, 768)):
        for mean, spread in ((-1, 2), (-3, 3.5), (-9, 4)):  # much as in Whisper tiny
            call = partial(layer, random(rows, depth) * spread + mean, random(cols, depth))
            name = f"gelu of {mean} ± {spread}, then {rows}x{depth}x{cols}"
            yield Case(name, call, call, 0.97, context=myops.use)
