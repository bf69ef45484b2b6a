"""How to check each of our operators beside ATen."""

import functools
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

import myops
from myops import catalogue
from myops.testing import exact, inputs, routed
from myops.testing.accuracy import Array, widened
from myops.testing.comparison import compare
from myops.testing.report import Report

# The exact result is itself rounded, to long double.
_ORACLE_ULPS = 0.001


def allowed_ulps(name: str, dtype: torch.dtype, has_cuda_math: bool = False) -> float:
    """The documented bounds. Those of sums are relative to the terms' sizes."""
    record = catalogue.records()[name]
    if dtype.is_complex:
        return 128 if name == "pow" and dtype == torch.complex128 else max(8, record.ulps)
    is_exact = record.ulps == 0.5
    ulps = record.ulps + _ORACLE_ULPS if is_exact else max(record.ulps, 5 * has_cuda_math)
    if dtype in (torch.float16, torch.bfloat16):  # a float32 result, rounded once
        return 0.5 + ulps * torch.finfo(torch.float32).eps / torch.finfo(dtype).eps
    return ulps


@dataclass(frozen=True)
class Subject:
    name: str
    signature: int | str
    ours: Callable[..., Tensor]
    aten: Callable[..., Tensor]
    options: dict[str, Any] = field(default_factory=dict)  # for `compare`

    @property
    def record(self) -> catalogue.Record:
        return catalogue.records()[self.name]

    def divides(self, dtype: torch.dtype) -> bool:
        """Whether ATen refuses a zero as the last operand."""
        if dtype.is_floating_point or dtype.is_complex or self.signature != 2:
            return False
        try:
            self.aten(torch.ones(1, dtype=dtype), torch.zeros(1, dtype=dtype))
        except RuntimeError as error:
            return "ZeroDivisionError" in str(error)
        return False

    def domain(self, dtype: torch.dtype) -> inputs.Domain:
        return (1, 99) if self.divides(dtype) else (self.record.low, self.record.high)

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

    def scale(self, dtype: torch.dtype) -> bool | Callable[..., Array]:
        """What the documented bound is relative to, if not to the result."""
        if self.name == "sigmoid" and dtype == torch.complex128:  # near a pole, 1 + exp(-z) cancels
            return lambda z: np.abs(self.exact(z)) ** 2
        return self.record.is_sum and functools.partial(exact.size_of_terms, self.name, dtype)

    def _from_aten(self, tensors: list[Tensor]) -> Tensor:
        """In the layout of docs/differences.md: that of expanded operands, not of their copies."""
        result = self.aten(*tensors)
        is_converted = inputs.is_inexact(result.dtype) and not inputs.is_inexact(tensors[0].dtype)
        if not (is_converted and any(0 in tensor.stride() for tensor in tensors)):
            return result
        alike = [result.new_empty_strided(tensor.shape, tensor.stride()) for tensor in tensors]
        return self.aten(*alike).copy_(result)

    def check(
        self, dtype: torch.dtype, device: str = "cpu", has_cuda_math: bool = False, **options: Any
    ) -> Report:
        # How complex infinities combine is settled by examples in the tests, not by the oracle.
        is_plain = dtype.is_complex or self.divides(dtype)
        is_product = self.record.family == "product"
        settings = {
            "ulps": lambda result: allowed_ulps(
                self.name, dtype if dtype.is_complex else result, has_cuda_math or device != "cpu"
            ),
            "domain": self.domain(dtype),
            "sums": self.scale(dtype),
            "special_values": False if is_plain else is_product or None,
            **self.options,
            "exact": self.exact,
            **options,
        }

        # ATen lacks some dtypes on CUDA, so its CPU kernels are the reference there too.
        def reference(*tensors: Tensor) -> Tensor:
            return self._from_aten([_moved(tensor, "cpu") for tensor in tensors]).to(device)

        return compare(
            self.ours, reference, self.signature, dtypes=[dtype], device=device, **settings
        )

    def operands(self, dtype: torch.dtype, elements: int, device: str = "cpu") -> list[Tensor]:
        """Contiguous random operands, of which the largest has about `elements` elements."""
        terms = (
            ["a"] * self.signature
            if isinstance(self.signature, int)
            else self.signature.replace("?", "").replace("...", "m").split(",")
        )
        side = max(1, round(elements ** (1 / max(map(len, terms)))))
        rng, domain = random.Random(0), self.domain(dtype)
        return [
            inputs.tensor(rng, [side] * len(term), dtype, domain=domain, device=device)
            for term in terms
        ]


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


