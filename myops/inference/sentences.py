"""Models of sentence-transformers, whose Python stays around the transformers that are compiled."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from torch import nn

from myops.inference.module import Optimized
from myops.inference.runner import Runner, ignoring_padding

# After pooling, these read the sentence's embedding, unless they are told to read another.
_AFTER_POOLING = ("Dense", "Dropout", "LayerNorm", "Normalize")


def _is_theirs(module: nn.Module, *names: str) -> bool:
    kind = type(module)
    return kind.__module__.startswith("sentence_transformers.") and kind.__name__ in names


def is_host(model: Any) -> bool:
    library = sys.modules.get("sentence_transformers")
    names = "SentenceTransformer", "CrossEncoder", "SparseEncoder"
    return isinstance(model, tuple(getattr(library, name, ()) for name in names))


def _pools_real_tokens(model: Any) -> bool:
    modules = list(model.children())
    return (
        len(modules) > 1
        and _is_theirs(modules[0], "Transformer")
        and _is_theirs(modules[1], "Pooling")
        and all(
            _is_theirs(module, *_AFTER_POOLING)
            and getattr(module, "module_input_name", "sentence_embedding") == "sentence_embedding"
            for module in modules[2:]
        )
    )


class OptimizedSentences(Optimized):
    def _method(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        method = super()._method(name, method)
        if not (name.startswith("encode") and _pools_real_tokens(self._model)):
            return method

        @functools.wraps(method)
        def encode(*args: Any, **kwargs: Any) -> Any:
            given = inspect.signature(method).bind_partial(*args).arguments if args[1:] else {}
            # Only None returns the rows of the padding.
            is_pooled = (given | kwargs).get("output_value", "") is not None
            with ignoring_padding(is_pooled):
                return method(*args, **kwargs)

        return encode

    def _is_setting(self, name: str) -> bool:
        return name not in vars(self) and hasattr(self._model, name)

    def _apply(self, fn: Any, recurse: bool = True) -> Any:
        for module in self._model.modules():
            if isinstance(module, Optimized):
                module._apply(fn)
        return super()._apply(fn)


def optimize_inside(model: nn.Module, skip_padding: bool) -> Any:
    from transformers import PreTrainedModel

    def replace_within(parent: nn.Module) -> None:
        for name, child in parent.named_children():
            # An adapter's wrapper has the transformer's config.
            if isinstance(child, PreTrainedModel) or hasattr(child, "peft_config"):
                parent._modules[name] = Optimized.around(child, Runner(child, skip_padding))
            else:
                replace_within(child)

    replace_within(model)
    return OptimizedSentences.around(model, model)
