"""Whether backward agrees with the reference's, in the dtype that the case has."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from myops.testing import inputs
from myops.testing.checks import noise
from myops.testing.checks.trial import Operator, Trial, described
from myops.testing.checks.values import worst_place
from myops.testing.nests import tensors_of

_CHECK = "gradients"
_ADVICE = "gradients=False leaves this check out."

# The allowed error, as a share of a gradient's size, by the bits of precision. Equivalent formulas
# round very differently, so this looks for wrong formulas and not for the last bits.
_TOLERANCES = {8: 2**-5, 11: 2**-7, 24: 2**-13, 53: 1e-7}
# A wrong formula is wrong nearby too. A tie that the two sides split differently is not.
_NEIGHBOURS = 8


def _typical(tensor: Tensor) -> Tensor:
    sizes = inputs.in_double(tensor.detach()).abs().nan_to_num(0, 0, 0)
    return sizes.square().mean().sqrt().nan_to_num(0)


@dataclass
class _Verdict:
    got: Tensor
    expected: Tensor
    excess: Tensor  # above 1 where it is wrong


class _Backward:
    def __init__(self, trial: Trial, wanted: Sequence[int]) -> None:
        self.trial, self.wanted, rng = trial, wanted, random.Random(str(trial.case.sizes()))
        results = tensors_of(trial.expected).items()
        floats = {path: own for path, own in results if inputs.is_inexact(own.dtype)}
        self.weights = {
            path: inputs.tensor(
                rng,
                own.shape,
                own.dtype,
                rng.choice(("contiguous", "permuted", "stepped")),
                device=own.device,
            )
            for path, own in floats.items()
        }
        given = [trial.case.tensors[i] for i in wanted]
        dtypes = [own.dtype for own in (*given, *floats.values())]
        eps = max(torch.finfo(dtype).eps for dtype in dtypes)
        self.tolerance = _TOLERANCES.get(1 - round(math.log2(eps)), 0.5)
        # What a gradient that cancels, as in 1 - tanh², is a small part of.
        weight = max((float(_typical(own)) for own in self.weights.values()), default=0)
        result = max((float(_typical(own)) for own in floats.values()), default=0)
        self.units = [weight * min(1, result / max(float(_typical(t)), 1e-300)) for t in given]
        summing = trial.case.longest * noise.summing_eps(dtypes)
        self.floors = [max(4 * eps, self.tolerance / 4, summing) * unit for unit in self.units]

    @torch.enable_grad()
    def _gradients(self, operator: Operator, tensors: list[Tensor]) -> Sequence[Tensor] | None:
        """None if no result has any."""
        leaves = [tensors[i].requires_grad_() for i in self.wanted]
        given = [t.clone() if i in self.trial.rules.mutates else t for i, t in enumerate(tensors)]
        results = self.trial.results(self.trial.case.call(operator, given), given)
        paths = [path for path in self.weights if results[path].requires_grad]
        if not paths:
            return None
        weights = [inputs.replica(self.weights[path]).to(results[path].dtype) for path in paths]
        outputs = [results[path] for path in paths]
        found = torch.autograd.grad(outputs, leaves, weights, materialize_grads=True)
        return [inputs.in_double(own.to_dense()) for own in found]

    def attempt(self, operator: Operator, tensors: list[Tensor]) -> Sequence[Tensor] | str:
        try:
            return self._gradients(operator, tensors) or "result has no gradient"
        except Exception as error:
            return f"backward raises {described(error)}"

    def verdicts(self, tensors: Sequence[Tensor]) -> list[_Verdict] | tuple[bool, str]:
        """Or whether it is the candidate that gives no gradients, and why."""
        rules = self.trial.rules
        usual = self.attempt(rules.reference, inputs.replicas(tensors))
        if isinstance(usual, str):
            return False, usual
        got = self.attempt(rules.candidate, inputs.replicas(tensors))
        if isinstance(got, str):
            return True, got
        wide = self.attempt(rules.reference, [inputs.in_double(t) for t in tensors])
        found = []
        for i, (own, theirs) in enumerate(zip(got, usual, strict=True)):
            precise = theirs if isinstance(wide, str) else wide[i]
            slack = (theirs - precise).abs().nan_to_num(0, 0, 0)
            # A few huge elements, as near a pole, must not hide the others.
            size = precise.abs() + _typical(precise).clamp(max=self.units[i] + _middle(precise))
            allowed = self.tolerance * size + 4 * (slack + _middle(slack)) + self.floors[i]
            distance = torch.fmin((own - precise).abs(), (own - theirs).abs())
            excess = torch.where(distance == 0, 0, distance / allowed).nan_to_num(torch.inf)
            is_known = precise.isfinite() & theirs.isfinite()
            found.append(_Verdict(own, theirs, torch.where(is_known, excess, 0)))
        return found


def _middle(tensor: Tensor) -> Tensor:
    return tensor.abs().nanmedian().nan_to_num(0, 0, 0)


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
    verdicts = backward.verdicts(case.tensors)
    if isinstance(verdicts, tuple):
        is_candidate, why = verdicts
        trial.coverage[_CHECK] = None if is_candidate else f"the reference's {why}"
        if is_candidate:
            trial.fail("gradient", f"its {why}", _ADVICE)
        return
    trial.coverage[_CHECK] = None
    wrong = [verdict.excess > 1 for verdict in verdicts]
    for seed in range(_NEIGHBOURS):
        if not any(own.any() for own in wrong):
            return
        near = backward.verdicts(noise.neighbour(case.tensors, seed, ulps=4))
        if isinstance(near, list):
            wrong = [own & (verdict.excess > 1) for own, verdict in zip(wrong, near, strict=True)]
    for i, verdict, among in zip(wanted, verdicts, wrong, strict=True):
        if among.any():
            at = worst_place(verdict.excess.cpu().numpy(), among.cpu().numpy())
            trial.fail(
                "gradient",
                f"for random gradients of the results, input {i} gets {verdict.got[at].item():.9g} "
                f"at {list(at)}, and from the reference {verdict.expected[at].item():.9g}",
            )
            return
