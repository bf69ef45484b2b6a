"""transformers' `generate`, on a stand-in for the model whose steps are compiled."""

import copy
from collections.abc import Callable
from typing import Any

from torch import nn
from transformers import GenerationMixin, PreTrainedModel
from transformers.generation import GenerateDecoderOnlyOutput

from myops.inference import state
from myops.inference.arguments import CannotCompile
from myops.inference.generation.decoder import Decoder
from myops.inference.generation.stand_in import StandIn


def _path_to_generator(model: nn.Module) -> list[str]:
    """It may lie within a wrapper, such as peft's."""
    for path, module in model.named_modules():
        if isinstance(module, GenerationMixin) and isinstance(module, PreTrainedModel):
            return path.split(".") if path else []
    raise CannotCompile("it is not that of transformers")


def _with_replaced(parent: nn.Module, path: list[str], module: nn.Module) -> Any:
    if not path:
        return module
    twin = copy.copy(parent)
    child = _with_replaced(getattr(parent, path[0]), path[1:], module)
    vars(twin)["_modules"] = parent._modules | {path[0]: child}
    return twin


def _snapshot_of(model: nn.Module) -> state.State:
    hooks = [(*m._forward_pre_hooks, *m._forward_hooks) for m in model.modules()]
    return state.stamp(model) | {"hooks": hooks}


class Generation:
    """What all calls of one optimized model share. `warn` takes what runs eagerly, and why."""

    def __init__(self, model: nn.Module, name: str, warn: Callable[[str, str], None]) -> None:
        if "cache" not in GenerateDecoderOnlyOutput.__dataclass_fields__:
            raise CannotCompile("this version of transformers is too old")
        self._model, self._path = model, _path_to_generator(model)
        self._inner = model.get_submodule(".".join(self._path))
        self._decoder = Decoder(self._inner, name, warn)

    def eager_calls(self) -> int:
        """Of the model, each of which may have changed it."""
        return self._decoder.eager_calls

    def stand_in(self) -> Any:
        """For one call. It shares the model's submodules."""
        inner = StandIn.of(self._inner, self._decoder)
        if self._path:  # a wrapper may add hooks, or switch adapters, around the call
            before = _snapshot_of(self._inner)
            inner._change = lambda: state.first_change(before, _snapshot_of(self._inner))
        return _with_replaced(self._model, self._path, inner)
