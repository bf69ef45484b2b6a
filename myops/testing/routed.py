"""How the harness calls a routed operator's first overload, and what that computes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from myops.testing.accuracy import Array

_EPS = 1e-5


def _groups(channels: int) -> int:
    return 2 if channels % 2 == 0 else 1


def _of_group_norm(x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Any, ...]:
    return x.contiguous(), weight, bias, *x.shape, _groups(x.size(1)), _EPS


# A convolution's weight is a matrix times these signs, which no flip or transposition keeps.
_SIGNS = np.array([[1, -1, -1], [1, 1, -1], [-1, 1, 1]])


def _of_convolution(x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Any, ...]:
    taps = weight[..., None, None] * weight.new_tensor(_SIGNS)
    return x, taps, bias, [1], [1], [1], False, [0], 1


def _of_int8pack(x: Tensor, weight: Tensor, scales: Tensor) -> tuple[Any, ...]:
    """ATen's kernel takes whole, aligned vectors for granted."""
    levels = weight.nan_to_num().clamp(-127, 127).to(torch.int8)
    x, levels = (
        torch.cat([own, own.new_zeros(len(own), -x.size(1) % 16)], 1) for own in (x, levels)
    )
    return x.contiguous(), levels.contiguous(), scales.contiguous()


def _of_grouped_mm(x: Tensor, weight: Tensor) -> tuple[Any, ...]:
    """The second half of the rows gets the negated weight. ATen wants rows of whole 16 bytes."""
    spare = 8 - x.size(1) % 8
    x, rows = (torch.cat([part, part.new_zeros(len(part), spare)], 1) for part in (x, weight.T))
    ends = torch.tensor([len(x) // 2, len(x)], dtype=torch.int32, device=x.device)
    return x.contiguous(), torch.stack([rows, -rows]).contiguous().mT, ends


def _of_batch_norm(*given: Tensor) -> tuple[Any, ...]:
    return *given[:4], given[4].abs(), False, 0.1, _EPS


# From the tensors that a record's `dims` describe. The others take just those.
ARGUMENTS: dict[str, Callable[..., tuple[Any, ...]]] = {
    "softmax": lambda x: (x, -1, False),
    "log_softmax": lambda x: (x, -1, False),
    "layer_norm": lambda x, weight, bias: (x, weight.shape, weight, bias, _EPS),
    "rms_norm": lambda x, weight: (x, weight.shape, weight, _EPS),
    "group_norm": _of_group_norm,
    "batch_norm": _of_batch_norm,
    "convolution": _of_convolution,
    "weight_int8pack_mm": _of_int8pack,
    "grouped_mm": _of_grouped_mm,
    "embedding_backward": lambda x: (
        x,
        torch.zeros(len(x), dtype=torch.long, device=x.device),
        1,
        -1,
        False,
    ),
    "max_pool2d": lambda x: (x, [3], [2], [1]),
    **dict.fromkeys(("sum", "mean", "var", "var_mean"), lambda x: (x, [-1])),
    # ATen's kernel takes contiguous rows for granted.
    "attention": lambda *inputs: tuple(x if x.stride(3) == 1 else x.contiguous() for x in inputs),
}


# Without a correction no row is too short, which would warn.
KEYWORDS = {"var": {"correction": 0}, "var_mean": {"correction": 0}}


def _mean(x: Array) -> Array:
    return x.sum(-1, keepdims=True) / np.longdouble(x.shape[-1])


def _centred(x: Array) -> Array:
    """Twice, since even long double rounds the mean of equal numbers."""
    x = x - _mean(x)
    return x - _mean(x)


def _log_softmax(x: Array) -> Array:
    x = x - x.max(-1, keepdims=True, initial=-np.inf)
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def _normalized(x: Array) -> Array:
    return x / np.sqrt(_mean(x * x) + _EPS)


def _group_norm(x: Array, weight: Array, bias: Array) -> Array:
    rows = x.reshape(len(x), _groups(x.shape[1]), -1) if x.size else x
    return _normalized(_centred(rows)).reshape(x.shape) * weight[:, None] + bias[:, None]


def _var(x: Array) -> Array:
    return _mean(np.square(_centred(x)))[..., 0]


def _attention(query: Array, key: Array, value: Array) -> Array:
    scores = query @ key.swapaxes(-1, -2) / np.sqrt(np.longdouble(query.shape[-1]))
    return np.exp(_log_softmax(scores)) @ value


def _batch_norm(x: Array, *per_channel: Array) -> Array:
    weight, bias, mean, variance = (own[:, None] for own in per_channel)
    return (x - mean) / np.sqrt(np.abs(variance) + _EPS) * weight + bias


def _windows(x: Array, padding: float) -> Array:
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=padding)
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))


def _convolution(x: Array, weight: Array, bias: Array) -> Array:
    return np.einsum("bchwij,oc,ij->bohw", _windows(x, 0), weight, _SIGNS) + bias[:, None, None]


def _max_pool2d(x: Array) -> Array:
    """The first of the largest, which decides the sign of a zero."""
    windows = _windows(x, -np.inf)[:, :, ::2, ::2]
    flat = windows.reshape(*windows.shape[:4], 9)
    return np.take_along_axis(flat, flat.argmax(-1)[..., None], -1)[..., 0]


# In long double, like those of exact.py.
FUNCTIONS: dict[str, Callable[..., Array]] = {
    "softmax": lambda x: np.exp(_log_softmax(x)),
    "log_softmax": _log_softmax,
    "layer_norm": lambda x, weight, bias: _normalized(_centred(x)) * weight + bias,
    "rms_norm": lambda x, weight: _normalized(x) * weight,
    "group_norm": _group_norm,
    "batch_norm": _batch_norm,
    "convolution": _convolution,
    "max_pool2d": _max_pool2d,
    "sum": lambda x: x.sum(-1) + 0,
    "mean": lambda x: _mean(x)[..., 0] + 0,
    "embedding_backward": lambda x: x.sum(0, keepdims=True) + 0,
    "var": _var,
    "var_mean": _var,
    "attention": _attention,
    "int_mm": np.matmul,
    "grouped_mm": lambda x, weight: np.vstack(
        [x[: len(x) // 2] @ weight, x[len(x) // 2 :] @ -weight]
    ),
    "weight_int8pack_mm": lambda x, weight, scales: (
        x @ np.trunc(np.nan_to_num(weight).clip(-127, 127)).T * scales
    ),
}
