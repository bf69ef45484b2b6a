"""TH's names and argument orders for our operators."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from myops.functions import arithmetic, creation, unary
from myops.functions.overloads import Number, Operand
from myops.functions.publishing import traced_whole


class _ByTensor(Protocol):
    def __call__(self, t: Tensor, src: Tensor, *, out: Tensor | None = None) -> Tensor: ...


class _ByNumber(Protocol):
    def __call__(self, t: Tensor, value: Number, *, out: Tensor | None = None) -> Tensor: ...


def _shaped_like(name: str, t: Tensor, src: Tensor) -> Tensor:
    if t.numel() != src.numel():
        raise RuntimeError(
            f"myops.th.{name}: t has {t.numel()} elements, but src has {src.numel()}"
        )
    return src.reshape(t.shape)


def _title(function: Callable[..., Tensor]) -> str:
    return function.__name__.lstrip("_")


def _by_tensor(name: str, function: Callable[..., Tensor]) -> _ByTensor:
    @traced_whole
    def alias(t: Tensor, src: Tensor, *, out: Tensor | None = None) -> Tensor:
        return function(t, _shaped_like(name, t, src), out=out)

    alias.__name__ = alias.__qualname__ = name
    alias.__doc__ = (
        f"`{_title(function)}` of `t` and `src`, which needs as many elements in any shape."
    )
    return alias


def _by_number(name: str, function: Callable[..., Tensor]) -> _ByNumber:
    @traced_whole
    def alias(t: Tensor, value: Number, *, out: Tensor | None = None) -> Tensor:
        return function(t, value, out=out)

    alias.__name__ = alias.__qualname__ = name
    alias.__doc__ = f"`{_title(function)}` of `t` and a number."
    return alias


def _div(t: Tensor, by: Operand, *, out: Tensor | None) -> Tensor:
    dtype = torch.result_type(t, by)
    is_exact = dtype.is_floating_point or dtype.is_complex
    return arithmetic.div(t, by, rounding_mode=None if is_exact else "trunc", out=out)


cmul = _by_tensor("cmul", arithmetic.mul)
cdiv = _by_tensor("cdiv", _div)
cpow = _by_tensor("cpow", arithmetic.pow)
cfmod = _by_tensor("cfmod", arithmetic.fmod)
cremainder = _by_tensor("cremainder", arithmetic.remainder)
cbitand = _by_tensor("cbitand", arithmetic.bitwise_and)
cbitor = _by_tensor("cbitor", arithmetic.bitwise_or)
cbitxor = _by_tensor("cbitxor", arithmetic.bitwise_xor)
clshift = _by_tensor("clshift", arithmetic.lshift)
crshift = _by_tensor("crshift", arithmetic.rshift)

adds = _by_number("adds", arithmetic.add)
muls = _by_number("muls", arithmetic.mul)
divs = _by_number("divs", _div)
bitor = _by_number("bitor", arithmetic.bitwise_or)
bitxor = _by_number("bitxor", arithmetic.bitwise_xor)
pow = _by_number("pow", arithmetic.pow)


@traced_whole
def cadd(t: Tensor, value: Number, src: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`t + value * src`."""
    return arithmetic.add(t, _shaped_like("cadd", t, src), alpha=value, out=out)


@traced_whole
def csub(t: Tensor, value: Number, src: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`t - value * src`."""
    return arithmetic.sub(t, _shaped_like("csub", t, src), alpha=value, out=out)


@traced_whole
def tpow(value: Number, t: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`value ** t`."""
    return arithmetic.pow(value, t, out=out)


def cinv(t: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`1 / t`."""
    return unary.reciprocal(t, out=out)


def _filled(t: Tensor, out: Tensor | None, write: Callable[[Tensor], Tensor]) -> Tensor:
    if out is None:
        return write(t)
    if out.shape == t.shape:
        return write(out)
    # A refused value must not leave `out` resized.
    values = write(creation.empty(t.shape, dtype=out.dtype, device=out.device))
    return creation.empty(t.shape, out=out).copy_(values)


@traced_whole
def fill(t: Tensor, value: Number, *, out: Tensor | None = None) -> Tensor:
    """Fills `t`, or instead `out`, resized like `t`."""
    return _filled(t, out, lambda target: creation.fill_(target, value))


@traced_whole
def normal_fill(
    t: Tensor,
    mean: float,
    stddev: float,
    generator: torch.Generator | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Fills `t`, or instead `out`, resized like `t`."""
    return _filled(
        t, out, lambda target: creation.normal_(target, mean, stddev, generator=generator)
    )
