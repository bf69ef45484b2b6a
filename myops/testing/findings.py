"""Gathers the trials of all dtypes into one report, with each fault once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch

from myops.testing.cases import Case
from myops.testing.checks.judge import judge
from myops.testing.checks.trial import Rules, Trial, described
from myops.testing.report import Failure, Report, listed
from myops.testing.reproduction import code_of, outline_of, smallest

_VALUES, _AGREEMENT = "values", "agreement with the reference"


@dataclass
class _Sighting:
    fault: Failure
    case: Case
    dtypes: dict[torch.dtype, None] = field(default_factory=dict)


def _minimal(rules: Rules, sighting: _Sighting) -> Failure:
    found = sighting.fault
    was_refused = found.detail.startswith("returns, but")

    def fault_in(case: Case) -> Failure | None:
        trial = judge(rules, case, only=found.kind)
        if found.kind == "error" and bool(trial.refusal) != was_refused:
            return None
        alike = (f for f in trial.faults if (f.kind, f.culprit) == (found.kind, found.culprit))
        return next(alike, None)

    case = smallest(sighting.case, lambda simpler: fault_in(simpler) is not None)
    return replace(
        fault_in(case) or found,
        code=code_of(case),
        outline=outline_of(case),
        inputs=case.tensors,
        dtypes=tuple(sighting.dtypes),
    )


class Findings:
    def __init__(self, rules: Rules, dtypes: Sequence[torch.dtype]) -> None:
        self.rules, self.dtypes = rules, dtypes
        self.refusal: Exception | None = None  # the reference's first
        self._report = Report()
        self._trials = 0
        self._sightings: dict[tuple[str, bool], _Sighting] = {}
        # For each check and dtype, why it was not made; None once it has been.
        self._coverage: dict[str, dict[torch.dtype, str | None]] = defaultdict(dict)
        # Inputs that only the candidate takes. They count unless the reference lacks the dtype.
        self._overreaches: dict[torch.dtype, tuple[Failure, Case]] = {}
        self._refusals: dict[torch.dtype, list[str]] = defaultdict(list)

    def add(self, dtype: torch.dtype, trial: Trial) -> None:
        self._trials += 1
        coverage = dict(trial.coverage)
        if trial.refusal and trial.errors:
            coverage[_VALUES] = None
            coverage[_AGREEMENT] = f"it raises {described(trial.refusal)}, so only exact= judges"
            self._add_errors(dtype, trial.errors[:1], trial.is_counted)
        elif trial.refusal:
            self.refusal = self.refusal or trial.refusal
            coverage[_VALUES] = f"the reference raises {described(trial.refusal)}"
            self._refusals[dtype].append(f"the reference raises {described(trial.refusal)}")
        elif trial.errors:
            coverage[_VALUES] = coverage[_AGREEMENT] = None
            self._add_errors(dtype, trial.errors, trial.is_counted)
        else:
            coverage[_VALUES] = "no case gave both sides tensors of the same shapes and dtypes"
        for check, why in coverage.items():
            if self._coverage[check].setdefault(dtype, why) and not why:
                self._coverage[check][dtype] = None
        for fault in trial.faults:
            if trial.refusal and fault.kind == "error":
                self._overreaches.setdefault(dtype, (fault, trial.case))
            else:
                self._sight(dtype, fault, trial.case)

    def _sight(self, dtype: torch.dtype, fault: Failure, case: Case) -> None:
        key = (fault.kind, fault.culprit == "reference")
        sighting = self._sightings.setdefault(key, _Sighting(fault, case))
        sighting.dtypes[dtype] = None
        if _clarity(fault, case) > _clarity(sighting.fault, sighting.case):
            sighting.fault, sighting.case = fault, case

    def _add_errors(self, dtype: torch.dtype, errors: Sequence[float], counted: bool) -> None:
        report = self._report
        report.cases += 1
        if counted:
            report.counted.add(dtype)
        tables = (report.candidate_errors, report.reference_errors)
        for worst, error in zip(tables, errors, strict=False):
            worst[dtype] = max(worst.get(dtype, 0), error)

    @property
    def is_all_refused(self) -> bool:
        return sum(map(len, self._refusals.values())) == self._trials > 0

    def was_made(self, check: str) -> bool:
        """Or has a reason of its own why not."""
        return bool(self._coverage.get(check))

    def report(self, omissions: dict[str, str]) -> Report:
        report = self._report
        for dtype, overreach in self._overreaches.items():
            if dtype in report.candidate_errors:
                self._sight(dtype, *overreach)
        for sighting in self._sightings.values():
            fault = _minimal(self.rules, sighting)
            found = report.reference_faults if fault.culprit == "reference" else report.failures
            found.append(fault)
        for check, reasons in self._coverage.items():
            if missed := {dtype: why for dtype, why in reasons.items() if why}:
                where = "" if len(missed) == len(self.dtypes) else f" in {listed(missed)}"
                report.unchecked[check + where] = next(iter(missed.values()))
        some = [
            why
            for dtype, own in self._refusals.items()
            for why in own
            if not self._coverage[_VALUES][dtype]
        ]
        if some:
            report.unchecked[f"{len(some)} of {self._trials} cases"] = some[0]
        report.unchecked |= omissions
        return report


def _clarity(fault: Failure, case: Case) -> tuple[bool, bool]:
    """A known culprit and ordinary values make the better example."""
    return fault.culprit != "unknown", not case.is_special
