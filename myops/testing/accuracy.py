"""Errors in units in the last place, measured in long double."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

Array = Any  # of long double, its complex type, or an integer type


def widened(value: Tensor | Array) -> Array:
    if isinstance(value, Tensor):
        value = value.detach().cpu().resolve_conj().resolve_neg()
        if value.is_complex() and value.itemsize < 8:
            value = value.to(torch.complex64)
        value = (
            value.float() if value.is_floating_point() and value.itemsize < 4 else value
        ).numpy()
    array = np.asarray(value)
    wide = {"f": np.longdouble, "c": np.clongdouble}.get(array.dtype.kind)
    with np.errstate(all="ignore"):
        return array.astype(wide) if wide else array


def rounded(values: Array, dtype: torch.dtype) -> Tensor:
    usual = {"f": np.float64, "c": np.complex128}.get(values.dtype.kind)
    with np.errstate(all="ignore"):
        return torch.from_numpy(np.array(values, usual)).to(dtype)


def spacing(size: Array, dtype: torch.dtype) -> Array:
    """One ULP of numbers of this size."""
    info = torch.finfo(dtype)
    octave = np.frexp(np.clip(size, info.tiny, info.max))[1] - 1
    return np.ldexp(np.longdouble(info.eps), octave)


def ulp_errors(result: Tensor, exact: Array, scale: Array = 0) -> Array:
    """How far each element is from `exact`, in ULPs of the larger of |exact| and `scale`.

    A wrong integer, a wrong NaN or infinity and a zero of the wrong sign count as infinitely far.
    Complex errors are relative to the modulus, and their special values need only be special.
    """
    got = widened(result)
    exact = np.broadcast_to(exact, got.shape)
    if got.dtype.kind in "biu":
        return np.where(got == exact.astype(got.dtype), 0.0, np.inf)
    info = torch.finfo(result.dtype)
    with np.errstate(all="ignore"):
        size = np.fmax(np.abs(exact), scale)
        ulp = spacing(size, result.dtype)
        # An overflow is as near as the first power of two beyond the range.
        beyond = np.ldexp(np.longdouble(1), int(np.frexp(info.max)[1]))
        if got.dtype.kind == "c":
            is_special = ~(np.maximum(np.abs(exact.real), np.abs(exact.imag)) <= info.max)
            errors = np.where(is_special & ~np.isfinite(got), 0, np.abs(got - exact) / ulp)
            return np.where(np.isnan(errors), np.inf, errors).astype(np.float64)
        errors = np.abs(np.clip(got, -beyond, beyond) - np.clip(exact, -beyond, beyond)) / ulp
        errors = np.where(
            np.isnan(errors), np.where(np.isnan(got) & np.isnan(exact), 0, np.inf), errors
        )
        wrong_zero = (
            (exact == 0) & (got == 0) & (np.signbit(got) != np.signbit(exact)) & (size == 0)
        )
        return np.where(wrong_zero, np.inf, errors).astype(np.float64)


def worst_error(result: Tensor, exact: Array, scale: Array = 0) -> float:
    return float(np.max(ulp_errors(result, exact, scale), initial=0))
