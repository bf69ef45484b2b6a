"""Makes sentence-transformers' own modules, such as `Dense`, load quantized bytes."""

import functools
from typing import Any

import torch
from sentence_transformers.base.modules.module import Module
from torch import nn

from myops.packing import saving
from myops.packing.layout import Matrix
from myops.packing.quantized import is_bytes, read_entry
from myops.packing.weight import PackedWeight

_load_weights = Module.load_torch_weights.__func__  # type: ignore[attr-defined]


def _load_from_state_dict(
    module: nn.Module, saved: dict[str, Any], prefix: str, *args: Any
) -> None:
    saving.adopt_bytes(module, saved, prefix)
    nn.Module._load_from_state_dict(module, saved, prefix, *args)


@functools.wraps(_load_weights)
def _load_packed_weights(*args: Any, **kwargs: Any) -> Any:
    """`StaticEmbedding` is built around its checkpoint's table."""
    loaded = _load_weights(*args, **kwargs)
    for key, values in loaded.items() if isinstance(loaded, dict) else ():
        if key.endswith(".weight") and is_bytes(values):
            like = Matrix(0, 0, torch.float32, is_transposed=False)
            loaded[key] = PackedWeight.wrapped(read_entry(key, values, like, has_any_size=True))
    return loaded


Module.load_torch_weights = classmethod(_load_packed_weights)  # type: ignore[method-assign, assignment]
Module._load_from_state_dict = _load_from_state_dict  # type: ignore[method-assign, assignment]
