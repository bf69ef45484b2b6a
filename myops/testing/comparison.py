"""Runs a candidate and a reference on many inputs, and says which of them is wrong."""

import difflib
import numbers
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch

from myops.testing import signatures
from myops.testing.checks import batches
from myops.testing.checks.judge import judge
from myops.testing.checks.trial import Operator, Rules, described
from myops.testing.examples import Examples
from myops.testing.findings import Findings
from myops.testing.generation import Generator, SpecialValues
from myops.testing.inputs import DTYPES, FLOATS, Domain, name_of
from myops.testing.report import Report

Dtypes = torch.dtype | str | Iterable[torch.dtype | str]

_USUAL_DOMAIN = (-9, 9)


def _refuse(message: str, kind: type[Exception] = ValueError) -> Exception:
    return kind(f"myops.testing.compare: {message}")


def _dtype(given: torch.dtype | str) -> torch.dtype:
    name = str(given).strip().removeprefix("torch.")
    found = vars(torch).get(name)
    if not isinstance(found, torch.dtype):
        nearest = difflib.get_close_matches(name, map(name_of, DTYPES), n=1)
        raise _refuse(
            f"{given!r} is not a dtype" + "".join(f"; did you mean {n!r}?" for n in nearest)
        )
    return found


def _dtypes(given: Dtypes) -> list[torch.dtype]:
    if isinstance(given, str):
        given = given.split(",")
    found = list(dict.fromkeys(map(_dtype, given if isinstance(given, Iterable) else [given])))
    if not found:
        raise _refuse("dtypes is empty")
    return found


def _check_rules(rules: Rules, tensors: int) -> None:
    for name in ("candidate", "reference", "exact"):
        given = getattr(rules, name)
        if not callable(given) and (name != "exact" or given is not None):
            raise _refuse(f"{name} is a {type(given).__name__}, not a function", TypeError)
    if not set(rules.mutates) <= set(range(tensors)):
        raise _refuse(f"mutates={rules.mutates}, but the tensors are numbered 0 to {tensors - 1}")


def _special_values(asked: SpecialValues | None, objection: str) -> tuple[SpecialValues, str]:
    """Which to use, and the reason if that is not all."""
    if asked is None:
        return not objection, f"{objection}; special_values=True adds them"
    if isinstance(asked, str) and asked != "finite":
        raise _refuse(f'special_values is True, False or "finite", not {asked!r}')
    return asked, f"special_values={asked!r}"


def _omissions(
    rules: Rules, source: Generator | Examples, why_ordinary: str, findings: Findings
) -> dict[str, str]:
    switches = {"strides": "strides", "meta": "the meta device", "gradients": "gradients"}
    found = {what: f"{name}=False" for name, what in switches.items() if not getattr(rules, name)}
    if source.special_values == "finite":
        found["infinities and NaNs"] = why_ordinary
    elif not source.special_values:
        found["large and special values"] = why_ordinary
    if isinstance(source, Generator):
        if not source.may_be_empty:
            found["empty tensors"] = "empty=False"
        for letter, size in source.limited.items():
            name = "..." if letter in signatures.LEADING else letter
            why = "the work grows too fast along it" + "; sizes= asks for more" * (name != "...")
            found[f"sizes of {name!r} above {size:,}"] = why
    return found


