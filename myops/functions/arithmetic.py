"""Elementwise functions of several operands."""

from collections.abc import Callable
from typing import Any, Literal, Protocol, overload

import torch
from torch import Tensor

from myops._library import ops
from myops.functions.overloads import (
    BinaryOverloads,
    Number,
    Operand,
    as_operand,
    call,
    warn_coefficient_first,
)
from myops.functions.publishing import document, function_of, show_schema

RoundingMode = Literal["trunc", "floor"] | None


class Binary(Protocol):
    def __call__(self, input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor: ...


class OfTwoTensors(Protocol):
    def __call__(self, input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor: ...


class Sum(Protocol):
    @overload
    def __call__(
        self, input: Operand, other: Operand, *, alpha: Number = 1, out: Tensor | None = None
    ) -> Tensor: ...
    @overload
    def __call__(
        self, input: Tensor, alpha: Number, other: Operand, /, *, out: Tensor | None = None
    ) -> Tensor: ...


class SumInPlace(Protocol):
    @overload
    def __call__(self, input: Tensor, other: Operand, *, alpha: Number = 1) -> Tensor: ...
    @overload
    def __call__(self, input: Tensor, alpha: Number, other: Operand, /) -> Tensor: ...


class Ternary(Protocol):
    @overload
    def __call__(
        self,
        input: Tensor,
        tensor1: Tensor,
        tensor2: Tensor,
        *,
        value: Number = 1,
        out: Tensor | None = None,
    ) -> Tensor: ...
    @overload
    def __call__(
        self,
        input: Tensor,
        value: Number,
        tensor1: Tensor,
        tensor2: Tensor,
        /,
        *,
        out: Tensor | None = None,
    ) -> Tensor: ...


class TernaryInPlace(Protocol):
    @overload
    def __call__(
        self, input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1
    ) -> Tensor: ...
    @overload
    def __call__(
        self, input: Tensor, value: Number, tensor1: Tensor, tensor2: Tensor, /
    ) -> Tensor: ...


def _binary(
    name: str, summary: str, **names: str
) -> tuple[Binary, Callable[[Tensor, Operand], Tensor]]:
    overloads = BinaryOverloads(name, **names)

    @function_of(name)
    def functional(input: Operand, other: Operand, *, out: Tensor | None = None) -> Tensor:
        return overloads.apply(input, other, out)

    @function_of(name + "_")
    def in_place(input: Tensor, other: Operand) -> Tensor:
        return overloads.apply_in_place(input, other)

    document(name, summary, functional, in_place)
    return functional, in_place


def _coefficient_last(
    name: str, given: tuple[Any, ...], keyword: Any, signature: str
) -> tuple[Any, ...]:
    """The operands after `input`, then the coefficient. The last of `given` is None unless the
    coefficient came first."""
    if given[-1] is None:
        return (*given[:-1], 1 if keyword is None else keyword)
    if keyword is not None or (isinstance(given[0], Tensor) and given[0].dim() > 0):
        raise TypeError(f"myops.{name}: too many arguments; expected {name}({signature})")
    warn_coefficient_first(name, signature)
    return (*given[1:], given[0])


def _sum(name: str, summary: str) -> tuple[Sum, SumInPlace]:
    overloads = BinaryOverloads(name, tensors="Tensor Tensor out")
    signature = "input, other, alpha=alpha"

    @function_of(name)
    def functional(
        input: Any, other: Any, last: Any = None, *, alpha: Any = None, out: Tensor | None = None
    ) -> Tensor:
        other, alpha = _coefficient_last(name, (other, last), alpha, signature)
        return overloads.apply(input, other, out, alpha=alpha)

    @function_of(name + "_")
    def in_place(input: Tensor, other: Any, last: Any = None, *, alpha: Any = None) -> Tensor:
        other, alpha = _coefficient_last(name + "_", (other, last), alpha, signature)
        return overloads.apply_in_place(input, other, alpha=alpha)

    document(name, summary, functional, in_place)
    for function in (functional, in_place):
        show_schema(function, "Tensor")
    return functional, in_place


def _ternary(name: str, summary: str) -> tuple[Ternary, TernaryInPlace]:
    packet, in_place_packet = getattr(ops, name), getattr(ops, name + "_")
    signature = "input, tensor1, tensor2, value=value"

    @function_of(name)
    def functional(
        input: Tensor,
        tensor1: Any,
        tensor2: Any,
        last: Any = None,
        *,
        value: Any = None,
        out: Tensor | None = None,
    ) -> Tensor:
        first, second, value = _coefficient_last(name, (tensor1, tensor2, last), value, signature)
        return call(packet, (input, first, second), out, value=value)

    @function_of(name + "_")
    def in_place(
        input: Tensor, tensor1: Any, tensor2: Any, last: Any = None, *, value: Any = None
    ) -> Tensor:
        given = (tensor1, tensor2, last)
        first, second, value = _coefficient_last(name + "_", given, value, signature)
        return in_place_packet.default(input, first, second, value=value)

    document(name, summary, functional, in_place)
    for function in (functional, in_place):
        show_schema(function, "default")
    return functional, in_place


def _of_two_tensors(name: str, summary: str) -> OfTwoTensors:
    packet = getattr(ops, name)

    @function_of(name)
    def functional(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
        return call(packet, (input, other), out)

    document(name, summary, functional)
    return functional


_OF_NUMBER = "Scalar_Tensor Scalar_Tensor_out"
_BY_COUNT = "Tensor_Scalar Tensor_Scalar Tensor_Scalar_out"

add, add_ = _sum("add", "`input + alpha * other`.")
sub, sub_ = _sum("sub", "`input - alpha * other`.")
mul, mul_ = _binary("mul", "`input * other`.", tensors="Tensor Tensor out")
fmod, fmod_ = _binary("fmod", "The remainder of a division, with the sign of `input`.")
remainder, remainder_ = _binary(
    "remainder", "The remainder of a division, with the sign of `other`.", of_number=_OF_NUMBER
)
addcmul, addcmul_ = _ternary("addcmul", "`input + value * tensor1 * tensor2`.")
addcdiv, addcdiv_ = _ternary("addcdiv", "`input + value * tensor1 / tensor2`.")
maximum = _of_two_tensors("maximum", "The larger of each pair, or NaN if either is NaN.")
minimum = _of_two_tensors("minimum", "The smaller of each pair, or NaN if either is NaN.")
bitwise_and, bitwise_and_ = _binary("bitwise_and", "`input & other`.", of_number=_OF_NUMBER)
bitwise_or, bitwise_or_ = _binary("bitwise_or", "`input | other`.", of_number=_OF_NUMBER)
bitwise_xor, bitwise_xor_ = _binary("bitwise_xor", "`input ^ other`.", of_number=_OF_NUMBER)
bitwise_left_shift, bitwise_left_shift_ = _binary(
    "bitwise_left_shift", "`input << other`.", by_number=_BY_COUNT, of_number=_OF_NUMBER
)
bitwise_right_shift, bitwise_right_shift_ = _binary(
    "bitwise_right_shift", "`input >> other`.", by_number=_BY_COUNT, of_number=_OF_NUMBER
)
lshift, lshift_ = _binary("lshift", "The left shift of integers; `input * 2**other` for floats.")
rshift, rshift_ = _binary("rshift", "The right shift of integers; `input / 2**other` for floats.")

_TRUE_DIVISION = BinaryOverloads("div", tensors="Tensor Tensor out")
_ROUNDED_DIVISION = BinaryOverloads(
    "div", "Tensor_mode Tensor_mode out_mode", "Scalar_mode Scalar_mode Scalar_mode_out"
)
_POWER = BinaryOverloads(
    "pow",
    "Tensor_Tensor Tensor Tensor_Tensor_out",
    "Tensor_Scalar Scalar Tensor_Scalar_out",
    "Scalar Scalar_out",
)


@function_of("div")
def div(
    input: Operand, other: Operand, *, rounding_mode: RoundingMode = None, out: Tensor | None = None
) -> Tensor:
    if rounding_mode is None:
        return _TRUE_DIVISION.apply(input, other, out)
    return _ROUNDED_DIVISION.apply(input, other, out, rounding_mode=rounding_mode)


@function_of("div_")
def div_(input: Tensor, other: Operand, *, rounding_mode: RoundingMode = None) -> Tensor:
    if rounding_mode is None:
        return _TRUE_DIVISION.apply_in_place(input, other)
    return _ROUNDED_DIVISION.apply_in_place(input, other, rounding_mode=rounding_mode)


@function_of("pow")
def pow(input: Operand, exponent: Operand, *, out: Tensor | None = None) -> Tensor:
    return _POWER.apply(input, exponent, out)


@function_of("pow_")
def pow_(input: Tensor, exponent: Operand) -> Tensor:
    return _POWER.apply_in_place(input, exponent)


def _tensor_bounds(input: Tensor, low: Operand | None, high: Operand | None) -> list[Any]:
    return [
        bound if bound is None or isinstance(bound, Tensor) else as_operand(bound, input)
        for bound in (low, high)
    ]


@function_of("clamp")
def clamp(
    input: Tensor,
    min: Operand | None = None,
    max: Operand | None = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    if not (torch.is_tensor(min) or torch.is_tensor(max)):
        return call(ops.clamp, (input, min, max), out)
    if out is None:
        return ops.clamp.Tensor(input, *_tensor_bounds(input, min, max))
    return ops.clamp.Tensor_out(input, *_tensor_bounds(input, min, max), out=out)


@function_of("clamp_")
def clamp_(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    if torch.is_tensor(min) or torch.is_tensor(max):
        return ops.clamp_.Tensor(input, *_tensor_bounds(input, min, max))
    return ops.clamp_.default(input, min, max)


@function_of("lerp")
def lerp(input: Tensor, end: Tensor, weight: Operand, *, out: Tensor | None = None) -> Tensor:
    kind = "Tensor" if isinstance(weight, Tensor) else "Scalar"
    if out is None:
        return getattr(ops.lerp, kind)(input, end, weight)
    return getattr(ops.lerp, kind + "_out")(input, end, weight, out=out)


@function_of("lerp_")
def lerp_(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    return (ops.lerp_.Tensor if isinstance(weight, Tensor) else ops.lerp_.Scalar)(
        input, end, weight
    )


@function_of("atan2")
def atan2(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    return call(ops.atan2, (input, other), out)


@function_of("atan2_")
def atan2_(input: Tensor, other: Tensor) -> Tensor:
    return ops.atan2_.default(input, other)


document("div", "`input / other`, made a whole number if there is a `rounding_mode`.", div, div_)
document("pow", "`input ** exponent`.", pow, pow_)
document("clamp", "`input`, raised to `min` and then lowered to `max`.", clamp, clamp_)
document(
    "lerp", "`input + weight * (end - input)`, exact at both ends if they are finite.", lerp, lerp_
)
document("atan2", "The angle of the point (`other`, `input`), in radians.", atan2, atan2_)
