"""What `compare` found."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from myops.testing.inputs import name_of

# A message is read in a terminal.
_LONGEST_SHOWN_CODE = 4000


def listed(dtypes: Iterable[torch.dtype]) -> str:
    return ", ".join(map(name_of, dtypes))


@dataclass(frozen=True)
class Failure:
    """One kind of fault, at the smallest input that was found for it."""

    kind: str  # value, structure, shape, dtype, strides, meta, write, gradient, batch or error
    culprit: str  # "candidate", "reference", or "unknown" where nothing more precise can decide
    detail: str
    code: str = ""  # that makes the inputs
    advice: str = ""
    dtypes: tuple[torch.dtype, ...] = ()  # all in which it showed
    inputs: tuple[Tensor, ...] = field(default=(), compare=False, repr=False)
    outline: str = ""  # of the inputs

    def __str__(self) -> str:
        who = "the two differ" if self.culprit == "unknown" else f"the {self.culprit} is wrong"
        seen = f"Seen in {listed(self.dtypes)}." if self.dtypes else ""
        lines = [f"{self.kind}: {who}: {self.detail}", f"{seen} {self.advice}".strip()]
        is_long = len(self.code) > _LONGEST_SHOWN_CODE and self.outline
        return "\n".join(filter(None, lines)) + f"\n\n{self.outline if is_long else self.code}"


@dataclass
class Report:
    """The worst errors are per dtype of the inputs, in ULPs. For a dtype in `counted`, whose
    results are all integers, they are the most elements that were wrong in one case.
    """

    cases: int = 0
    candidate_errors: dict[torch.dtype, float] = field(default_factory=dict)
    reference_errors: dict[torch.dtype, float] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    reference_faults: list[Failure] = field(default_factory=list)
    unchecked: dict[str, str] = field(default_factory=dict)  # what, and why
    counted: set[torch.dtype] = field(default_factory=set)

    @property
    def passed(self) -> bool:
        return self.cases > 0 and not self.failures

    def _worst(self, dtype: torch.dtype) -> str:
        def error(value: float) -> str:
            if dtype in self.counted:
                return f"{value:.0f} wrong"
            return "a wrong special value" if math.isinf(value) else f"{value:.3g} ULP"

        sides = {"candidate": self.candidate_errors, "reference": self.reference_errors}
        parts = [f"the {side} {error(own[dtype])}" for side, own in sides.items() if dtype in own]
        return f"- {name_of(dtype)}: {', '.join(parts)}"

    def omissions(self) -> list[str]:
        lines = [f"- {what}: {why}" for what, why in self.unchecked.items()]
        return ["\n".join(["Not checked:", *lines])] if lines else []

    def __str__(self) -> str:
        verdict = f"{'Passed' if self.passed else 'Failed'}. Cases compared: {self.cases}."
        worst = "\n".join(["Worst errors:", *map(self._worst, self.candidate_errors)])
        findings = map(str, (*self.failures, *self.reference_faults))
        return "\n\n".join(
            [verdict, *[worst] * bool(self.candidate_errors), *findings, *self.omissions()]
        )
