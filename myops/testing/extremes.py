"""The values that trouble sums, norms and softmax.

A case has one sort of them. Mixed, nearly every row would hold a NaN and say nothing.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch

from myops.testing.inputs import Distortion, Domain


@dataclass(frozen=True)
class Extreme:
    """Scales and shifts every value, then replaces some by `sprinkled`."""

    factor: float = 1
    shift: float = 0
    sprinkled: tuple[float, ...] = ()

    def distortion(self, density: float) -> Distortion:
        def distort(drawn: np.ndarray, numbers: np.random.Generator) -> np.ndarray:
            drawn = drawn * self.factor + self.shift
            if not self.sprinkled:
                return drawn
            chosen = numbers.random(len(drawn)) < density
            chosen[numbers.integers(len(drawn))] = True
            return np.where(chosen, numbers.choice(self.sprinkled, len(drawn)), drawn)

        return distort


# Of the ordinary 9 this makes more than exp can take in float64, or a square in float16.
LARGE = Extreme(factor=128)
# Some in each row; few, which leaves whole rows clean; and most, which fills whole rows.
DENSITIES = (0.3, 0.02, 0.9)


def extremes(dtype: torch.dtype, finite_only: bool, has_wider_result: bool) -> list[Extreme]:
    info = torch.finfo(dtype)
    found = [
        LARGE,
        Extreme(shift=-1000),  # a variance cancels, and a maximum that starts at 0 stays there
        Extreme(factor=2**-10),  # an epsilon counts
        Extreme(sprinkled=(0.0, 0.0, -0.0, info.tiny, -info.tiny * info.eps)),
    ]
    if has_wider_result:  # or else nobody could say what an overflowing square should have given
        huge = min(1024 * math.sqrt(info.max), info.max / 2)
        found.append(Extreme(sprinkled=(huge, -huge)))
    if not finite_only and not dtype.is_complex:  # whose infinities have no agreed arithmetic
        lists = ((-math.inf,), (math.inf, -math.inf), (math.nan,))
        found[1:1] = [Extreme(sprinkled=own) for own in lists]
    return found


def rising(domain: Domain, factor: float, is_one_sided: bool) -> Distortion:
    """Values that spread out along a long row, so that no part of it can stand for the whole.

    Those on one side of the middle do not cancel, so a sum that drops some shows even in 16 bits.
    """
    middle = sum(domain) / 2

    def distort(drawn: np.ndarray, _: np.random.Generator) -> np.ndarray:
        offsets = np.abs(drawn - middle) if is_one_sided else drawn - middle
        return factor * (middle + offsets * np.geomspace(1 / 16, 1, len(drawn)))

    return distort
