"""What `optimize` returns: a module with a model's settings and results, but not its parts."""

import copy
import functools
import re
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from myops.inference.runner import Runner

# Those of a model's methods that change nothing in it.
_GENERATES = re.compile(r"generate\w*|get_\w+_features|detect_language")
_READS = re.compile(
    r"can_generate|compute_transition_scores"
    r"|encode(_query|_document|_multi_process)?|predict|rank|similarity(_pairwise)?"
    r"|tokenize|preprocess|supports|save(_pretrained)?"
    r"|get_\w*(dimension|length|kwargs|backend)|num_parameters|get_memory_footprint"
)


def _refuse(what: str, error: type[Exception] = RuntimeError) -> NoReturn:
    raise error(
        f"myops.optimize: an optimized model cannot {what}, so do that with the model that it is "
        "made from"
    )


def _holds_parts(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return any(map(_holds_parts, value.values() if isinstance(value, dict) else value))
    return isinstance(value, nn.Module | Tensor)


class Optimized(nn.Module):
    _model: Any
    _run: Any

    def __init__(self, model: nn.Module, run: Callable[..., Any]) -> None:
        super().__init__()
        vars(self).update(training=False, _model=model, _run=run)
        # The code follows the model's, which nobody can then change.
        if isinstance(run, Runner) and hasattr(model, "config"):
            vars(self)["config"] = copy.deepcopy(model.config)

    @classmethod
    def around(cls, model: nn.Module, run: Callable[..., Any]) -> Any:
        return _named(cls, type(model).__name__)(model, run)  # type: ignore[arg-type]

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._run(*args, **kwargs)

    def _method(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        if _READS.fullmatch(name):
            return method
        if name == "generate":
            return functools.wraps(method)(functools.partial(self._run.generate))
        if not _GENERATES.fullmatch(name):
            _refuse(f"run {name}", AttributeError)
        return functools.wraps(method)(functools.partial(self._run.call_eagerly, name))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_model" not in vars(self):
            raise AttributeError(name)
        value = getattr(self._model, name)
        if _holds_parts(value):
            _refuse(f"show or change {name}", AttributeError)
        return self._method(name, value) if getattr(value, "__self__", 0) is self._model else value

    def _is_setting(self, name: str) -> bool:
        """Whether only code that runs eagerly reads it."""
        return name == "generation_config"

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_setting(name):
            setattr(self._model, name, value)
        elif name not in vars(self) and hasattr(self._model, name):
            _refuse(f"change {name}", AttributeError)
        else:
            super().__setattr__(name, value)

    def train(self, mode: bool = True) -> Any:
        return _refuse("train") if mode else self

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        held = next((t.dtype for t in self._model.parameters() if t.is_floating_point()), None)
        converted = fn(torch.empty(0, dtype=held, device="cpu"))
        if not converted.is_cpu or held not in (None, converted.dtype):
            _refuse("change its device or dtype")
        return self

    def _save_to_state_dict(self, *_: Any) -> None:
        _refuse("give a state dict")

    def _load_from_state_dict(self, *_: Any) -> None:
        _refuse("load a state dict")

    def _myops_held(self) -> nn.Module:
        return self._model

    def _get_name(self) -> str:
        return f"myops.optimize({type(self).__name__})"

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self).__mro__[1].around, (self._model, self._run)  # type: ignore[attr-defined]


@functools.cache
def _named(base: type, name: str) -> type:
    """transformers' pipelines go by the name of a model's class."""
    return type(name, (base,), {})
