"""transformers' `generate`, on a stand-in for the model whose steps are compiled."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

from torch import nn
from transformers import GenerationMixin, PreTrainedModel
from transformers.generation import GenerateDecoderOnlyOutput

from myops.inference import state
from myops.inference.arguments import CannotCompile
from myops.inference.generation.decoder import Decoder
from myops.inference.generation.stand_in import StandIn


def _generators_in(module: nn.Module, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """They may lie within a wrapper, such as peft's, or in a model with a `generate` of its own."""
    if isinstance(module, GenerationMixin) and isinstance(module, PreTrainedModel):
        yield path
        if type(module).generate is GenerationMixin.generate:
            return
    for name, child in module.named_children():
        yield from _generators_in(child, (*path, name))


def _with_replaced(parent: nn.Module, path: tuple[str, ...], module: nn.Module) -> Any:
    if not path:
        return module
    twin = copy.copy(parent)
    child = _with_replaced(getattr(parent, path[0]), path[1:], module)
    vars(twin)["_modules"] = parent._modules | {path[0]: child}
    return twin


def _snapshot_of(model: nn.Module) -> state.State:
    hooks = [(*m._forward_pre_hooks, *m._forward_hooks) for m in model.modules()]
    return state.stamp(model) | {"hooks": hooks}


def _watch(model: nn.Module) -> Callable[[], str | None]:
    before = _snapshot_of(model)
    return lambda: state.first_change(before, _snapshot_of(model))


class Generation:
    """What all calls of one optimized model share. `warn` takes what runs eagerly, and why."""

    def __init__(self, model: nn.Module, name: str, warn: Callable[[str, str], None]) -> None:
        self._model = model
        self._decoders = {
            path: Decoder(model.get_submodule(".".join(path)), name, warn)
            for path in _generators_in(model)
        }
        if not self._decoders:
            raise CannotCompile("it is not that of transformers")
        if "cache" not in GenerateDecoderOnlyOutput.__dataclass_fields__:
            raise CannotCompile("this version of transformers is too old")

    def eager_calls(self) -> int:
        """Of the model, each of which may have changed it."""
        return sum(decoder.eager_calls for decoder in self._decoders.values())

    def stand_in(self) -> Any:
        """For one call. It shares the model's submodules."""
        made = self._model
        for path, decoder in self._decoders.items():
            # A wrapper may add hooks, or switch adapters, around the call.
            change = _watch(decoder.model) if path else lambda: None
            made = _with_replaced(made, path, StandIn.of(decoder, change))
        return made
