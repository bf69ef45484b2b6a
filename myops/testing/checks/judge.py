"""Runs both sides on a case, and makes each check that their results allow."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from myops.testing import inputs
from myops.testing.accuracy import rounded
from myops.testing.cases import Case
from myops.testing.checks.batches import check_batches
from myops.testing.checks.descriptions import check_meta, difference
from myops.testing.checks.gradients import check_gradients
from myops.testing.checks.precise import precise_results
from myops.testing.checks.trial import Rules, Trial, described
from myops.testing.checks.values import check_values
from myops.testing.nests import Results, tensors_of


def _check_writes(trial: Trial, given: Sequence[Tensor], has_raised: bool) -> bool:
    for i, (before, after) in enumerate(zip(trial.case.tensors, given, strict=True)):
        may_change = i in trial.rules.mutates
        if may_change and not has_raised:
            if before.shape != after.shape:  # resized, as an out= may be
                continue
            before = inputs.with_values(before, after.detach())
        if not inputs.has_same_memory(before, after):
            how = " and then raises" if has_raised else " outside its elements" * may_change
            advice = "" if how else f"If it is meant to, pass mutates=[{i}]."
            trial.fail("write", f"changes the memory of input {i}{how}", advice)
            return False
    return True


def _check_against_exact_alone(trial: Trial, got: Results) -> None:
    trial.got = trial.expected = got
    if not _has_exact_shapes(trial):
        trial.fail("shape", "it is not that of the exact result")
        return
    precise = precise_results(trial, trial.case.tensors)
    assert not isinstance(precise, str)
    trial.expected = {
        path: rounded(precise[path].values, own.dtype) for path, own in tensors_of(got).items()
    }
    check_values(trial)


def _run_both(trial: Trial) -> bool:
    """Whether there are results to compare."""
    rules, tensors = trial.rules, trial.case.tensors
    theirs, given = inputs.replicas(tensors), inputs.replicas(tensors)
    expected = trial.run(rules.reference, theirs)
    if not isinstance(expected, Exception):
        returned = {id(leaf): path for path, leaf in expected.items()}
        changed = [i for i in rules.mutates if not inputs.has_same_memory(tensors[i], theirs[i])]
        trial.written = {i: returned.get(id(theirs[i])) for i in changed}
        expected |= {f"input {i}": theirs[i] for i in trial.written}
    got = trial.run(rules.candidate, given)
    if isinstance(expected, Exception):
        trial.refusal = expected
    if not _check_writes(trial, given, isinstance(got, Exception)):
        return False
    if isinstance(expected, Exception):
        if isinstance(got, Exception):
            return False
        if not isinstance(expected, NotImplementedError):
            trial.fail("error", f"returns, but the reference raises {described(expected)}")
        elif rules.exact:
            _check_against_exact_alone(trial, got)
    elif isinstance(got, Exception):
        is_empty = not trial.case.form and any(tensor.numel() == 0 for tensor in tensors)
        advice = "If it need not take empty tensors, pass empty=False." * is_empty
        trial.fail("error", f"raises {described(got)}", advice)
    else:
        trial.got, trial.expected = got, expected
        return True
    return False


def _has_exact_shapes(trial: Trial) -> bool:
    precise = precise_results(trial, trial.case.tensors) if trial.rules.exact else ""
    return not isinstance(precise, str) and all(
        np.shape(precise[path].values) == own.shape for path, own in tensors_of(trial.got).items()
    )


def judge(rules: Rules, case: Case, only: str | None = None) -> Trial:
    """With `only`, the checks that cannot find that kind of fault may be left out."""
    trial = Trial(rules, case)
    if not _run_both(trial):
        if trial.refusal and any(own.is_neg() or own.is_conj() for own in case.tensors):
            # NumPy reads no such view, which says nothing about the candidate.
            plain = tuple(own.resolve_neg().resolve_conj() for own in case.tensors)
            return judge(rules, replace(case, tensors=plain), only)
        return trial
    kind, detail = difference(trial.got, trial.expected, rules.strides) or ("", "")
    if kind == "strides":
        trial.fail(kind, detail, "If the layout of its results is free, pass strides=False.")
    elif kind:
        is_right = kind == "shape" and _has_exact_shapes(trial)
        trial.fail(kind, detail, culprit="reference" if is_right else "candidate")
        return trial
    if only in (None, "value", "gradient"):
        check_values(trial)
    if rules.meta and only in (None, "meta"):
        check_meta(trial)
    if only in (None, "batch"):
        check_batches(trial)
    if rules.gradients and only in (None, "gradient") and not case.is_special:
        if any(own.kind == "value" and own.culprit != "reference" for own in trial.faults):
            trial.coverage["gradients"] = "the values are wrong"
        elif any(own.numel() for own in case.tensors) or not case.form:
            check_gradients(trial)
    return trial
