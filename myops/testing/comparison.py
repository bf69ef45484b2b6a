"""Runs a candidate and a reference on generated inputs, and says which of them is wrong."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from myops.testing import inputs as generate
from myops.testing.accuracy import Array, ulp_errors, widened
from myops.testing.inputs import Case, Domain
from myops.testing.report import Failure, Report, code_of, smallest

Operator = Callable[..., Tensor]

_WIDEST = (torch.float64, torch.complex128)


def _attempt(operator: Operator, tensors: Sequence[Tensor]) -> Tensor | Exception:
    try:
        return operator(*tensors)
    except Exception as error:
        return error


def _layout(tensor: Tensor) -> list[int]:
    """The strides that place an element."""
    if tensor.numel() == 0:
        return []
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


def _description_fault(got: Tensor, expected: Tensor, strides: bool) -> tuple[str, str] | None:
    aspects = {"shape": (got.shape, expected.shape), "dtype": (got.dtype, expected.dtype)}
    if strides and _layout(got) != _layout(expected):
        aspects["strides"] = (got.stride(), expected.stride())  # type: ignore[assignment]
    differing = ((kind, f"{a} instead of {b}") for kind, (a, b) in aspects.items() if a != b)
    return next(differing, None)


def _wide(tensor: Tensor) -> Tensor:
    if tensor.is_complex():
        return tensor.to(torch.complex128)
    return tensor.double() if tensor.is_floating_point() else tensor


@dataclass
class _Judge:
    candidate: Operator
    reference: Operator
    exact: Callable[..., Any] | None
    ulps: Callable[[torch.dtype], float]
    sums: bool | Callable[..., Any]
    mutates: Sequence[int]
    strides: bool
    meta: bool
    gradients: bool
    errors: tuple[float, float] | None = None  # of the last case

    def fault(self, case: Case) -> Failure | None:
        self.errors = None
        given = [generate.replica(tensor) for tensor in case.tensors]
        got = _attempt(self.candidate, given)
        expected = _attempt(self.reference, [generate.replica(t) for t in case.tensors])
        if fault := self._write_fault(case, given, refused=isinstance(got, Exception)):
            return fault
        if isinstance(expected, Exception):
            if isinstance(got, Exception) or isinstance(expected, NotImplementedError):
                return None
            return Failure("error", "candidate", f"returns, but the reference raises {expected!r}")
        if isinstance(got, Exception):
            return Failure("error", "candidate", f"raises {got!r}")
        if described := _description_fault(got, expected, self.strides):
            is_right = (
                described[0] == "shape"
                and self.exact
                and self._exact(case.tensors).shape == got.shape
            )
            return Failure(described[0], "reference" if is_right else "candidate", described[1])
        value_fault = self._value_fault(case, got, expected)
        if value_fault and value_fault.culprit != "reference":
            return value_fault
        return self._meta_fault(case, got) or self._gradient_fault(case, expected) or value_fault

    def _write_fault(self, case: Case, given: list[Tensor], refused: bool) -> Failure | None:
        for i, (before, after) in enumerate(zip(case.tensors, given, strict=True)):
            allowed = generate.replica(before)
            if i in self.mutates and not refused:
                allowed.copy_(after)
            if not torch.equal(generate.storage_bytes(allowed), generate.storage_bytes(after)):
                return Failure("write", "candidate", f"changes the memory of input {i}")
        return None

    def _exact(self, tensors: Sequence[Tensor]) -> Array:
        if self.exact:
            return widened(self.exact(*(generate.replica(tensor) for tensor in tensors)))
        return widened(self.reference(*(_wide(tensor.clone()) for tensor in tensors)))

    def _value_fault(self, case: Case, got: Tensor, expected: Tensor) -> Failure | None:
        exact, scale = self._exact(case.tensors), 0
        is_inexact = got.is_floating_point() or got.is_complex()
        if callable(self.sums) and is_inexact:
            scale = widened(self.sums(*case.tensors))
        elif self.sums and is_inexact:
            sizes = [t.abs().to(t.dtype) if t.dtype.is_signed else t for t in case.tensors]
            scale = np.abs(self._exact(sizes))
        own, theirs = (ulp_errors(result, exact, scale) for result in (got, expected))
        self.errors = (float(np.max(own, initial=0)), float(np.max(theirs, initial=0)))
        is_decidable = self.exact is not None or (is_inexact and got.dtype not in _WIDEST)
        limit = self.ulps(got.dtype) * (1 if is_decidable else 2)
        if max(self.errors) <= limit:
            return None
        is_ours = self.errors[0] > limit
        worst = np.unravel_index(np.argmax(own if is_ours else theirs), own.shape)
        at = tuple(int(index) for index in worst)
        detail = (
            f"at {list(at)} the candidate gives {got[at].item()} ({own[at]:.3g} ULP), "
            f"the reference {expected[at].item()} ({theirs[at]:.3g} ULP), "
            f"and the precise result is {np.broadcast_to(exact, own.shape)[at]!s}"
        )
        culprit = "unknown" if not is_decidable else "candidate" if is_ours else "reference"
        return Failure("value", culprit, detail)

    def _meta_fault(self, case: Case, real: Tensor) -> Failure | None:
        if not self.meta:
            return None
        got = _attempt(self.candidate, [generate.replica(t, "meta") for t in case.tensors])
        if isinstance(got, Exception):
            return Failure("meta", "candidate", f"on the meta device it raises {got!r}")
        described = _description_fault(got, real, strides=True)
        return described and Failure("meta", "candidate", "on the meta device: " + described[1])

    def _gradient_fault(self, case: Case, result: Tensor) -> Failure | None:
        dtype = case.tensors[0].dtype
        if (
            not self.gradients
            or case.is_special
            or not (dtype.is_floating_point or dtype.is_complex)
        ):
            return None
        weights = generate.tensor(
            random.Random(0), result.shape, result.dtype, device=result.device
        )

        def gradients(operator: Operator) -> Any:
            leaves = [tensor.clone().requires_grad_() for tensor in case.tensors]
            value = operator(*(leaf.clone() for leaf in leaves))
            return torch.autograd.grad(value, leaves, weights, materialize_grads=True)

        expected, got = (_attempt(gradients, [op]) for op in (self.reference, self.candidate))  # type: ignore[list-item]
        if isinstance(expected, Exception):
            return None
        if isinstance(got, Exception):
            return Failure("gradient", "candidate", f"backward raises {got!r}")
        if dtype not in _WIDEST:
            return None  # rounding would hide a wrong formula, or fake one
        for i, (own, theirs) in enumerate(zip(got, expected, strict=True)):
            if not torch.allclose(own, theirs, rtol=1e-7, atol=1e-9, equal_nan=True):
                return Failure("gradient", "candidate", f"input {i} gets {own}, not {theirs}")
        return None


def _minimal(judge: _Judge, case: Case, found: Failure) -> Failure:
    def fails_alike(simpler: Case) -> bool:
        fault = judge.fault(simpler)
        return fault is not None and (fault.kind, fault.culprit) == (found.kind, found.culprit)

    case = smallest(case, fails_alike)
    return replace(judge.fault(case) or found, code=code_of(case))


def compare(
    candidate: Operator,
    reference: Operator,
    inputs: int | str = 1,
    *,
    dtypes: Sequence[torch.dtype] = generate.FLOATS,
    device: torch.device | str = "cpu",
    ulps: float | Callable[[torch.dtype], float] = 4,
    exact: Callable[..., Any] | None = None,
    sums: bool | Callable[..., Any] | None = None,
    domain: Domain = (-9, 9),
    special_values: bool | None = None,
    mutates: Sequence[int] = (),
    strides: bool = True,
    meta: bool = True,
    gradients: bool = True,
    trials: int = 40,
    seed: int = 0,
    check: bool = True,
) -> Report:
    """Checks `candidate` against `reference`, and raises AssertionError unless `check` is False.

    Both take tensors and return one. `inputs` is a count of tensors that broadcast together, or
    their dimensions as letters: "?mn,mk,kn" for addmm, where "?" lets a tensor broadcast.

    Both results are measured against `exact`, by default the reference run in float64. A reference
    that is further than `ulps` from it is reported, and does not fail the candidate. With `sums`,
    the default for lettered inputs, a ULP is that of the result for the inputs' absolute values,
    or of what `sums` returns for the inputs, and special values are left out unless asked for.
    `mutates` lists the inputs that may change.
    """
    __tracebackhide__ = True
    sums = isinstance(inputs, str) if sums is None else sums
    special_values = not sums if special_values is None else special_values
    limit = ulps if callable(ulps) else lambda _: ulps
    judge = _Judge(candidate, reference, exact, limit, sums, mutates, strides, meta, gradients)
    report = Report()
    for dtype in dtypes:
        rng, seen = random.Random(f"{seed} {dtype}"), set()
        for trial in range(trials):
            case = generate.case(
                rng, inputs, dtype, domain, special_values and trial % 2 == 1, device
            )
            fault = judge.fault(case)
            if judge.errors:
                report.cases += 1
                tables = (report.candidate_errors, report.reference_errors)
                for worst, error in zip(tables, judge.errors, strict=True):
                    worst[dtype] = max(worst.get(dtype, 0), error)
            if fault and (fault.kind, fault.culprit) not in seen:
                seen.add((fault.kind, fault.culprit))
                found = report.reference_faults if fault.culprit == "reference" else report.failures
                found.append(_minimal(judge, case, fault))
    if check and report.failures:
        raise AssertionError("\n\n".join(map(str, report.failures[:3])))
    if check and report.cases == 0:
        raise AssertionError("nothing was compared: the reference refused every input")
    return report
