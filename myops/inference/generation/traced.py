"""The modules that are exported: a step of a model, and the filling of its cross-attention cache.

They give the model a cache that calls our operators. A model that takes transformers' static cache
sees one like it: the length so far is a value, so one recording serves many steps.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers.cache_utils import Cache, DynamicLayer, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from myops._library import control
from myops.inference.generation import interface

_NO_LAYER = -1  # which raises an error if it is read


class LayerShape(NamedTuple):
    """What a layer of the cache holds for each token."""

    heads: int
    key_size: int
    value_size: int
    dtype: torch.dtype

    @staticmethod
    def of(keys: Tensor, values: Tensor) -> "LayerShape":
        return LayerShape(keys.size(1), keys.size(3), values.size(3), keys.dtype)


class _Layer(DynamicLayer):
    def __init__(self, index: int, length: Any, width: Any) -> None:
        """Its keys have `width` positions, of which `length` are filled."""
        super().__init__()
        self.index, self.length, self.width = index, length, width
        self.token: Tensor | None = None

    def read(self, after: Tensor, batch: Any, shape: LayerShape) -> None:
        self.keys, self.values = (
            control.read_cache(
                after, self.index, are_values, [batch, shape.heads, self.width, size]
            )
            for are_values, size in ((False, shape.key_size), (True, shape.value_size))
        )
        self.is_initialized = True
        interface.note_source(self.keys, self.values, after, self.index)

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> Any:
        if self.is_initialized:
            raise RuntimeError(f"layer {self.index} of its cache is written twice")
        token = self.token = control.append_to_cache(key_states, value_states, self.index)
        self.length = self.length + key_states.size(2)
        self.read(token, key_states.size(0), LayerShape.of(key_states, value_states))
        return self.keys, self.values

    def get_seq_length(self) -> Any:
        return self.length

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return self.width, 0

    def get_max_length(self) -> int:
        return self.width if isinstance(self.length, Tensor) else -1


def _layers(first: int, count: int, length: Any, width: Any) -> Any:
    return Cache(layers=[_Layer(first + i, length, width) for i in range(count)])


class _Traced(nn.Module):
    def __init__(self, model: Any, own: int, cross: list[LayerShape | None]) -> None:
        """The cache has `own` layers for self-attention, and then those for cross-attention."""
        super().__init__()
        self.model, self.own, self.cross = model, own, cross

    def _get_name(self) -> str:
        return f"the {type(self).__name__.lower()} of {self.model._get_name()}"


class StepInputs(NamedTuple):
    tokens: Tensor  # or their embeddings
    mask: Tensor  # as wide as the keys
    length: Tensor | None  # before the tokens, unless they end with the mask
    kept: Tensor | None  # the tokens whose logits are wanted
    along: dict[str, Tensor]  # with a value for each token
    source: tuple[Tensor, ...]  # one as large as the encoder's output has rows, and any mask of it

    def tensors(self) -> list[Tensor]:
        """In the order of `arguments.flatten`."""
        given = [tensor for tensor in self[:4] if tensor is not None]
        return [*given, *self.along.values(), *self.source]

    def general(self) -> "StepInputs":
        """With sizes that differ from 1, and from each other where they can."""

        def like(tensor: Any, *sizes: int) -> Any:
            return None if tensor is None else tensor.new_empty(*sizes, *tensor.shape[len(sizes) :])

        along = {name: like(tensor, 2, 5) for name, tensor in self.along.items()}
        are_alike = len({tensor.shape for tensor in self.source}) < 2
        source = [like(t, 2, 11 if are_alike else t.size(1)) for t in self.source]
        given = like(self.tokens, 2, 5), like(self.mask, 2, 7), self.length, like(self.kept, 3)
        return StepInputs(*given, along, tuple(source))


class Step(_Traced):
    states: tuple[int, torch.dtype]  # the features of any encoder's

    def named(self, tokens: Tensor, mask: Tensor) -> dict[str, Any]:
        prefix = "decoder_" * bool(self.cross)
        name = "inputs_embeds" if tokens.ndim == 3 else "input_ids"
        return {prefix + name: tokens, f"{prefix}attention_mask": mask}

    def forward(self, *inputs: Any) -> Tensor:
        tokens, mask, length, kept, along, source = inputs
        (batch, count), width = tokens.shape[:2], mask.size(1)
        length = width - count if length is None else length
        cache = _layers(0, self.own, length, width)
        given = (
            self.named(tokens, mask) | along | ({} if kept is None else {"logits_to_keep": kept})
        )
        if source:
            positions, (features, dtype) = source[0].size(1), self.states
            cross = _layers(self.own, len(self.cross), positions, positions)
            for layer, shape in zip(cross.layers, self.cross, strict=True):
                if shape:
                    layer.read(torch.zeros(1, dtype=shape.dtype), batch, shape)
            cache = EncoderDecoderCache(cache, cross)
            sizes = [batch, 1, positions, features]
            unread = control.read_cache(torch.zeros(1, dtype=dtype), _NO_LAYER, False, sizes)
            given["encoder_outputs"] = BaseModelOutput(unread[:, 0])
            given.update(zip(["attention_mask"], source[1:], strict=False))
        with interface.used_by(self.model):
            return self.model(**given, cache=cache, use_cache=True, return_dict=True).logits.float()


class Fill(_Traced):
    def forward(self, states: Tensor) -> list[Tensor]:
        """Only what leads to the cross-attention's keys and values stays in the graph."""
        cross = _layers(self.own, len(self.cross), 0, states.size(1))
        self.model(
            decoder_input_ids=torch.zeros(states.size(0), 1, dtype=torch.int64),
            encoder_outputs=BaseModelOutput(states),
            cache=EncoderDecoderCache(_layers(0, self.own, 0, 1), cross),
            use_cache=True,
        )
        return [layer.token for layer in cross.layers if layer.token is not None]
