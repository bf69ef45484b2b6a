"""How to check and to time each of our operators beside ATen."""

import functools
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

import myops
from myops import catalogue
from myops.testing import exact, inputs
from myops.testing.accuracy import Array, widened
from myops.testing.comparison import compare
from myops.testing.report import Report

_POSITIVE = (0.125, 9.0)
_DOMAINS = {
    **dict.fromkeys(("sqrt", "rsqrt", "log2", "log10", "log1p", "pow"), _POSITIVE),
    **dict.fromkeys(("asin", "acos"), (-1.0, 1.0)),
    **dict.fromkeys(("erf", "erfc"), (-3.0, 3.0)),
}
_DIVIDES_INTEGERS = ("fmod", "remainder")
_PRODUCTS = {
    "mm": "mk,kn", "addmm": "?mn,mk,kn", "mv": "mk,k", "addmv": "?m,mk,k", "addr": "?mn,m,n",
    "bmm": "bmk,bkn", "baddbmm": "?bmn,bmk,bkn", "addbmm": "?mn,bmk,bkn",
    "match": "mk,nk", "sspaddmm": "mn,mk,kn",
}  # fmt: skip
_CORRECTLY_ROUNDED = {
    "add", "sub", "mul", "div", "fmod", "remainder", "clamp", "neg", "abs", "ceil", "floor",
    "round", "trunc", "frac", "reciprocal", "sqrt", "cat", "fill",
}  # fmt: skip


def allowed_ulps(name: str, dtype: torch.dtype, has_cuda_math: bool = False) -> float:
    """The documented bounds. Those of sums are relative to the terms' sizes."""
    if dtype in (torch.float16, torch.bfloat16):
        return 1
    if name in _PRODUCTS:
        return 12
    if dtype.is_complex:
        return 128 if name == "pow" and dtype == torch.complex128 else 8
    if name in _CORRECTLY_ROUNDED:
        return 0.501  # the exact result is itself rounded, to long double
    if has_cuda_math:
        return 5
    return 2 if name in ("sigmoid", "rsqrt", "addcmul", "addcdiv") else 1


@dataclass(frozen=True)
class Subject:
    name: str
    signature: int | str
    ours: Callable[..., Tensor]
    aten: Callable[..., Tensor]
    options: dict[str, Any] = field(default_factory=dict)  # for `compare`

    def domain(self, dtype: torch.dtype) -> inputs.Domain:
        is_exact = not (dtype.is_floating_point or dtype.is_complex)
        if is_exact and self.name in _DIVIDES_INTEGERS:
            return (1, 99)
        return _DOMAINS.get(self.name, (-9, 9))

    def exact(self, *tensors: Tensor) -> Array:
        if "exact" in self.options:
            return self.options["exact"](*tensors)
        dtype = self.ours(*tensors).dtype
        return exact.evaluate(self.name, torch.promote_types(dtype, tensors[0].dtype), *tensors)

    def takes(self, dtype: torch.dtype) -> bool:
        try:
            self.ours(*self.operands(dtype, 1))
        except RuntimeError:
            return False
        return True

    def check(
        self, dtype: torch.dtype, device: str = "cpu", has_cuda_math: bool = False, **options: Any
    ) -> Report:
        # How complex infinities combine is settled by examples in the tests, not by the oracle.
        is_plain = dtype.is_complex or (
            self.name in _DIVIDES_INTEGERS and not dtype.is_floating_point
        )
        settings = {
            "ulps": lambda result: allowed_ulps(
                self.name, dtype if dtype.is_complex else result, has_cuda_math or device != "cpu"
            ),
            "domain": self.domain(dtype),
            "special_values": False if is_plain else None,
            **self.options,
            "exact": self.exact,
            **options,
        }

        # ATen lacks some dtypes on CUDA, so its CPU kernels are the reference there too.
        def reference(*tensors: Tensor) -> Tensor:
            return self.aten(*(_moved(tensor, "cpu") for tensor in tensors)).to(device)

        return compare(
            self.ours, reference, self.signature, dtypes=[dtype], device=device, **settings
        )

    def operands(self, dtype: torch.dtype, elements: int, device: str = "cpu") -> list[Tensor]:
        """Contiguous random operands, of which the largest has about `elements` elements."""
        terms = (
            ["a"] * self.signature
            if isinstance(self.signature, int)
            else self.signature.replace("?", "").split(",")
        )
        side = max(1, round(elements ** (1 / max(map(len, terms)))))
        rng, domain = random.Random(0), self.domain(dtype)
        return [
            inputs.tensor(rng, [side] * len(term), dtype, domain=domain, device=device)
            for term in terms
        ]

    def calls(
        self, dtype: torch.dtype, elements: int, device: str = "cpu"
    ) -> list[Callable[[], object]]:
        """ATen's call and ours, on the same operands."""
        given = self.operands(dtype, elements, device)
        if self.name == "sspaddmm":
            given[:2] = [
                (t * (torch.rand(t.shape, device=device) < 0.02)).to_sparse() for t in given[:2]
            ]
        pair = _TIMED.get(self.name, (self.aten, self.ours))
        return [functools.partial(function, *given) for function in pair]


