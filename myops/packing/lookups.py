"""The embeddings and bags that read some rows of a packed weight."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch._ops import OpOverload

from myops._library import control
from myops.packing.products import is_transformed, is_watched
from myops.packing.tensor import PackedTensor

aten = torch.ops.aten

_MODES = ("sum", "mean", "max")  # as ATen numbers them


def _has_rows(weight: Any, indices: Any) -> bool:
    is_packed = isinstance(weight, PackedTensor) and weight.is_linear
    is_dense = isinstance(indices, Tensor) and not indices.is_nested
    return is_packed and is_dense and indices.dtype in (torch.int32, torch.int64)


def _embedding(weight: Any, indices: Tensor, *_: Any, **__: Any) -> Any:
    if not (isinstance(weight, PackedTensor) and weight.is_linear) or indices.is_nested:
        return None
    return weight.matrix.rows(weight.panels, indices)


def _selected(weight: Any, dim: int, indices: Tensor) -> Any:
    is_of_rows = _has_rows(weight, indices) and dim in (0, -2) and indices.dim() == 1
    return _embedding(weight, indices) if is_of_rows else None


def _indexed(weight: Any, indices: list[Any]) -> Any:
    if len(indices) != 1 or not _has_rows(weight, rows := indices[0]):
        return None
    return _embedding(weight, rows.where(rows >= 0, rows + len(weight)))


def _embedding_function(input: Any, weight: Any, **given: Any) -> Tensor:
    """torch passes all the other arguments by name."""
    is_usual = _has_rows(weight, input) and given["max_norm"] is None and not torch._C._is_tracing()
    if is_usual and abs(given["padding_idx"] or 0) < len(weight) and not is_watched(weight):
        return weight.matrix.rows(weight.panels, input)
    return nn.functional.embedding(input, weight, **given)


def _bags_of_gathered_rows(input: Tensor, weight: Tensor, padding: int, **options: Any) -> Tensor:
    """For autograd, and for a weight that is laid out for products."""
    rows = nn.functional.embedding(input.flatten(), weight)
    places = torch.arange(len(rows), dtype=input.dtype).view_as(input)
    if padding < 0:
        return nn.functional.embedding_bag(places, rows, **options)
    places, rows = places.where(input != padding, len(rows)), nn.functional.pad(rows, (0, 0, 0, 1))
    return nn.functional.embedding_bag(places, rows, padding_idx=-1, **options)


def _embedding_bag(input: Any, weight: Any, **given: Any) -> Tensor:
    offsets, factors, padding = given["offsets"], given["per_sample_weights"], given["padding_idx"]
    is_usual = (
        _has_rows(weight, input)
        and input.dim() == (2 if offsets is None else 1)
        and given["max_norm"] is None
        and given["mode"] in _MODES
        and (padding is None or -len(weight) <= padding < len(weight))
        and (factors is None or factors.shape == input.shape)
    )
    if not is_usual:
        return nn.functional.embedding_bag(input, weight, **given)
    padding = -1 if padding is None else padding % len(weight)
    learns_factors = factors is not None and factors.requires_grad and torch.is_grad_enabled()
    if not weight.matrix.is_table or is_watched(weight) or learns_factors or is_transformed():
        names = "offsets", "mode", "per_sample_weights", "include_last_offset"
        return _bags_of_gathered_rows(input, weight, padding, **{key: given[key] for key in names})
    has_end = given["include_last_offset"] and offsets is not None
    if offsets is None:
        offsets, input = torch.arange(input.size(0)) * input.size(1), input.flatten()
        factors = None if factors is None else factors.flatten()
    table = weight.panels, *weight.matrix.shape, weight.matrix.dtype
    mode = _MODES.index(given["mode"])
    return control.packed_embedding_bag(*table, input, offsets, mode, factors, has_end, padding)


OPERATORS: Mapping[OpOverload, Callable[..., Any]] = {
    aten.embedding.default: _embedding,
    aten.index_select.default: _selected,
    aten.index.Tensor: _indexed,
}
FUNCTIONS: Mapping[Callable[..., Any], Callable[..., Any]] = {
    nn.functional.embedding: _embedding_function,
    nn.functional.embedding_bag: _embedding_bag,
}
