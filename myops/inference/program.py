"""A compiled library, with its weights and all that a call of it needs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from myops._library import control
from myops.inference.cache import Manifest
from myops.inference.guards import Guard
from myops.inference.tracing import Trace
from myops.packing.weight import PackedWeight

_locate_tokens = control.locate_tokens.default


class Request(NamedTuple):
    mask: int | None  # the place of `attention_mask` among the inputs
    tokens: int | None  # and of the first input whose positions it hides
    zeroes_padding: bool
    is_batch_invariant: bool


def plain_weights(trace: Trace) -> list[Tensor]:
    return [w.panels if isinstance(w, PackedWeight) else w.detach() for w in trace.weights]


class Program:
    def __init__(self, trace: Trace, request: Request, library: Path, manifest: Manifest) -> None:
        self._run = torch.classes._myops.Program(str(library), plain_weights(trace)).run
        self._build_result, self._mask, self._always = trace.build_result, request.mask, manifest.always
        self._traced, self._compiled = trace.guard, Guard(manifest.guard)
        self._record = 0  # calls that could skip their padding, less those that could not

    def serves(self, sizes: Sequence[int]) -> bool:
        return self._traced.holds(sizes) and self._compiled.holds(sizes)

    def __call__(self, inputs: list[Tensor]) -> Any:
        if self._always is None or self._mask is None:
            return self._build_result(self._run(inputs))
        mask = inputs[self._mask]
        # The last output says whether the model has hidden all that was skipped. One that keeps
        # failing at that is not tried again.
        if self._record > -3:
            tokens = _locate_tokens(mask, self._always)
            if tokens[0].numel():
                outputs = self._run(inputs + tokens)
                if outputs[-1].item():
                    self._record += 1
                    return self._build_result(outputs)
                self._record -= 1
        return self._build_result(self._run(inputs + _locate_tokens(torch.ones_like(mask), [])))
