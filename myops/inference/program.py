"""A compiled library, with its weights and all that a call of it needs."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from myops.inference.cache import Manifest
from myops.inference.guards import Guard
from myops.inference.tracing import Trace
from myops.packing.weight import PackedWeight


class Request(NamedTuple):
    mask: int | None  # the place of `attention_mask` among the inputs
    tokens: int | None  # and of `input_ids` or `inputs_embeds`, which are as long
    zeroes_padding: bool
    is_batch_invariant: bool


def plain_weights(trace: Trace) -> list[Tensor]:
    return [w.panels if isinstance(w, PackedWeight) else w.detach() for w in trace.weights]


class Program:
    def __init__(self, trace: Trace, request: Request, library: Path, manifest: Manifest) -> None:
        skipping = (None, []) if manifest.always is None else (request.mask, manifest.always)
        weights = plain_weights(trace)
        # A recording would keep the header of a weight that another process packs anew.
        can_be_recorded = manifest.can_be_recorded and not any(w.is_shared() for w in weights)
        has_images = any(isinstance(w, PackedWeight) and w.matrix.taps for w in trace.weights)
        native = torch.classes._myops.Program(
            str(library), can_be_recorded, has_images, weights, *skipping
        )
        self.run, self.step = native.run, native.step
        self.build_result = trace.build_result
        self._guards = trace.guard, Guard(manifest.guard)

    def serves(self, sizes: Sequence[int]) -> bool:
        return all(guard.holds(sizes) for guard in self._guards)