def _looks_normal(draw: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Ones like the input if a sample has the right moments, else zeros."""

    def apply(like: Tensor) -> Tensor:
        sample = draw(like.new_empty(1 << 14))
        wide = (torch.view_as_real(sample) * 2**0.5 if like.is_complex() else sample).double()
        moments = ((1, 0, 0.06), (2, 1, 0.09), (4, 3, 0.6))  # within about 8 standard errors
        passes = all(abs(wide.pow(power).mean() - value) < slack for power, value, slack in moments)
        return torch.full_like(draw(like.contiguous().clone()), passes)

    return apply


def _zeroed(allocate: Callable[..., Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda like: allocate(like.shape, dtype=like.dtype, device=like.device).zero_()


def _looks_fair(draw: Callable[[Tensor, float], Tensor]) -> Callable[[Tensor], Tensor]:
    """Ones like the input if a quarter of a sample is ones and the rest zeros, else zeros."""

    def apply(like: Tensor) -> Tensor:
        sample = draw(like.new_empty(1 << 14), 0.25)
        share = (sample == 1).double().mean()
        passes = abs(share - 0.25) < 0.03 and bool((sample == (sample != 0)).all())  # 9 errors
        return torch.full_like(draw(like.contiguous().clone(), 1), bool(passes))

    return apply


def _first_result(name: str, overload: Callable[..., Any]) -> Callable[..., Tensor]:
    arguments = routed.ARGUMENTS.get(name, lambda *tensors: tensors)
    keywords = routed.KEYWORDS.get(name, {})
    return lambda *tensors: tree_leaves(overload(*arguments(*tensors), **keywords))[0]


def _routed(record: catalogue.Record) -> tuple[Any, Any, dict[str, Any]]:
    """Our function, ATen's, and the options for `compare`."""
    sides: list[Any] = [record.overloads[0], catalogue.aten_twin(record.overloads[0])]
    options: dict[str, Any] = {"gradients": False}
    if record.family == "random":
        passed = {"meta": False, "exact": lambda x: np.ones(x.shape)}
        return _looks_fair(sides[0]), _looks_fair(sides[1]), options | passed
    if not record.ulps:
        options |= {"ulps": None, "sums": True, "domain": None}
    if record.name in routed.KEYWORDS:  # an empty row warns
        options |= {"empty": False}
    if record.family == "attention":  # ATen's dies without keys, and has its own infinite scores
        options |= {"empty": False, "special_values": "finite"}
    if record.family in ("convolution", "pooling") or record.name == "batch_norm":
        options |= {"empty": False}  # only the batch may be
    if record.family == "convolution":  # ATen's kernels differ on infinity times padding
        options |= {"special_values": "finite"}
    return _first_result(record.name, sides[0]), _first_result(record.name, sides[1]), options


# For the operators that torch lacks: the same in its own, and the options for `compare`.
_STAND_INS: dict[str, tuple[Callable[..., Tensor], dict[str, Any]]] = {
    "lshift": (_shift_in_torch(1), {"strides": False}),
    "rshift": (_shift_in_torch(-1), {"strides": False}),
    "match": (_match_in_torch, {}),
}


def _subject(record: catalogue.Record) -> Subject:
    terms, plain = record.operand_dims, {"gradients": False, "meta": False}
    make = functools.partial(
        Subject, record.name, len(terms) if "..." in terms else ",".join(terms)
    )
    if not record.is_public:
        return make(*_routed(record))
    ours = getattr(myops, record.packets[0])
    aten, options = _STAND_INS.get(record.name) or (getattr(torch, record.name), {})
    match record.family:
        case "elementwise" | "product" | "distance":
            return make(ours, aten, options)
        case "sparse product":
            return make(_on_sparse(ours), _on_sparse(aten), plain)
        case "joining":
            joined = {"exact": lambda *all: np.concatenate([widened(t) for t in all], 1)}
            return make(lambda *all: ours(all, 1), lambda *all: aten(all, 1), joined)
        case "filling":
            ones = {"exact": lambda x: np.ones(x.shape)}
            return make(lambda x: ours(x, 1), lambda x: aten(x, 1), ones)
        case "allocation":
            return make(_zeroed(ours), _zeroed(aten), {"exact": lambda x: np.zeros(x.shape)})
        case "random":
            passed = {**plain, "exact": lambda x: np.ones(x.shape)}
            return make(_looks_normal(myops.normal_), _looks_normal(Tensor.normal_), passed)
    raise NotImplementedError(f"the harness cannot call the family {record.family!r}")


@functools.cache
def subjects() -> dict[str, Subject]:
    return {name: _subject(record) for name, record in catalogue.records().items()}