def compare(
    candidate: Operator,
    reference: Operator,
    inputs: int | str | None = None,
    *,
    examples: Iterable[Any] | None = None,
    sizes: Mapping[str, int | Sequence[int]] | None = None,
    dtypes: Dtypes | None = None,
    device: torch.device | str | None = None,
    ulps: float | Callable[[torch.dtype], float] | None = None,
    exact: Operator | None = None,
    sums: bool | Operator | None = None,
    domain: Domain | None = None,
    special_values: SpecialValues | None = None,
    mutates: int | Sequence[int] = (),
    empty: bool = True,
    strides: bool = True,
    meta: bool = True,
    gradients: bool = True,
    batch_invariant: bool | str | Sequence[int] = False,
    trials: int = 40,
    seed: int = 0,
    check: bool = True,
) -> Report:
    """Checks `candidate` against `reference`, and raises AssertionError unless `check` is False.

    Both return any nest of tensors. `inputs` is a count of tensors that broadcast together, or
    their dimensions as letters: "?mn,mk,kn" for addmm, where "?" lets a tensor broadcast, or
    "...n,n" for a norm, where "..." stands for leading dimensions. `sizes` adds cases with given
    sizes for some letters. Or pass your own arguments as `examples=[(args, kwargs), ...]`, whose
    dtypes and layouts are varied.

    Both results are measured against `exact`, by default the reference run in float64. The
    candidate must be within `ulps` of it, or without `ulps` no worse than the reference. A wrong
    reference is reported, and does not fail the candidate. With `sums`, the default for lettered
    inputs, a ULP is that of the result for the inputs' absolute values, or of what `sums` returns.

    `mutates` lists the tensors that may change. `batch_invariant` also checks that a row has the
    same bits alone as in its batch. The report says what was not checked, and why.
    """
    __tracebackhide__ = True
    source: Generator | Examples
    if examples is not None:
        if not (inputs is None and sizes is None and domain is None):
            raise _refuse("examples take the place of inputs, sizes and domain")
        if isinstance(batch_invariant, str):
            raise _refuse("with examples, batch_invariant is True or a list of tensors' numbers")
        special, why_ordinary = _special_values(special_values, "examples keep their values")
        given = Examples.read(examples, device, batch_invariant)
        source = Examples(given, dtypes is not None, special, exact is not None, trials)
        tensors, usual_dtypes = min(len(case.tensors) for case in given), source.dtypes()
    else:
        signature = signatures.parse(1 if inputs is None else inputs)
        if not isinstance(batch_invariant, bool) and batch_invariant not in list(signature.letters):
            raise _refuse(f"batch_invariant is True or a letter of inputs, not {batch_invariant!r}")
        is_lettered = bool(signature.letters)
        sums = is_lettered if sums is None else sums
        objection = (
            "a domain was given" * bool(domain) if is_lettered else "sums was given" * bool(sums)
        )
        special, why_ordinary = _special_values(special_values, objection)
        source = Generator(
            signature,
            reference,
            domain or _USUAL_DOMAIN,
            special,
            exact is not None,
            signatures.checked_sizes(signature, sizes or {}),
            batch_invariant,  # type: ignore[arg-type]
            device or "cpu",
            trials,
            empty,
        )
        tensors, usual_dtypes = len(signature.terms), list(FLOATS)
    if not (ulps is None or callable(ulps) or isinstance(ulps, numbers.Real)):
        raise _refuse(f"ulps is a number or a function of the dtype, not {ulps!r}", TypeError)
    mutates = [mutates] if isinstance(mutates, int) else mutates
    limit = ulps if ulps is None or callable(ulps) else lambda _: ulps
    rules = Rules(
        candidate, reference, exact, limit, sums or False, mutates, strides, meta, gradients
    )
    _check_rules(rules, tensors)

    findings = Findings(rules, usual_dtypes if dtypes is None else _dtypes(dtypes))
    for dtype in findings.dtypes:
        for case in source.cases(random.Random(f"{seed} {dtype}"), dtype):
            findings.add(dtype, judge(rules, case))
    omissions = _omissions(rules, source, why_ordinary, findings)
    if not findings.was_made(batches.CHECK):
        why = "no case had two rows" if batch_invariant else "batch_invariant=True asks for it"
        omissions[batches.CHECK] = why
    report = findings.report(omissions)

    if check and findings.refusal and findings.is_all_refused:
        raise AssertionError(
            "nothing was compared: the reference refused every input, the first with "
            + described(findings.refusal)
        ) from findings.refusal
    if check and not report.passed:
        problems = list(map(str, report.failures)) or ["nothing was compared"]
        raise AssertionError("\n\n".join([*problems, *report.omissions()]))
    return report
