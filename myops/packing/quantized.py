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


def read_quantized(saved: Tensor, like: Matrix, may_borrow: bool = False) -> Store:
    """Checks saved bytes, and holds a copy of them, or those of a mapped file themselves. The bytes
    give the matrix its sizes and its encoding, and `like` the rest."""
    fills_storage = type(saved) is Tensor and saved.untyped_storage().nbytes() == saved.nbytes
    borrows = may_borrow and fills_storage and not (saved.is_inference() or saved.data_ptr() % 4)
    with torch.inference_mode(False):
        panels = saved.detach().to("cpu", copy=not borrows, memory_format=torch.contiguous_format)
        bits, n, k, is_table, *taps = control.describe_quantized(panels, like.experts or 1)
        matrix = like._replace(out_features=n, in_features=k, bits=bits, is_table=bool(is_table))
        has_channels_last = like.has_channels_last and len(taps) > 1
        matrix = matrix._replace(taps=tuple(taps), has_channels_last=has_channels_last)
        return Store(panels.view(BY_BITS[bits].held_as), matrix, Origin(bits=bits))


def read_entry(
    key: str, saved: Tensor, like: Matrix, has_any_size: bool = False, may_borrow: bool = False
) -> Store:
    """Checks saved bytes against the weight that they are for."""
    try:
        store = read_quantized(saved, like, may_borrow)
    except RuntimeError as error:
        cause = str(error).removeprefix("myops.pack: ")
        raise RuntimeError(f"myops.pack: cannot load {key}: {cause}") from None
    if not has_any_size and store.matrix.shape != like.shape:
        raise RuntimeError(
            f"myops.pack: cannot load {key}: it was saved as a weight of {store.matrix.shape}, "
            f"but the model has one of {like.shape}"
        )
    return store
