"""How much error rounding alone causes around an input.

Where a result cancels, both sides' errors are large and due to chance, so one sample of each says
nothing about which is worse. Neighbouring inputs give more samples. Each function here yields
them for the elements `where` of the result at `path`.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from myops.testing import inputs
from myops.testing.accuracy import Array, widened
from myops.testing.checks.precise import precise_results
from myops.testing.checks.trial import Trial

# The largest of this many is rarely under half of what it usually is.
_SAMPLES = 32
# Anything smaller is lost to float32 by underflow.
_SMALLEST_CANCELLED = torch.finfo(torch.float32).tiny


def summing_eps(dtypes: Sequence[torch.dtype]) -> float:
    """16-bit floats are summed in float32."""
    own = [torch.finfo(dtype).eps for dtype in dtypes if inputs.is_inexact(dtype)]
    return min(max(own, default=0), torch.finfo(torch.float32).eps)


def _steps(tensors: Sequence[Tensor], seed: int, ulps: float) -> list[Tensor | None]:
    generator = torch.Generator().manual_seed(seed)

    def step(tensor: Tensor) -> Tensor:
        radius = min(ulps * torch.finfo(tensor.dtype).eps, 2**-5)
        shares = torch.empty(tensor.shape, dtype=torch.float64, device="cpu")
        shares = shares.uniform_(-radius, radius, generator=generator).to(tensor.device)
        wide = inputs.in_double(tensor)
        # One that the dtype can take exactly, so that its multiples lie on a line.
        taken = inputs.in_double((wide * (1 + shares)).to(tensor.dtype)) - wide
        return torch.where(taken.isfinite(), taken, 0)

    return [step(tensor) if inputs.is_inexact(tensor.dtype) else None for tensor in tensors]


def _moved(tensors: Sequence[Tensor], steps: Sequence[Tensor | None], times: int) -> list[Tensor]:
    return [
        inputs.replica(own)
        if step is None
        else inputs.with_values(own, torch.where(step == 0, own, own + times * step))
        for own, step in zip(tensors, steps, strict=True)
    ]


def neighbour(tensors: Sequence[Tensor], seed: int, ulps: float) -> list[Tensor]:
    """The same layouts, with each float moved by up to about `ulps`."""
    return _moved(tensors, _steps(tensors, seed, ulps), 1)


def _reference(trial: Trial, tensors: Sequence[Tensor], path: str) -> Tensor:
    """NaN where it has no result like the case's."""
    results, shape = trial.run(trial.rules.reference, tensors), trial.expected[path].shape
    own = None if isinstance(results, Exception) else results.get(path)
    if isinstance(own, Tensor) and own.shape == shape:
        return own.detach().cpu()
    return torch.full(shape, torch.nan, device="cpu")


def _at(result: Tensor, where: Array) -> Array:
    return widened(result[torch.from_numpy(where)])


def error_changes(trial: Trial, path: str, where: Array, error: Array) -> Iterator[Array]:
    """How far the reference's error at neighbours is from its `error` here."""
    # Mostly near ones, which cancel alike; far ones for a reference that rounds coarsely.
    radii = itertools.cycle((4, 8, 4, 64, 4, 8, 4, 2**14))
    for seed, ulps in zip(range(_SAMPLES), radii, strict=False):
        near = neighbour(trial.case.tensors, seed, ulps)
        precise = precise_results(trial, near)
        if not isinstance(precise, str):
            exact = np.broadcast_to(precise[path].values, where.shape)[where]
            yield np.abs(_at(_reference(trial, near, path), where) - exact - error)


def second_differences(trial: Trial, path: str, where: Array) -> Iterator[Array]:
    """Without a precise result: along a short line, only rounding bends the reference.

    The line starts beside the input, so that a jump exactly there is not taken for noise.
    """
    floats = [own.dtype for own in trial.case.tensors if inputs.is_inexact(own.dtype)]
    bits = min((torch.finfo(dtype).bits for dtype in floats), default=32)
    # Long enough to stir the roundings of a result that cancels, and too short to curve.
    radii = itertools.cycle({64: (16, 2**10, 2**20), 32: (16,)}.get(bits, (1,)))
    for seed, ulps in zip(range(_SAMPLES), radii, strict=False):
        steps = _steps(trial.case.tensors, seed, ulps)
        a, b, c = (
            _at(_reference(trial, _moved(trial.case.tensors, steps, times), path), where)
            for times in (1, 2, 3)
        )
        yield np.abs(a - 2 * b + c)


def sensitivities(trial: Trial, path: str, where: Array) -> Iterator[Array]:
    """What a few roundings of the inputs, in float32 or wider, do to the precise result."""
    tensors = trial.case.tensors
    ulps = 4 * summing_eps([own.dtype for own in tensors]) / torch.finfo(torch.float64).eps
    wide = [inputs.in_double(own) for own in tensors]
    # Among huge values ties are too fine for any order of summing. Among others a jump is meant.
    start = 0 if trial.case.is_special else 1
    for seed in range(_SAMPLES):
        steps = _steps(wide, seed, ulps)
        a, b = (_reference(trial, _moved(wide, steps, start + i), path) for i in (0, 1))
        change = (a - b).abs().nan_to_num(0, 0, 0)
        if trial.rules.sums:  # an element that happens to be stationary still shares its row's sums
            change = torch.maximum(change, change.median(-1, keepdim=True).values)
        yield _at(change, where)


def cancellation(trial: Trial, path: str, where: Array) -> Array:
    """For float64: where the reference loses half of its digits in float32, its formula cancels,
    and what is left is as uncertain as the last bits of an ordinary number.
    """
    expected, tensors = trial.expected[path], trial.case.tensors
    if expected.dtype != torch.float64:
        return 0
    narrow = [own.float() if own.dtype == torch.float64 else inputs.replica(own) for own in tensors]
    wide = _at(expected.detach().cpu(), where)
    lost = np.abs(_at(_reference(trial, narrow, path), where) - wide)
    cancels = np.isfinite(lost) & (lost > np.fmax(np.abs(wide) * 2.0**-12, _SMALLEST_CANCELLED))
    sizes = [own.detach().abs().nan_to_num(0, 0, 0) for own in (expected, *tensors[:1])]
    ordinary = max(float(own.median()) for own in sizes if own.numel())
    return cancels * 4 * torch.finfo(torch.float64).eps * ordinary
