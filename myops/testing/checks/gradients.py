"""Whether backward agrees with the reference's, in the dtype that the case has."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from myops.testing import inputs
from myops.testing.checks import noise
from myops.testing.checks.descriptions import difference
from myops.testing.checks.gradient_bounds import Bounds
from myops.testing.checks.trial import Operator, Trial, described
from myops.testing.checks.values import check_values, worst_place
from myops.testing.nests import Results, tensors_of

_CHECK = "gradients"
_ADVICE = "gradients=False leaves this check out."
_LAYOUTS = ("contiguous", "permuted", "stepped")

# A wrong formula is wrong nearby too, and in the same direction. Ties that the two sides split
# differently are not, and never move a gradient by as much as _GROSS times its bound.
_NEIGHBOURS, _GROSS = 12, 1000


@dataclass
class _Pass:
    results: Results
    gradients: list[Tensor]
    overwritten: str  # what backward changed


@dataclass
class _Verdict:
    got: Tensor
    expected: Tensor
    excess: Tensor

    def confirms(self, first: "_Verdict") -> Tensor:
        agreement = ((self.got - self.expected) * (first.got - first.expected).conj()).real
        return (self.excess > _GROSS) | ((self.excess > 1) & (agreement > 0))


class _Backward:
    def __init__(self, trial: Trial, wanted: Sequence[int]) -> None:
        self.trial, self.wanted, rng = trial, wanted, random.Random(str(trial.case.sizes()))
        results = tensors_of(trial.expected).items()
        floats = {path: own for path, own in results if inputs.is_inexact(own.dtype)}
        self.weights = {
            path: inputs.tensor(rng, own.shape, own.dtype, rng.choice(_LAYOUTS), device=own.device)
            for path, own in floats.items()
        }
        filled = [inputs.in_double(own) for own in self.weights.values() if own.numel()]
        weight = max((float(own.abs().max()) for own in filled), default=0)
        self.bounds = [
            Bounds(trial.case.tensors[i], list(floats.values()), weight, trial.case.longest)
            for i in wanted
        ]

    @torch.enable_grad()
    def _pass(self, operator: Operator, tensors: Sequence[Tensor]) -> _Pass | str:
        own = inputs.replicas(tensors)
        leaves = [own[i].requires_grad_() for i in self.wanted]
        given = [t.clone() if i in self.trial.rules.mutates else t for i, t in enumerate(own)]
        results = self.trial.results(self.trial.case.call(operator, given), given)
        outputs = {path: results[path] for path in self.weights if results[path].requires_grad}
        if not outputs:
            return "result has no gradient"
        results |= {path: leaf.detach().clone() for path, leaf in tensors_of(results).items()}
        originals = [self.weights[path].to(leaf.dtype) for path, leaf in outputs.items()]
        weights = inputs.replicas(originals)
        found = torch.autograd.grad(list(outputs.values()), leaves, weights, materialize_grads=True)
        watched = {
            "an input": (tensors, own),
            "the gradient that it is given": (originals, weights),
        }
        changed = (w for w, pair in watched.items() if not all(map(inputs.has_same_memory, *pair)))
        return _Pass(results, [inputs.in_double(t.to_dense()) for t in found], next(changed, ""))

    def attempt(self, operator: Operator, tensors: Sequence[Tensor]) -> _Pass | str:
        try:
            return self._pass(operator, tensors)
        except Exception as error:
            return f"backward raises {described(error)}"

    def verdicts(self, tensors: Sequence[Tensor], got: _Pass, usual: _Pass) -> list[_Verdict]:
        wide = self.attempt(self.trial.rules.reference, list(map(inputs.in_double, tensors)))
        precise = usual if isinstance(wide, str) else wide
        sides = zip(self.bounds, got.gradients, usual.gradients, precise.gradients, strict=True)
        return [_Verdict(a, b, bounds.excess(a, b, c)) for bounds, a, b, c in sides]

    def confirmed(self, verdicts: list[_Verdict]) -> list[Tensor]:
        """The elements that are wrong at every neighbouring input too."""
        rules, wrong = self.trial.rules, [verdict.excess > 1 for verdict in verdicts]
        for seed in range(_NEIGHBOURS):
            if not any(own.any() for own in wrong):
                break
            near = noise.neighbour(self.trial.case.tensors, seed, ulps=4)
            got, usual = (self.attempt(side, near) for side in (rules.candidate, rules.reference))
            if isinstance(got, _Pass) and isinstance(usual, _Pass):
                again = zip(wrong, self.verdicts(near, got, usual), verdicts, strict=True)
                wrong = [own & verdict.confirms(first) for own, verdict, first in again]
        return wrong


def _check_forward(trial: Trial, got: Results, expected: Results) -> None:
    """An operator may take another path when its inputs require gradients."""
    if difference(expected, trial.expected, strides=False):
        expected = trial.expected
    tracked = replace(trial, got=got, expected=expected, faults=[], coverage={})
    if found := difference(got, expected, strides=False):
        tracked.fail(*found)
    elif not all(torch.equal(own, trial.got[path]) for path, own in tensors_of(got).items()):
        check_values(tracked)
    for fault in tracked.faults:
        if fault.culprit != "reference":
            trial.fail("gradient", f"when its inputs require gradients, {fault.detail}", _ADVICE)


def check_gradients(trial: Trial) -> None:
    case = trial.case
    wanted = [
        i
        for i in case.differentiable or range(len(case.tensors))
        if inputs.is_inexact(case.tensors[i].dtype)
    ]
    if not wanted:
        trial.coverage[_CHECK] = "no input holds floats"
        return
    backward = _Backward(trial, wanted)
    usual = backward.attempt(trial.rules.reference, case.tensors)
    if isinstance(usual, str):
        trial.coverage[_CHECK] = f"the reference's {usual}"
        return
    trial.coverage[_CHECK] = None
    got = backward.attempt(trial.rules.candidate, case.tensors)
    if isinstance(got, str):
        trial.fail("gradient", f"its {got}", _ADVICE)
        return
    if got.overwritten and not usual.overwritten:
        trial.fail("gradient", f"its backward changes {got.overwritten}")
    _check_forward(trial, got.results, usual.results)
    verdicts = backward.verdicts(case.tensors, got, usual)
    for i, verdict, among in zip(wanted, verdicts, backward.confirmed(verdicts), strict=True):
        if among.any():
            at = worst_place(verdict.excess.cpu().numpy(), among.cpu().numpy())
            trial.fail(
                "gradient",
                f"for random gradients of the results, input {i} gets {verdict.got[at].item():.9g} "
                f"at {list(at)}, and from the reference {verdict.expected[at].item():.9g}",
            )
            return
