"""Whether a row has the same bits whatever rows come with it."""

import numpy as np
from torch import Tensor

from myops.testing import inputs
from myops.testing.accuracy import Array, widened
from myops.testing.checks.trial import Trial, described
from myops.testing.checks.values import worst_place
from myops.testing.nests import naming, tensors_of

CHECK = "batch invariance"


def _rows(whole: Tensor, part: Tensor, size: int, start: int, length: int) -> Tensor | None:
    """Those of `whole` that `part` stands for, along the dimensions that shrank with the batch."""
    if whole.shape == part.shape or whole.dim() != part.dim():
        return None
    for dim, (full, own) in enumerate(zip(whole.shape, part.shape, strict=True)):
        if full == own:
            continue
        # Only the first dimension can be told to have others flattened into it, after the batch.
        each = full // size if dim == 0 else 1
        if (full, own) != (size * each, length * each):
            return None
        whole = whole.narrow(dim, start * each, own)
    return whole


def _differing(a: Tensor, b: Tensor) -> Array:
    first, second = widened(a), widened(b)
    is_signed_alike = np.signbit(first.real) == np.signbit(second.real)
    if a.is_complex():
        is_signed_alike &= np.signbit(first.imag) == np.signbit(second.imag)
    return ~(((first == second) & is_signed_alike) | (np.isnan(first) & np.isnan(second)))


def check_batches(trial: Trial) -> None:
    letter = trial.case.batch
    size = trial.case.sizes().get(letter, 0)
    if size < 2:
        return
    trial.coverage[CHECK] = "no result has a dimension that follows the batch"
    # Single rows at both ends, and a smaller batch at another alignment.
    for start, length in dict.fromkeys([(0, 1), (size - 1, 1), (1, size // 2)]):
        tensors = trial.case.narrowed(letter, start, length).tensors
        parts = trial.run(trial.rules.candidate, inputs.replicas(tensors))
        if isinstance(parts, Exception):
            trial.coverage[CHECK] = f"for part of a batch the candidate raises {described(parts)}"
            return
        for path, part in tensors_of(parts).items():
            whole = trial.got.get(path)
            rows = _rows(whole, part, size, start, length) if isinstance(whole, Tensor) else None
            if rows is None:
                continue
            trial.coverage[CHECK] = None
            if (differing := _differing(rows, part)).any():
                at = worst_place(differing, differing)
                which = f"row {start}" if length == 1 else f"rows {start} to {start + length - 1}"
                trial.fail(
                    "batch",
                    f"{naming(path)}{differing.sum()} of {differing.size} elements of {which} have "
                    f"other bits in a batch of {size} than alone: at {list(at)} "
                    f"{rows[at].item()}, and alone {part[at].item()}",
                )
                return
