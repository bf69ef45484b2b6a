"""Reads the bytes as which a quantized weight is saved."""

from typing import Any

import torch
from torch import Tensor

from myops._library import control
from myops.packing.formats import BY_BITS
from myops.packing.layout import Matrix
from myops.packing.store import Origin, Store


def is_bytes(values: Any) -> bool:
    """Whether a checkpoint's entry for a matrix is quantized."""
    return isinstance(values, Tensor) and values.dtype == torch.uint8 and values.dim() == 1


def read_quantized(
    saved: Tensor,
    dtype: torch.dtype,
    is_transposed: bool,
    experts: int = 0,
    may_borrow: bool = False,
) -> Store:
    """Checks saved bytes, and holds a copy of them, or those of a mapped file themselves."""
    fills_storage = type(saved) is Tensor and saved.untyped_storage().nbytes() == saved.nbytes
    borrows = may_borrow and fills_storage and not (saved.is_inference() or saved.data_ptr() % 4)
    with torch.inference_mode(False):
        panels = saved.detach().to("cpu", copy=not borrows, memory_format=torch.contiguous_format)
        bits, out_features, in_features, is_table = control.describe_quantized(panels, experts or 1)
        matrix = Matrix(out_features, in_features, dtype, is_transposed)
        matrix = matrix._replace(bits=bits, is_table=bool(is_table), experts=experts)
        return Store(panels.view(BY_BITS[bits].held_as), matrix, Origin(bits=bits))


def read_like(saved: Tensor, matrix: Matrix) -> Store:
    return read_quantized(saved, matrix.dtype, matrix.is_transposed, matrix.experts)


def read_entry(
    key: str,
    saved: Tensor,
    shape: torch.Size | None,
    dtype: torch.dtype,
    is_transposed: bool,
    may_borrow: bool = False,
) -> Store:
    """Checks saved bytes against the weight that they are for."""
    experts = shape[0] if shape is not None and len(shape) == 3 else 0
    try:
        store = read_quantized(saved, dtype, is_transposed, experts, may_borrow)
    except RuntimeError as error:
        cause = str(error).removeprefix("myops.pack: ")
        raise RuntimeError(f"myops.pack: cannot load {key}: {cause}") from None
    if shape is not None and store.matrix.shape != shape:
        raise RuntimeError(
            f"myops.pack: cannot load {key}: it was saved as a weight of {store.matrix.shape}, "
            f"but the model has one of {tuple(shape)}"
        )
    return store
