"""The smallest input that shows a fault, and that input as code."""

import re
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from myops.testing.cases import Case
from myops.testing.inputs import reach

# Beyond this many numbers, code would be of no use to anyone.
_MOST_LITERALS = 1 << 17


def _shortened(case: Case, letter: str, fails: Callable[[Case], bool]) -> Case:
    """Cuts from either end, in ever smaller steps."""
    size = case.sizes()[letter]
    cut = size // 2
    while cut:
        options = (case.narrowed(letter, start, size - cut) for start in (0, cut))
        if shorter := next(filter(fails, options), None):
            case, size = shorter, size - cut
            cut = min(cut, size // 2)
        else:
            cut //= 2
    return case


def _is_plain(tensor: Tensor) -> bool:
    has_usual_strides = tensor.stride() == torch.empty(tensor.shape, device="meta").stride()
    return has_usual_strides and tensor.storage_offset() == 0


def smallest(case: Case, fails: Callable[[Case], bool]) -> Case:
    for _ in range(2):  # a plainer layout, or another dimension's cut, may allow more
        for letter in case.sizes():
            case = _shortened(case, letter, fails)
        for i, tensor in enumerate(case.tensors):
            if _is_plain(tensor) and not (tensor.is_conj() or tensor.is_neg()):
                continue
            plain = tensor.clone(memory_format=torch.contiguous_format)
            simpler = replace(case, tensors=(*case.tensors[:i], plain, *case.tensors[i + 1 :]))
            case = simpler if fails(simpler) else case
    return case


def _literal(value: object) -> str:
    if isinstance(value, complex):
        return f"complex({_literal(value.real)}, {_literal(value.imag)})"
    return re.sub(r"^(-?inf|nan)$", r"float('\1')", repr(value))


def _source(tensor: Tensor) -> str:
    stored = (
        tensor.conj() if tensor.is_conj() else tensor._neg_view() if tensor.is_neg() else tensor
    )
    view_bits = ".conj()" * tensor.is_conj() + "._neg_view()" * tensor.is_neg()
    shape, strides = tuple(tensor.shape), tensor.stride()
    options = f"dtype={tensor.dtype}" + f", device='{tensor.device}'" * (not tensor.is_cpu)
    if _is_plain(tensor):
        flat, view = stored.flatten(), f".reshape({shape})"
    else:
        offset = int(tensor.storage_offset()) % 16  # only its alignment can matter
        span = (offset + reach(shape, strides)) * bool(tensor.numel())
        # The gaps keep their values, which a kernel that ignores strides reads.
        flat = stored.as_strided((span,), (1,), (tensor.storage_offset() - offset) * bool(span))
        view = f".as_strided({shape}, {strides}, {offset})"
    return f"torch.tensor([{', '.join(map(_literal, flat.tolist()))}], {options}){view}{view_bits}"


def outline_of(case: Case) -> str:
    """In place of code that is too long to read."""
    lines = [
        f"# inputs[{i}]: {t.dtype}, shape {tuple(t.shape)}, strides {t.stride()}"
        for i, t in enumerate(case.tensors)
    ]
    if case.form:
        lines.append(f"# args, kwargs = {case.form[0]!r}, {case.form[1]!r}")
    return "\n".join([*lines, "# With check=False, the failure holds these tensors as `inputs`."])


def code_of(case: Case) -> str:
    if sum(reach(tensor.shape, tensor.stride()) for tensor in case.tensors) > _MOST_LITERALS:
        return outline_of(case)
    lines = ["inputs = [", *(f"    {_source(tensor)}," for tensor in case.tensors), "]"]
    if case.form:
        lines.append(f"args, kwargs = {case.form[0]!r}, {case.form[1]!r}")
    return "\n".join(lines)
