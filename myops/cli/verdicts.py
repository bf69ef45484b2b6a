"""The verdict on one of our operators in one dtype."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from rich.console import Console

from myops.testing import inputs
from myops.testing.report import Report
from myops.testing.subjects import Subject, allowed_ulps, subjects

DTYPES = {inputs.name_of(dtype): dtype for dtype in inputs.DTYPES}
QUICK_DTYPES = ("float32", "bfloat16", "int32")

AGREE, ATEN_IS_OFF, NOT_IN_ATEN, MISMATCH = "agree", "ATen is off", "not in ATen", "MISMATCH"

# ATen promises no more than a few ULPs, so fewer than these are no fault of its own.
_NOTABLE_ULPS = 4

Work = list[tuple[Subject, torch.dtype]]


@dataclass
class Row:
    operator: str
    dtype: str
    verdict: str
    myops_ulps: float | None
    aten_ulps: float | None
    speedup: float | None
    findings: list[str]
    is_counted: bool  # the errors are wrong integers, not ULPs


def work(names: Iterable[str], dtypes: Iterable[str]) -> Work:
    pairs = [(subjects()[name], DTYPES[dtype]) for name in names for dtype in dtypes]
    return [(subject, dtype) for subject, dtype in pairs if subject.takes(dtype)]


def quick_work(names: Iterable[str]) -> Work:
    """An operator that takes none of the usual dtypes gets its own."""
    return [pair for name in names for pair in work([name], QUICK_DTYPES) or work([name], DTYPES)]


def _is_aten_off(subject: Subject, dtype: torch.dtype, report: Report) -> bool:
    kinds = {fault.kind for fault in report.reference_faults}
    if kinds != {"value"} or dtype in report.counted:
        return bool(kinds)
    bound = allowed_ulps(subject.name, dtype if inputs.is_inexact(dtype) else torch.float32)
    if not subject.record.ulps:  # which has no bound of its own
        bound = report.candidate_errors[dtype]
    return report.reference_errors[dtype] > max(_NOTABLE_ULPS, 2 * bound)


def judged(subject: Subject, dtype: torch.dtype, device: str, is_quick: bool) -> Row:
    report = subject.check(dtype, device, trials=8 if is_quick else 40, check=False)
    faults = report.reference_faults if _is_aten_off(subject, dtype, report) else []
    verdict = AGREE if dtype in report.reference_errors else NOT_IN_ATEN
    return Row(
        subject.name,
        inputs.name_of(dtype),
        MISMATCH if report.failures else ATEN_IS_OFF if faults else verdict,
        report.candidate_errors.get(dtype),
        report.reference_errors.get(dtype),
        None,
        [str(finding) for finding in (*report.failures, *faults)],
        dtype in report.counted,
    )


def tally(rows: list[Row]) -> str:
    counts = Counter(row.verdict for row in rows)
    off = dict.fromkeys(row.operator for row in rows if row.verdict == ATEN_IS_OFF)
    sentences = [f"{counts[AGREE]} of {len(rows)} checks agree with ATen."]
    if off:
        sentences.append(
            f"In {counts[ATEN_IS_OFF]} ATen is off and myops is right: {', '.join(off)}."
        )
    if counts[NOT_IN_ATEN]:
        sentences.append(f"ATen lacks {counts[NOT_IN_ATEN]}.")
    sentences.append(f"Mismatches: {counts[MISMATCH]}.")
    return " ".join(sentences)


def report_mismatches(rows: list[Row]) -> int:
    """Gives the exit status."""
    mismatches = [row for row in rows if row.verdict == MISMATCH]
    for row in mismatches:
        text = f"{row.operator}, {row.dtype}: {row.findings[0]}"
        Console(stderr=True).print(text, markup=False, soft_wrap=True)
    return 1 if mismatches else 0
