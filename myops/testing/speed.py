"""Times one of our operators beside ATen's, with both called through torch.ops."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from myops import catalogue
from myops.testing import routed
from myops.testing.subjects import Subject
from myops.testing.timing import median_seconds

_aten, _ours = torch.ops.aten, torch.ops.myops
_DENSITY = 0.02  # of a sparse operand
_BY_DIFFERENCES = 2  # cdist's mode that does not cancel, as match does not


def _usual_overload(subject: Subject, count: int) -> Any:
    """The one that takes these tensors and makes its result."""

    def fits(overload: Any) -> bool:
        schema = overload._schema
        kinds = [str(argument.type) for argument in schema.arguments[:count]]
        has_defaults = all(argument.has_default_value() for argument in schema.arguments[count:])
        takes_tensors = len(kinds) == count and set(kinds) <= {"Tensor", "Optional[Tensor]"}
        return takes_tensors and has_defaults and not schema.is_mutable

    return next(filter(fits, subject.record.overloads))


def calls(
    subject: Subject, dtype: torch.dtype, elements: int, device: str = "cpu"
) -> list[Callable[[], object]]:
    """ATen's call and ours, on the same operands."""
    given: list[Any] = subject.operands(dtype, elements, device)
    options: dict[str, Any] = {}
    match subject.record.family:
        case "joining":
            ours, given = _ours.cat.default, [given, 1]
        case "filling":
            ours, given = _ours.fill_.Scalar, [*given, 1]
        case "random":
            ours = subject.record.overloads[0]
        case _ if subject.name in routed.ARGUMENTS:
            ours, given = subject.record.overloads[0], [*routed.ARGUMENTS[subject.name](*given)]
            options = routed.KEYWORDS.get(subject.name, {})
        case "allocation":
            ours, given = _ours.empty.memory_format, [given[0].shape]
            options = {"dtype": dtype, "device": torch.device(device)}
        case _:
            ours = _usual_overload(subject, len(given))
    if subject.record.family == "sparse product":
        given[:2] = [
            (t * (torch.rand_like(t.real.float()) < _DENSITY)).to_sparse() for t in given[:2]
        ]
    call = functools.partial(ours, *given, **options)
    if subject.name == "match":
        return [functools.partial(_aten._cdist_forward.default, *given, 2, _BY_DIFFERENCES), call]
    theirs = catalogue.aten_twin(ours) or _stand_in(subject.name, dtype)
    return [functools.partial(theirs, *given, **options), call]


def _stand_in(name: str, dtype: torch.dtype) -> Any:
    """For lshift and rshift."""
    if dtype.is_floating_point:
        return _aten.ldexp.Tensor
    return (_aten.bitwise_left_shift if name == "lshift" else _aten.bitwise_right_shift).Tensor


def speedup(
    subject: Subject, dtype: torch.dtype, elements: int, device: str, budget: float
) -> float | None:
    """ATen's time over ours, or None if it lacks this dtype here."""
    both = calls(subject, dtype, elements, device)
    try:
        both[0]()
    except RuntimeError:
        return None
    theirs, ours = median_seconds(both, budget, device)
    return theirs / ours
