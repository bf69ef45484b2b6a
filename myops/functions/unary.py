"""Functions of one tensor."""

from collections.abc import Callable
from typing import Protocol

from torch import Tensor

from myops._library import ops
from myops.functions.overloads import call
from myops.functions.publishing import document, function_of


class Unary(Protocol):
    def __call__(self, input: Tensor, *, out: Tensor | None = None) -> Tensor: ...


def _pair(name: str, summary: str) -> tuple[Unary, Callable[[Tensor], Tensor]]:
    packet, in_place_packet = getattr(ops, name), getattr(ops, name + "_")

    @function_of(name)
    def functional(input: Tensor, *, out: Tensor | None = None) -> Tensor:
        return packet.default(input) if out is None else packet.out(input, out=out)

    @function_of(name + "_")
    def in_place(input: Tensor) -> Tensor:
        return in_place_packet.default(input)

    document(name, summary, functional, in_place)
    return functional, in_place


neg, neg_ = _pair("neg", "`-input`.")
abs, abs_ = _pair("abs", "The absolute value, or the modulus of a complex number.")
ceil, ceil_ = _pair("ceil", "Rounds up to a whole number.")
floor, floor_ = _pair("floor", "Rounds down to a whole number.")
trunc, trunc_ = _pair("trunc", "Rounds towards zero to a whole number.")
frac, frac_ = _pair("frac", "`input - trunc(input)`.")
reciprocal, reciprocal_ = _pair("reciprocal", "`1 / input`.")
sqrt, sqrt_ = _pair("sqrt", "The square root.")
rsqrt, rsqrt_ = _pair("rsqrt", "`1 / sqrt(input)`.")
exp, exp_ = _pair("exp", "`e ** input`.")
exp2, exp2_ = _pair("exp2", "`2 ** input`.")
expm1, expm1_ = _pair("expm1", "`exp(input) - 1`, accurate near 0 too.")
log, log_ = _pair("log", "The natural logarithm.")
log2, log2_ = _pair("log2", "The logarithm to base 2.")
log10, log10_ = _pair("log10", "The logarithm to base 10.")
log1p, log1p_ = _pair("log1p", "`log(1 + input)`, accurate near 0 too.")
sigmoid, sigmoid_ = _pair("sigmoid", "`1 / (1 + exp(-input))`.")
erf, erf_ = _pair("erf", "The error function.")
erfc, erfc_ = _pair("erfc", "`1 - erf(input)`, accurate in the tail too.")
sin, sin_ = _pair("sin", "The sine of an angle in radians.")
cos, cos_ = _pair("cos", "The cosine of an angle in radians.")
tan, tan_ = _pair("tan", "The tangent of an angle in radians.")
asin, asin_ = _pair("asin", "The inverse sine, in radians.")
acos, acos_ = _pair("acos", "The inverse cosine, in radians.")
atan, atan_ = _pair("atan", "The inverse tangent, in radians.")
sinh, sinh_ = _pair("sinh", "The hyperbolic sine.")
cosh, cosh_ = _pair("cosh", "The hyperbolic cosine.")
tanh, tanh_ = _pair("tanh", "The hyperbolic tangent.")


@function_of("round")
def round(input: Tensor, *, decimals: int = 0, out: Tensor | None = None) -> Tensor:
    """Rounds to `decimals` places, and halves to even. As `torch.round`."""
    if decimals == 0:
        return call(ops.round, (input,), out)
    if out is None:
        return ops.round.decimals(input, decimals=decimals)
    return ops.round.decimals_out(input, decimals=decimals, out=out)


@function_of("round_")
def round_(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Rounds `input` in place to `decimals` places, and halves to even."""
    return ops.round_.decimals(input, decimals=decimals) if decimals else ops.round_.default(input)
