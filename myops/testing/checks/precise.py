"""What both sides are measured against."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from myops.testing import inputs
from myops.testing.accuracy import Array, widened
from myops.testing.checks.trial import Trial, described
from myops.testing.nests import leaves, tensors_of


@dataclass(frozen=True)
class Precise:
    values: Array
    doubt: str = ""  # why it is no better than the reference's result


def _by_path(trial: Trial, name: str, returned: Any) -> dict[str, Array]:
    """What the user's function `name` returned, for the reference's tensors.

    It need not speak of the inputs that the reference changes.
    """
    written = {f"input {i}": place for i, place in trial.written.items()}
    everything = list(tensors_of(trial.expected))
    paths = [path for path in everything if path not in written]
    found = dict(leaves(returned)) if paths != [""] else {"": returned}
    if found.get("") is not None and (name == "sums" or (not paths and len(written) == 1)):
        found = dict.fromkeys(everything, returned)
    if missing := [path for path in paths if path not in found]:
        raise ValueError(f"myops.testing.compare: {name} returns nothing for result{missing[0]}")
    found |= {path: found[place] for path, place in written.items() if place is not None}
    return {path: widened(found[path]) for path in everything if path in found}


def precise_results(trial: Trial, tensors: Sequence[Tensor]) -> dict[str, Precise] | str:
    """By `exact`, or else by the reference in float64; or why there are none."""
    if not trial.rules.exact:
        return _in_double(trial, tensors)
    returned = trial.case.call(trial.rules.exact, inputs.replicas(tensors))
    found = {path: Precise(own) for path, own in _by_path(trial, "exact", returned).items()}
    rest = {path: own for path, own in tensors_of(trial.expected).items() if path not in found}
    wide = _in_double(trial, tensors) if rest else {}
    if isinstance(wide, str):
        wide = {path: Precise(widened(own), wide) for path, own in rest.items()}
    return wide | found


def _in_double(trial: Trial, tensors: Sequence[Tensor]) -> dict[str, Precise] | str:
    wide = trial.run(trial.rules.reference, [inputs.in_double(tensor) for tensor in tensors])
    if isinstance(wide, Exception):
        return f"in float64 the reference raises {described(wide)}"
    found = {}
    for path, usual in tensors_of(trial.expected).items():
        own = wide.get(path)
        if not isinstance(own, Tensor) or own.shape != usual.shape:
            return "in float64 the reference's results have other shapes"
        is_wider = inputs.is_inexact(own.dtype) and own.itemsize > usual.itemsize
        found[path] = Precise(widened(own), "" if is_wider else "the reference has no wider dtype")
    return found


def sizes_of_terms(trial: Trial) -> dict[str, Array]:
    """What the errors of sums are relative to."""
    sums, tensors = trial.rules.sums, trial.case.tensors
    if not sums or not any(inputs.is_inexact(t.dtype) for t in tensors_of(trial.got).values()):
        return {}
    if callable(sums):
        return _by_path(trial, "sums", trial.case.call(sums, inputs.replicas(tensors)))
    sizes = [t.abs().to(t.dtype) if t.dtype.is_signed else t for t in tensors]
    found = precise_results(trial, sizes)
    if not isinstance(found, str):
        return {path: np.abs(own.values) for path, own in found.items()}
    usual = trial.run(trial.rules.reference, inputs.replicas(sizes))
    return {
        path: np.abs(widened(own))
        for path, own in ({} if isinstance(usual, Exception) else tensors_of(usual)).items()
        if isinstance(trial.got.get(path), torch.Tensor) and own.shape == trial.got[path].shape
    }
