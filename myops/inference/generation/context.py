"""What a model takes beside its new tokens and its cache."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from myops.inference.arguments import CannotCompile

# What has a value for each token, and how that rises from one new token to the next.
ALONG_TOKENS = {"position_ids": 1, "decoder_position_ids": 1, "token_type_ids": 0}

_SPARE = 256  # positions that are made ahead


def _left_padding(mask: Any) -> list[int]:
    return np.asarray(mask != 0).argmax(1).tolist()


@dataclass
class Context:
    mask: Any  # an array of ones and zeros, from the first position on
    along: dict[str, Any]  # likewise, for the names above
    states: Tensor | None = None  # of the encoder
    source_mask: Tensor | None = None

    @staticmethod
    def of(
        given: dict[str, Any], batch: int, past: int, count: int, has_encoder: bool
    ) -> "Context":
        """From the arguments of a call with `count` new tokens."""
        mask = given.get("decoder_attention_mask" if has_encoder else "attention_mask")
        context = Context(np.ones((batch, past + count), np.int64), {})
        if mask is not None:
            if mask.shape != context.mask.shape:
                raise CannotCompile("its mask is not as long as its cache and its new tokens")
            context.mask *= (mask != 0).numpy()
        for name in ALONG_TOKENS:
            if (values := given.get(name)) is not None:
                if values.shape not in ((1, count), (batch, count)):
                    raise CannotCompile(f"its {name} have another size than its tokens")
                context.along[name] = np.zeros_like(context.mask)
                context.along[name][:, past:] = values.numpy()
        if has_encoder:
            context.states = given["encoder_outputs"][0]
            context.source_mask = given.get("attention_mask")
        return context

    def cover(self, end: int) -> None:
        if end <= self.mask.shape[1]:
            return
        further = np.arange(1, end + _SPARE - self.mask.shape[1] + 1)
        self.mask = np.hstack([self.mask, np.ones((len(self.mask), len(further)), np.int64)])
        for name, array in self.along.items():
            self.along[name] = np.hstack([array, array[:, -1:] + ALONG_TOKENS[name] * further])

    def positions_saved(self) -> int:
        """Where the model is told the positions, padding takes none."""
        positions = self.along.get("position_ids", self.along.get("decoder_position_ids"))
        return 0 if positions is None else positions.shape[1] - 1 - int(positions[:, -1].max())

    def paddings(self) -> tuple[list[int], list[int]]:
        """On the left, of the decoder's tokens and of the encoder's."""
        mask, states = self.source_mask, self.states
        hides_states = mask is not None and states is not None and mask.shape == states.shape[:2]
        return _left_padding(self.mask), _left_padding(mask) if hides_states else []

    def parts(self) -> list[Any]:
        held = self.mask, *self.along.values(), self.source_mask, self.states
        return [part for part in held if part is not None]

    def every(self, step: int) -> "Context":
        """With one of every `step` sequences."""
        along = {name: array[::step] for name, array in self.along.items()}
        source = [
            None if part is None else part[::step] for part in (self.states, self.source_mask)
        ]
        return Context(self.mask[::step], along, *source)
