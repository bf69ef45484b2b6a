"""Choosing an overload from the kinds of the arguments."""

import warnings
from typing import Any, TypeAlias

import torch
from torch import Tensor

from myops._library import ops

Number: TypeAlias = bool | int | float | complex
Operand: TypeAlias = Tensor | Number

_warned: set[str] = set()


def warn_coefficient_first(name: str, keyword_form: str) -> None:
    if torch.compiler.is_compiling() or name in _warned:
        return
    _warned.add(name)
    warnings.warn(
        f"myops.{name}: coefficients before the tensors are deprecated; "
        f"write {name}({keyword_form})",
        UserWarning,
        stacklevel=6,
    )


def call(packet: Any, arguments: tuple[Any, ...], out: Tensor | None, **keywords: Any) -> Tensor:
    """For operators whose overloads are `default` and `out`."""
    if out is None:
        return packet.default(*arguments, **keywords)
    return packet.out(*arguments, **keywords, out=out)


def as_operand(number: Number, other: Operand) -> Tensor:
    """A tensor that promotes with `other` as the number would, and keeps its precision."""
    # Dynamo cannot trace result_type, and drops the unused product.
    is_traced = torch.compiler.is_compiling()
    dtype = torch.mul(other, number).dtype if is_traced else torch.result_type(number, other)
    if isinstance(other, Tensor) and other.dim() > 0 and dtype == other.dtype:
        wide = torch.float64 if dtype.is_floating_point else torch.int64
        dtype = torch.complex128 if dtype.is_complex else dtype if dtype == torch.bool else wide
    return torch.scalar_tensor(number, dtype=dtype, device="cpu")


class BinaryOverloads:
    """An operator's overloads for two tensors, a tensor and a number, and a number and a tensor.

    Each kind is named by its functional, in-place and out= overloads.
    """

    def __init__(
        self,
        name: str,
        tensors: str = "Tensor Tensor Tensor_out",
        by_number: str = "Scalar Scalar Scalar_out",
        of_number: str = "",
    ) -> None:
        self.name = name
        functional, in_place = getattr(ops, name), getattr(ops, name + "_")
        self.tensors, self.by_number = (
            tuple(map(getattr, (functional, in_place, functional), names.split()))
            for names in (tensors, by_number)
        )
        self.of_number = tuple(getattr(functional, overload) for overload in of_number.split())

    def apply(self, input: Operand, other: Operand, out: Tensor | None, **keywords: Any) -> Tensor:
        forms = self.tensors if isinstance(other, Tensor) else self.by_number
        if not isinstance(input, Tensor):
            if self.of_number and isinstance(other, Tensor):
                forms = self.of_number
            elif self.name in ("add", "sub", "mul", "div"):
                input = as_operand(input, other)
            else:
                needed = "input or other" if self.of_number else "input"
                raise TypeError(f"myops.{self.name}: {needed} must be a tensor")
        if out is None:
            return forms[0](input, other, **keywords)
        return forms[-1](input, other, **keywords, out=out)

    def apply_in_place(self, input: Tensor, other: Operand, **keywords: Any) -> Tensor:
        forms = self.tensors if isinstance(other, Tensor) else self.by_number
        return forms[1](input, other, **keywords)
