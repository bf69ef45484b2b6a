"""How far a gradient may be from the reference's.

Equivalent formulas round very differently, so this looks for wrong formulas, not for lost bits.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from myops.testing import inputs
from myops.testing.checks.noise import summing_eps

# As a share of a gradient's size, by the bits of precision.
_TOLERANCES = {8: 2**-5, 11: 2**-7, 24: 2**-13, 53: 1e-7}
# Among this many elements, some have not cancelled.
_ENOUGH_ELEMENTS = 32


def _tolerance(eps: float) -> float:
    return _TOLERANCES.get(1 - round(math.log2(eps)), 0.5)


def _sizes(tensor: Tensor) -> Tensor:
    sizes = inputs.in_double(tensor.detach()).abs().nan_to_num(0, 0, 0)
    return sizes if sizes.numel() else sizes.new_zeros(1)


def _typical(tensor: Tensor) -> float:
    return float(_sizes(tensor).square().mean().sqrt())


class Bounds:
    """For one input."""

    def __init__(self, given: Tensor, results: Sequence[Tensor], weight: float, terms: int) -> None:
        dtypes = [own.dtype for own in (given, *results)]
        self.eps, summing = max(torch.finfo(own).eps for own in dtypes), summing_eps(dtypes)
        self.summing = max(_tolerance(summing) / 4, terms * summing)
        # What a gradient that cancels, as in 1 - tanh², is a small part of.
        slope = max(map(_typical, results), default=0) / max(_typical(given), 1e-300)
        share = sum(own.numel() for own in results) / max(1, given.numel())
        self.unit = weight * min(1, slope) * min(1, share)

    def excess(self, own: Tensor, theirs: Tensor, precise: Tensor) -> Tensor:
        """Above 1 where the candidate's is wrong."""
        sizes = _sizes(precise)
        cancelled = 6 * self.eps * self.unit
        if sizes.numel() >= _ENOUGH_ELEMENTS:
            cancelled = min(cancelled, float(sizes.max()) / 4)
        # A few huge elements, as near a pole, must not hide the others.
        typical = min(_typical(precise), self.unit + float(sizes.median()))
        slack = (theirs - precise).abs().nan_to_num(0, 0, 0)
        allowed = _tolerance(self.eps) * (precise.abs() + typical)
        allowed += 4 * (slack + float(_sizes(slack).median()))
        allowed += max(cancelled, self.summing * self.unit)
        distance = torch.fmin((own - precise).abs(), (own - theirs).abs())
        excess = torch.where(distance == 0, 0, distance / allowed).nan_to_num(torch.inf)
        return torch.where(precise.isfinite() & theirs.isfinite(), excess, 0)
