"""Times one of our operators beside ATen's, with both called through torch.ops."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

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


@dataclass
class Call:
    ours: Any
    aten: Callable[..., Any]
    arguments: list[Any]
    keywords: dict[str, Any]


def usual_call(subject: Subject, tensors: list[Tensor]) -> Call:
    """On the tensors that the subject's signature describes."""
    given: list[Any] = list(tensors)
    keywords: dict[str, Any] = {}
    first = tensors[0]
    match subject.record.family:
        case "joining":
            ours, given = _ours.cat.default, [given, 1]
        case "filling":
            ours, given = _ours.fill_.Scalar, [*given, 1]
        case "random":
            ours = subject.record.overloads[0]
        case _ if subject.name in routed.ARGUMENTS:
            ours, given = subject.record.overloads[0], [*routed.ARGUMENTS[subject.name](*given)]
            keywords = routed.KEYWORDS.get(subject.name, {})
        case "allocation":
            ours, given = _ours.empty.memory_format, [first.shape]
            keywords = {"dtype": first.dtype} | ({} if first.is_cpu else {"device": first.device})
        case _:
            ours = _usual_overload(subject, len(given))
    if subject.record.family == "sparse product":
        given[:2] = [
            (t * (torch.rand_like(t.real.float()) < _DENSITY)).to_sparse() for t in given[:2]
        ]
    return Call(ours, counterpart(ours, first.dtype), given, keywords)


def counterpart(ours: Any, dtype: torch.dtype) -> Callable[..., Any]:
    """ATen's twin of an overload, or else what does its work there."""
    if twin := catalogue.aten_twin(ours):
        return twin
    packet = ours.overloadpacket.__name__
    name, in_place = catalogue.operator_of(ours), "_" * packet.endswith("_")
    if name == "match":
        return functools.partial(_aten._cdist_forward.default, p=2, compute_mode=_BY_DIFFERENCES)
    by_number = ours._overloadname == "Scalar"
    if dtype.is_floating_point and by_number:
        return getattr(_aten, "mul" + in_place).Scalar
    if dtype.is_floating_point:
        return _aten.ldexp_.default if in_place else _aten.ldexp.Tensor
    shift = getattr(_aten, f"bitwise_{'left' if name == 'lshift' else 'right'}_shift{in_place}")
    return shift.Tensor_Scalar if by_number else shift.Tensor


def calls(
    subject: Subject, dtype: torch.dtype, elements: int, device: str = "cpu"
) -> list[Callable[[], object]]:
    """ATen's call and ours, on the same operands."""
    call = usual_call(subject, subject.operands(dtype, elements, device))
    return [
        functools.partial(side, *call.arguments, **call.keywords) for side in (call.aten, call.ours)
    ]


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
