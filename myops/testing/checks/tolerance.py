"""What counts as no worse than the reference, where the user gives no bound."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from myops.testing.accuracy import Array, spacing, ulp_errors, widened
from myops.testing.checks import noise
from myops.testing.checks.precise import Precise
from myops.testing.checks.trial import Trial

USUAL_ULPS = 4
# Times the largest sample of the reference's noise, which a textbook layer_norm needs against
# ATen's; and of the sensitivity, whose steps are wide already.
_NOISE_MARGIN, _SENSITIVITY_MARGIN = 4, 1.5
# Errors this far above the first few samples need no more of them.
_FEW_SAMPLES, _HOPELESS = 8, 256


@dataclass(frozen=True)
class Errors:
    """Both sides' in ULPs of the larger of `exact` and `scale`."""

    exact: Array
    scale: Array
    own: Array
    theirs: Array


def _may_sum(trial: Trial) -> bool:
    return bool(trial.rules.sums) or trial.case.form is not None


def _of_any_order(trial: Trial, errors: Errors, where: Array, dtype: torch.dtype) -> Array:
    """The absolute error that a sum may have in a plain loop, however well the reference sums."""
    if not _may_sum(trial):
        return 0
    size = np.fmax(np.abs(errors.exact[where]), errors.scale[where])
    if trial.rules.sums:  # whose smallest results may be what is left of ordinary ones
        finite = np.abs(errors.exact[np.isfinite(errors.exact)])
        size = np.fmax(size, np.median(finite) if finite.size else 0)
    return size * noise.summing_eps([dtype]) * max(USUAL_ULPS, math.sqrt(trial.case.longest) / 2)


def _unexplained(excess: Array, samples: Iterator[Array], margin: float) -> Array:
    largest = np.zeros_like(excess)
    for count, sample in enumerate(samples, 1):
        largest = np.fmax(largest, np.where(np.isfinite(sample), margin * sample, 0))
        if (excess <= largest).all():
            break
        if count == _FEW_SAMPLES and (excess > _HOPELESS * largest).all():
            break
    return excess - largest


@np.errstate(all="ignore")
def worse_than_reference(
    trial: Trial, path: str, precise: Precise, errors: Errors, suspects: Array
) -> Array:
    """Those of the elements `suspects` whose errors the reference's do not excuse."""
    expected, dtype = trial.expected[path], trial.expected[path].dtype
    has_no_digit = ulp_errors(expected, errors.exact) * torch.finfo(dtype).eps >= 0.25
    has_no_digit &= (errors.theirs > USUAL_ULPS) & trial.case.is_special
    wrong = np.asarray(suspects & (errors.own > errors.theirs) & ~has_no_digit)

    where = np.asarray(wrong & np.isfinite(errors.own))
    ulp = spacing(np.fmax(np.abs(errors.exact[where]), errors.scale[where]), dtype)
    excess = np.zeros(wrong.shape, np.longdouble)
    excess[where] = (errors.own[where] - errors.theirs[where]) * ulp
    excess[where] -= _of_any_order(trial, errors, where, dtype)

    if precise.doubt and (where := np.asarray(excess > 0)).any():
        excess[where] -= noise.cancellation(trial, path, where)
    error = np.asarray(widened(expected) - errors.exact)
    # A reference that computes in float32 inside gains nothing from wider inputs.
    is_precise = not precise.doubt and (trial.rules.exact or (np.abs(error) > 0).any())
    if (where := np.asarray(excess > 0)).any():
        samples = (
            noise.error_changes(trial, path, where, error[where])
            if is_precise
            else noise.second_differences(trial, path, where)
        )
        excess[where] = _unexplained(excess[where], samples, _NOISE_MARGIN)
    if _may_sum(trial) and (where := np.asarray(excess > 0)).any():
        samples = noise.sensitivities(trial, path, where)
        excess[where] = _unexplained(excess[where], samples, _SENSITIVITY_MARGIN)
    return np.asarray((excess > 0) | (wrong & ~np.isfinite(errors.own)))
