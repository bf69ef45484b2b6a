"""What the checks of a case share: the two sides, their results, and the findings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from myops.testing.cases import Case
from myops.testing.nests import Results, results_of
from myops.testing.report import Failure

Operator = Callable[..., Any]


@dataclass(frozen=True)
class Rules:
    """The arguments of `compare` that decide what is right."""

    candidate: Operator
    reference: Operator
    exact: Operator | None
    ulps: Callable[[torch.dtype], float] | None
    sums: bool | Operator
    mutates: Sequence[int]
    strides: bool
    meta: bool
    gradients: bool

    @property
    def forgives(self) -> bool:
        """Whether it is enough to be no worse than the reference."""
        return self.ulps is None


def described(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:400]}".removesuffix(": ")


@dataclass
class Trial:
    rules: Rules
    case: Case
    # The inputs that the reference changes, which count as results, and where it returns them.
    written: dict[int, str | None] = field(default_factory=dict)
    got: Results = field(default_factory=dict)
    expected: Results = field(default_factory=dict)

    faults: list[Failure] = field(default_factory=list)
    coverage: dict[str, str | None] = field(
        default_factory=dict
    )  # a check, and why it was not made
    refusal: Exception | None = None  # by the reference
    errors: tuple[float, float] | None = None  # the candidate's and the reference's
    is_counted: bool = False  # they are wrong integers rather than ULPs

    def results(self, returned: Any, tensors: Sequence[Tensor]) -> Results:
        return results_of(returned) | {f"input {i}": tensors[i] for i in self.written}

    def run(self, operator: Operator, tensors: Sequence[Tensor]) -> Results | Exception:
        """`operator` may change `tensors`."""
        try:
            returned = self.case.call(operator, tensors)
        except Exception as error:
            return error
        return self.results(returned, tensors)

    def fail(self, kind: str, detail: str, advice: str = "", culprit: str = "candidate") -> None:
        self.faults.append(Failure(kind, culprit, detail, advice=advice))