def _moved(tensor: Tensor, device: str) -> Tensor:
    is_there = tensor.device.type == device
    return (
        tensor
        if is_there
        else tensor.to(device)
        if tensor.requires_grad
        else inputs.replica(tensor, device)
    )


def _on_sparse(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def apply(added: Tensor, a: Tensor, b: Tensor) -> Tensor:
        sparse = [t.resolve_conj().resolve_neg().to_sparse() for t in (added, a)]
        return function(*sparse, b.resolve_conj().resolve_neg()).to_dense()

    return apply


def _shift_in_torch(sign: int) -> Callable[[Tensor, Tensor], Tensor]:
    def shift(x: Tensor, count: Tensor) -> Tensor:
        if x.is_floating_point():
            return torch.ldexp(x, sign * count)
        return x << count if sign > 0 else x >> count

    return shift


def _match_in_torch(m1: Tensor, m2: Tensor) -> Tensor:
    return (m1[:, None] - m2[None]).square().sum(-1).to(m1.dtype).contiguous()


def _cdist(m1: Tensor, m2: Tensor) -> Tensor:
    return torch.cdist(m1, m2, compute_mode="donot_use_mm_for_euclid_dist")


def _looks_normal(draw: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Ones like the input if a sample has the right moments, else zeros."""

    def apply(like: Tensor) -> Tensor:
        sample = draw(like.new_empty(1 << 14))
        wide = (torch.view_as_real(sample) * 2**0.5 if like.is_complex() else sample).double()
        moments = ((1, 0, 0.06), (2, 1, 0.09), (4, 3, 0.6))  # within about 8 standard errors
        passes = all(abs(wide.pow(power).mean() - value) < slack for power, value, slack in moments)
        return torch.full_like(draw(like.contiguous().clone()), passes)

    return apply


def _empty_in(module: Any) -> Callable[[Tensor], Tensor]:
    return lambda like: module.empty(like.shape, dtype=like.dtype, device=like.device).zero_()


_TIMED: dict[str, tuple[Callable[..., Tensor], Callable[..., Tensor]]] = {
    "match": (_cdist, myops.match),
    "sspaddmm": (torch.sspaddmm, myops.sspaddmm),
    "normal": (Tensor.normal_, myops.normal_),
}


def _special_subjects() -> list[Subject]:
    plain = {"gradients": False, "meta": False}
    summed = {"sums": True}
    return [
        Subject("addcmul", 3, myops.addcmul, torch.addcmul, summed),
        Subject("addcdiv", 3, myops.addcdiv, torch.addcdiv, summed),
        Subject("clamp", 3, myops.clamp, torch.clamp),
        Subject("lshift", 2, myops.lshift, _shift_in_torch(1), {"strides": False}),
        Subject("rshift", 2, myops.rshift, _shift_in_torch(-1), {"strides": False}),
        Subject("match", _PRODUCTS["match"], myops.match, _match_in_torch),
        Subject(
            "sspaddmm",
            _PRODUCTS["sspaddmm"],
            _on_sparse(myops.sspaddmm),
            _on_sparse(torch.sspaddmm),
            plain,
        ),
        Subject(
            "cat",
            "aib,ajb",
            lambda *all: myops.cat(all, 1),
            lambda *all: torch.cat(all, 1),
            {"sums": False, "exact": lambda *all: np.concatenate([widened(t) for t in all], 1)},
        ),
        Subject(
            "fill",
            1,
            lambda x: myops.fill(x, 1),
            lambda x: torch.fill(x, 1),
            {"exact": lambda x: np.ones(x.shape)},
        ),
        Subject(
            "empty", 1, _empty_in(myops), _empty_in(torch), {"exact": lambda x: np.zeros(x.shape)}
        ),
        Subject(
            "normal",
            1,
            _looks_normal(myops.normal_),
            _looks_normal(Tensor.normal_),
            {**plain, "exact": lambda x: np.ones(x.shape)},
        ),
    ]


@functools.cache
def subjects() -> dict[str, Subject]:
    found = {subject.name: subject for subject in _special_subjects()}
    for overload in catalogue.overloads():
        name = catalogue.operator_of(overload)
        if name not in found:
            is_unary = name in dir(myops.functions.unary)
            signature = _PRODUCTS.get(name, 1 if is_unary else 2)
            found[name] = Subject(name, signature, getattr(myops, name), getattr(torch, name))
    return dict(sorted(found.items()))
