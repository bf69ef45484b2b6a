"""Feeds tokens to a model with one cache: natively, or else eagerly."""

import math
import sys
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutput

from myops.inference import arguments
from myops.inference.arguments import CannotCompile, first_line
from myops.inference.generation import caches
from myops.inference.generation.context import Context
from myops.inference.generation.decoder import Decoder, too_long
from myops.inference.generation.traced import StepInputs
from myops.inference.program import Program

# A prompt goes in pieces of this many rows, so that its mask and activations stay small. Even
# experts that see an eighth of them are then bound by their arithmetic.
_MOST_ROWS = 1024
# A step with up to this many rows has loops too short to share out, and is worth recording.
_SMALL_ROWS = 64
# A mask's width is a multiple of this, so that as many steps have the same sizes.
_WIDTH_STEP = 256


def _repeats(part: Any, copies: int) -> bool:
    part = torch.as_tensor(part)
    return all(torch.equal(part[::copies], part[first::copies]) for first in range(1, copies))


class Session:
    def __init__(self, decoder: Decoder, cache: Any, context: Context) -> None:
        self._decoder, self._context, self.cache = decoder, context, cache
        self.length = int(cache.get_seq_length())
        self.limit = decoder.limit + context.positions_saved() if decoder.limit else math.inf
        self.is_eager = False
        self._pages: caches.Pages | None = None
        self._padding: list[int] = []
        self._source: tuple[Tensor, ...] = ()

    def start(self, tokens: Tensor, keep: int, copies: int) -> Tensor:
        """`feed`, which runs each group of `copies` sequences only once if they are equal."""
        whole = self._context
        is_new = not any(part.get_seq_length() for part in caches.parts_of(self.cache))
        if not (
            copies > 1 and is_new and all(_repeats(p, copies) for p in (tokens, *whole.parts()))
        ):
            return self.feed(tokens, keep)
        self._context = whole.every(copies)
        logits = self.feed(tokens[::copies], keep)
        self._context, self._pages = whole, None
        self.cache.batch_repeat_interleave(copies)
        return logits.repeat_interleave(copies, 0)

    def feed(self, tokens: Tensor, keep: int) -> Tensor:
        """Takes tokens or their embeddings, and gives float32 logits for the last `keep`."""
        decoder, began = self._decoder, self.length
        batch, count = tokens.shape[:2]
        if decoder.limit and began + count > self.limit:
            reached = int(began + count + decoder.limit - self.limit)
            raise too_long(decoder.model, "the context", reached, decoder.limit)
        self._context.cover(began + count)
        piece = max(_MOST_ROWS // batch, _SMALL_ROWS)
        # Tokens of some types may see later ones.
        is_causal = decoder.is_causal and "token_type_ids" not in self._context.along
        if count <= piece or keep > piece or not is_causal:
            return self._step(tokens, keep)
        *early, last = tokens.tensor_split(list(range(count % piece or piece, count, piece)), 1)
        try:
            for part in early:
                self._step(part, 1)
            return self._step(last, keep)
        except BaseException:
            if not any(self.cache.is_sliding):
                self.crop(self.length - began)
            raise

    def crop(self, count: int) -> None:
        self.length -= count
        if self._pages and self._pages.is_whole:
            self._pages.native.crop(0, len(self._decoder.layout[0]), count)
        else:
            self.cache.crop(-count)

    def reorder(self, sequences: list[int]) -> None:
        """Among those with one prompt, which share their cross-attention."""
        if self._pages and self._pages.is_whole:
            self._pages.native.select(0, len(self._decoder.layout[0]), sequences)
        else:
            self.cache.reorder_cache(torch.tensor(sequences))

    def _step(self, tokens: Tensor, keep: int) -> Tensor:
        end = self.length + tokens.shape[1]
        along = {
            n: torch.from_numpy(a[:, self.length : end]) for n, a in self._context.along.items()
        }
        logits = reason = None
        if not self.is_eager:
            try:
                logits = self._natively(tokens, along, end, keep)
            except CannotCompile as refusal:
                reason = str(refusal)
        if logits is None:
            logits = self._eagerly(tokens, along, end, keep)
        if reason:  # only now is it clear that the input was not at fault
            self.is_eager = True
            self._decoder.warn("generate", reason)
        self.length = end
        return logits if logits.shape[1] == keep else logits[:, -keep:]

    def _eagerly(self, tokens: Tensor, along: dict[str, Tensor], end: int, keep: int) -> Tensor:
        model, context = self._decoder.model, self._context
        mask = torch.from_numpy(context.mask[:, :end])
        given = self._decoder.step.named(tokens, mask) | along
        if context.states is not None:
            given["encoder_outputs"] = BaseModelOutput(context.states)
        if context.source_mask is not None:
            given["attention_mask"] = context.source_mask
        if self._decoder.keeps_logits:
            given["logits_to_keep"] = keep
        self._decoder.eager_calls += 1
        with arguments.naming_them(model, (), given):
            return model(**given, cache=self.cache, use_cache=True, return_dict=True).logits.float()

    def _natively(self, tokens: Tensor, along: dict[str, Tensor], end: int, keep: int) -> Tensor:
        decoder = self._decoder
        batch, count = tokens.shape[:2]
        if not (self._pages and self._pages.is_whole):
            self._move_to_pages(batch)
        width, length, kept = end, None, None
        if decoder.takes_static_cache:
            # The model's tables may end at its limit.
            width = max(end, min(end + -end % _WIDTH_STEP, decoder.limit or sys.maxsize))
            length = torch.from_numpy(np.array(self.length))
        if decoder.keeps_logits:
            kept = torch.from_numpy(np.arange(count - keep, count))
        mask = np.zeros((batch, width), np.int64)
        mask[:, :end] = self._context.mask[:, :end]
        inputs = StepInputs(tokens, torch.from_numpy(mask), length, kept, along, self._source)
        program, tensors = decoder.program_for(inputs)
        return self._run(program, tensors, self._padding, batch * count <= _SMALL_ROWS)[0]

    def _run(
        self, program: Program, inputs: list[Tensor], padding: list[int], is_small: bool
    ) -> Any:
        assert self._pages
        try:
            return program.step(self._pages.native, inputs, padding, is_small)
        except RuntimeError as error:  # such as a token out of range, which the model names
            raise CannotCompile(f"its code has failed ({first_line(error)})") from error

    def _move_to_pages(self, batch: int) -> None:
        decoder, states, paddings = self._decoder, self._context.states, self._context.paddings()
        self._pages = caches.paged(self.cache, decoder.layout, decoder.narrows, paddings, batch)
        self._padding = paddings[0]
        if states is None:
            return
        held = self.cache.cross_attention_cache.get_seq_length()
        if held not in (0, states.size(1)):
            raise ValueError(
                f"myops.optimize: the cache is for {held} positions of the encoder, but the "
                f"input has {states.size(1)}"
            )
        if not held:
            self._run(decoder.filling_program(states), [states], paddings[1], is_small=False)
        self.cache.is_updated.update(dict.fromkeys(range(len(decoder.layout[1])), True))
        self._source = decoder.source_inputs(states, self._context.source_mask)
