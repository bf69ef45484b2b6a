"""Whether the results' values are right, and if not, whose."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from myops.testing import inputs
from myops.testing.accuracy import Array, ulp_errors, widened
from myops.testing.checks.precise import Precise, precise_results, sizes_of_terms
from myops.testing.checks.tolerance import USUAL_ULPS, Errors, worse_than_reference
from myops.testing.checks.trial import Trial
from myops.testing.nests import naming, tensors_of

# Below this, an error that both sides share is ordinary rounding, and not worth a report.
_SHARED_ULPS = 64


def worst_place(errors: Array, among: Array) -> tuple[int, ...]:
    flat = np.argmax(np.where(among, errors, -1))
    return tuple(int(index) for index in np.unravel_index(flat, np.shape(among)))


@dataclass
class _Result:
    trial: Trial
    path: str
    got: Tensor
    expected: Tensor
    precise: Precise

    @property
    def exact(self) -> Array:
        return np.broadcast_to(self.precise.values, self.got.shape)

    def _fail(self, is_ours: bool, detail: str, advice: str = "") -> None:
        culprit = "reference" if not is_ours else "unknown" if self.precise.doubt else "candidate"
        self.trial.fail("value", naming(self.path) + detail, advice, culprit)

    def _sentence(self, at: tuple[int, ...], own: str = "", theirs: str = "") -> str:
        precise = "" if self.precise.doubt else f", and the precise result is {self.exact[at]!s}"
        return (
            f"at {list(at)} the candidate gives {self.got[at].item()}{own}, "
            f"the reference {self.expected[at].item()}{theirs}{precise}"
        )

    def judge_integers(self) -> tuple[float, float]:
        own, theirs = (ulp_errors(side, self.exact) > 0 for side in (self.got, self.expected))
        is_alike = widened(self.got) == widened(self.expected)
        if self.precise.doubt:  # float64 may break a tie the other way
            own, theirs = own & ~is_alike, np.zeros_like(theirs)
        wrong = own & ~is_alike if self.trial.rules.forgives else own
        for is_ours, among in ((True, wrong), (False, theirs & ~wrong)):
            if count := int(among.sum()):
                side = widened(self.got if is_ours else self.expected).astype(np.longdouble)
                right = widened(self.expected) if self.precise.doubt else self.exact
                distances = np.abs(side - right.astype(widened(self.got).dtype))
                at = worst_place(distances, among)
                self._fail(
                    is_ours,
                    f"{count} of {among.size} elements differ, by up to {distances[at]:.0f}: "
                    + self._sentence(at),
                )
        return float(own.sum()), float(theirs.sum())

    def judge_floats(self, scale: Array) -> tuple[float, float]:
        rules, dtype = self.trial.rules, self.got.dtype
        scale, is_open = self._settled(np.broadcast_to(scale, self.got.shape))
        own, theirs = (
            np.where(is_open, 0, ulp_errors(side, self.exact, scale))
            for side in (self.got, self.expected)
        )
        limit = (rules.ulps(dtype) if rules.ulps else USUAL_ULPS) * (2 if self.precise.doubt else 1)
        wrong = np.asarray(own > limit)
        if rules.forgives and wrong.any():
            errors = Errors(self.exact, scale, own, theirs)
            wrong = worse_than_reference(self.trial, self.path, self.precise, errors, wrong)
        is_notable = (own <= limit) | (theirs > _SHARED_ULPS)
        off = (theirs > limit) & is_notable & ~wrong & (not self.precise.doubt)
        for is_ours, among, sizes in ((True, wrong, own), (False, off, theirs)):
            if among.any():
                at = worst_place(sizes, among)
                ulps = [f" ({e[at]:.3g} ULP)" * bool(np.isfinite(e[at])) for e in (own, theirs)]
                detail = self._sentence(at, ulps[0], "" if self.precise.doubt else ulps[1])
                self._fail(is_ours, detail, self._advice(own[at]) if is_ours else "")
        return float(np.max(own, initial=0)), float(np.max(theirs, initial=0))

    def _has_finite_inputs(self) -> bool:
        return all(bool(inputs.in_double(t).isfinite().all()) for t in self.trial.case.tensors)

    def _settled(self, scale: Array) -> tuple[Array, Array]:
        """The scale to measure by, and the elements that depend on the order of a sum."""
        if not (self.trial.case.is_special and self.trial.rules.sums):
            return scale, False
        is_open = (scale > torch.finfo(self.got.dtype).max) & self._has_finite_inputs()
        # Any scale above zero leaves the sign of a zero sum open.
        return np.fmax(
            np.where(np.isfinite(scale), scale, 0), np.finfo(np.longdouble).tiny
        ), is_open

    def _advice(self, ulps: float) -> str:
        if self.trial.case.is_special and not self._has_finite_inputs():
            return 'If it need not take infinities and NaNs, pass special_values="finite".'
        if self.precise.doubt:
            return "Either may be the less accurate: pass exact=, or leave this dtype out."
        is_slight = ulps * torch.finfo(self.got.dtype).eps < 0.1
        if self.trial.rules.forgives and is_slight:
            return "That is worse than the reference's rounding; ulps=N sets a bound of your own."
        return ""


def check_values(trial: Trial) -> None:
    found = precise_results(trial, trial.case.tensors)
    scales = sizes_of_terms(trial)
    ulps, counts = [], []
    for path, expected in tensors_of(trial.expected).items():
        precise = Precise(widened(expected), found) if isinstance(found, str) else found[path]
        result = _Result(trial, path, trial.got[path].detach(), expected.detach(), precise)
        if inputs.is_inexact(expected.dtype):
            ulps.append(result.judge_floats(scales.get(path, 0)))
            why = precise.doubt and f"{precise.doubt}, so the two are only compared; pass exact="
            trial.coverage["errors against a precise result"] = why or None
        else:
            counts.append(result.judge_integers())
    if pairs := ulps or counts:
        trial.errors = (max(own for own, _ in pairs), max(theirs for _, theirs in pairs))
        trial.is_counted = not ulps
