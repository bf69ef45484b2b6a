"""Functions of one tensor."""

from collections.abc import Callable
from typing import Protocol

from torch import Tensor

from myops._library import ops
from myops.functions.overloads import call, name_pair


class Unary(Protocol):
    def __call__(self, input: Tensor, *, out: Tensor | None = None) -> Tensor: ...


def _pair(name: str) -> tuple[Unary, Callable[[Tensor], Tensor]]:
    packet, in_place_packet = getattr(ops, name), getattr(ops, name + "_")

    def functional(input: Tensor, *, out: Tensor | None = None) -> Tensor:
        return packet.default(input) if out is None else packet.out(input, out=out)

    def in_place(input: Tensor) -> Tensor:
        return in_place_packet.default(input)

    name_pair(name, functional, in_place, f"As `torch.{name}`.")
    return functional, in_place


neg, neg_ = _pair("neg")
abs, abs_ = _pair("abs")
ceil, ceil_ = _pair("ceil")
floor, floor_ = _pair("floor")
trunc, trunc_ = _pair("trunc")
frac, frac_ = _pair("frac")
reciprocal, reciprocal_ = _pair("reciprocal")
sqrt, sqrt_ = _pair("sqrt")
rsqrt, rsqrt_ = _pair("rsqrt")
exp, exp_ = _pair("exp")
log2, log2_ = _pair("log2")
log10, log10_ = _pair("log10")
log1p, log1p_ = _pair("log1p")
sigmoid, sigmoid_ = _pair("sigmoid")
erf, erf_ = _pair("erf")
erfc, erfc_ = _pair("erfc")
sin, sin_ = _pair("sin")
cos, cos_ = _pair("cos")
tan, tan_ = _pair("tan")
asin, asin_ = _pair("asin")
acos, acos_ = _pair("acos")
atan, atan_ = _pair("atan")
sinh, sinh_ = _pair("sinh")
cosh, cosh_ = _pair("cosh")
tanh, tanh_ = _pair("tanh")


def round(input: Tensor, *, decimals: int = 0, out: Tensor | None = None) -> Tensor:
    """As `torch.round`."""
    if decimals == 0:
        return call(ops.round, (input,), out)
    if out is None:
        return ops.round.decimals(input, decimals=decimals)
    return ops.round.decimals_out(input, decimals=decimals, out=out)


def round_(input: Tensor, *, decimals: int = 0) -> Tensor:
    """In-place `round`."""
    return ops.round_.decimals(input, decimals=decimals) if decimals else ops.round_.default(input)
