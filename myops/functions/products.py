"""Matrix products, and match."""

from typing import Any, Protocol, overload

import torch
from torch import Tensor

from myops._library import ops
from myops.functions.overloads import Number, call, warn_coefficient_first
from myops.functions.publishing import document, function_of, show_schema


class AddedProduct(Protocol):
    """`beta * input + alpha * (a @ b)`. The factors also go by torch's keyword names."""

    @overload
    def __call__(
        self,
        input: Tensor,
        a: Tensor = ...,
        b: Tensor = ...,
        out_dtype: torch.dtype | None = None,
        *,
        beta: Number = 1,
        alpha: Number = 1,
        out: Tensor | None = None,
        **factors: Tensor,
    ) -> Tensor: ...
    @overload
    def __call__(
        self,
        beta: Number,
        input: Tensor,
        alpha: Number,
        a: Tensor,
        b: Tensor,
        /,
        *,
        out: Tensor | None = None,
    ) -> Tensor: ...
    @overload
    def __call__(
        self, beta: Number, input: Tensor, a: Tensor, b: Tensor, /, *, out: Tensor | None = None
    ) -> Tensor: ...


class AddedProductInPlace(Protocol):
    @overload
    def __call__(
        self,
        input: Tensor,
        a: Tensor = ...,
        b: Tensor = ...,
        *,
        beta: Number = 1,
        alpha: Number = 1,
        **factors: Tensor,
    ) -> Tensor: ...
    @overload
    def __call__(
        self, beta: Number, input: Tensor, alpha: Number, a: Tensor, b: Tensor, /
    ) -> Tensor: ...
    @overload
    def __call__(self, beta: Number, input: Tensor, a: Tensor, b: Tensor, /) -> Tensor: ...
    @overload
    def __call__(
        self, input: Tensor, beta: Number, alpha: Number, a: Tensor, b: Tensor, /
    ) -> Tensor: ...
    @overload
    def __call__(self, input: Tensor, beta: Number, a: Tensor, b: Tensor, /) -> Tensor: ...


def _keyword_form(
    name: str, factors: tuple[str, str], given: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Any, ...]:
    """Returns the three tensors, and leaves the other arguments in `keywords`."""
    signature = f"input, {factors[0]}, {factors[1]}, beta=beta, alpha=alpha"
    if len(given) == 4 and not isinstance(given[3], Tensor):
        keywords["out_dtype"] = given[3]
        return given[:3]
    if len(given) <= 3:
        rest = list(zip(("input", *factors), ("input", "a", "b"), strict=True))[len(given) :]
        found = [keywords.pop(full if full in keywords else short, None) for full, short in rest]
        if any(tensor is None for tensor in found):
            raise TypeError(f"myops.{name}: an argument is missing; expected {name}({signature})")
        return (*given, *found)
    # A method's order, in which self stays first, is also taken.
    self_is_first = isinstance(given[0], Tensor) and not isinstance(given[1], Tensor)
    beta, input = (given[1], given[0]) if self_is_first else given[:2]
    if len(given) > 5 or keywords or (isinstance(beta, Tensor) and beta.dim() > 0):
        raise TypeError(f"myops.{name}: too many arguments; expected {name}({signature})")
    warn_coefficient_first(name, signature)
    keywords.update(beta=beta, alpha=given[2] if len(given) == 5 else 1)
    return (input, *given[-2:])


def _product(
    name: str,
    tensors: tuple[Any, ...],
    out: Tensor | None,
    out_dtype: torch.dtype | None = None,
    **coefficients: Number,
) -> Tensor:
    packet = getattr(ops, name)
    if out_dtype is None:
        return call(packet, tensors, out, **coefficients)
    if not hasattr(packet, "dtype"):
        raise TypeError(f"myops.{name}: there is no out_dtype argument")
    if out is None:
        return packet.dtype(*tensors, out_dtype, **coefficients)
    return packet.dtype_out(*tensors, out_dtype, **coefficients, out=out)


def _factors(name: str) -> tuple[str, str]:
    _, first, second, *_ = getattr(ops, name).default._schema.arguments
    return first.name, second.name


def _added(name: str, summary: str) -> AddedProduct:
    factors = _factors(name)

    @function_of(name)
    def functional(*given: Any, out: Tensor | None = None, **keywords: Any) -> Tensor:
        tensors = _keyword_form(name, factors, given, keywords)
        return _product(name, tensors, out, **keywords)

    document(name, summary, functional)
    show_schema(functional, "default")
    return functional


def _pair(name: str, summary: str) -> tuple[AddedProduct, AddedProductInPlace]:
    factors = _factors(name)

    @function_of(name + "_")
    def in_place(*given: Any, **keywords: Any) -> Tensor:
        tensors = _keyword_form(name + "_", factors, given, keywords)
        return getattr(ops, name + "_").default(*tensors, **keywords)

    document(name, summary, None, in_place)
    show_schema(in_place, "default")
    return _added(name, summary), in_place


addmm, addmm_ = _pair("addmm", "`beta * input + alpha * (mat1 @ mat2)`.")
addmv, addmv_ = _pair("addmv", "`beta * input + alpha * (mat @ vec)`.")
addr, addr_ = _pair("addr", "`beta * input + alpha * outer(vec1, vec2)`.")
addbmm, addbmm_ = _pair("addbmm", "`beta * input + alpha * (batch1 @ batch2).sum(0)`.")
baddbmm, baddbmm_ = _pair("baddbmm", "`beta * input + alpha * (batch1 @ batch2)`.")
sspaddmm = _added("sspaddmm", "`addmm` for a sparse `input` and `mat1`, with a sparse result.")


@function_of("mm")
def mm(
    input: Tensor, mat2: Tensor, out_dtype: torch.dtype | None = None, *, out: Tensor | None = None
) -> Tensor:
    return _product("mm", (input, mat2), out, out_dtype)


@function_of("bmm")
def bmm(
    input: Tensor, mat2: Tensor, out_dtype: torch.dtype | None = None, *, out: Tensor | None = None
) -> Tensor:
    return _product("bmm", (input, mat2), out, out_dtype)


@function_of("mv")
def mv(input: Tensor, vec: Tensor, *, out: Tensor | None = None) -> Tensor:
    return call(ops.mv, (input, vec), out)


@function_of("dot")
def dot(input: Tensor, tensor: Tensor, *, out: Tensor | None = None) -> Tensor:
    return call(ops.dot, (input, tensor), out)


@function_of("match")
def match(m1: Tensor, m2: Tensor, gain: Number = 1, *, out: Tensor | None = None) -> Tensor:
    return call(ops.match, (m1, m2, gain), out)


document("mm", "The product of two matrices.", mm)
document("bmm", "The products of two batches of matrices, pair by pair.", bmm)
document("mv", "The product of a matrix and a vector.", mv)
document("dot", "The inner product of two vectors, neither of them conjugated.", dot)
document("match", "`gain * ((m1[i] - m2[j]) ** 2).sum()` for all i and j.", match)
