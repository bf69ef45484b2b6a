"""What `compare` found, and the code that reproduces a failure."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from myops.testing.inputs import Case


@dataclass(frozen=True)
class Failure:
    kind: str  # value, shape, dtype, strides, meta, write, gradient or error
    culprit: str  # "candidate", "reference", or "unknown" where nothing more precise can decide
    detail: str
    code: str = ""

    def __str__(self) -> str:
        who = "the two differ" if self.culprit == "unknown" else f"the {self.culprit} is wrong"
        return f"{self.kind}: {who}: {self.detail}\n\n{self.code}"


@dataclass
class Report:
    """The worst errors are in ULPs, per dtype."""

    cases: int = 0
    candidate_errors: dict[torch.dtype, float] = field(default_factory=dict)
    reference_errors: dict[torch.dtype, float] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    reference_faults: list[Failure] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.failures


def _narrowed(case: Case, letter: str, start: int, length: int) -> Case:
    tensors = []
    for tensor, letters in zip(case.tensors, case.letters, strict=True):
        for dim, own in enumerate(letters):
            if own == letter and tensor.size(dim) > 1:
                tensor = tensor.narrow(dim, start, length)
        tensors.append(tensor)
    return replace(case, tensors=tuple(tensors))


def _simpler(case: Case) -> Iterator[Case]:
    sizes: dict[str, int] = {}
    for tensor, letters in zip(case.tensors, case.letters, strict=True):
        for letter, size in zip(letters, tensor.shape, strict=True):
            sizes[letter] = max(sizes.get(letter, 0), size)
    for letter, size in sizes.items():
        for length in sorted({size // 2, size - 1} - {0, -1}):
            yield _narrowed(case, letter, 0, length)
            yield _narrowed(case, letter, size - length, length)
    for i, tensor in enumerate(case.tensors):
        plain = tensor.clone(memory_format=torch.contiguous_format)
        if _source(plain) != _source(tensor):
            yield replace(case, tensors=(*case.tensors[:i], plain, *case.tensors[i + 1 :]))


def smallest(case: Case, fails: Callable[[Case], bool]) -> Case:
    while simpler := next(filter(fails, _simpler(case)), None):
        case = simpler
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
    shape, strides, offset = tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset())
    options = f"dtype={tensor.dtype}" + f", device='{tensor.device}'" * (not tensor.is_cpu)
    if offset == 0 and strides == torch.empty(shape, device="meta").stride():
        flat, view = stored.flatten(), f".reshape({shape})"
    else:
        offset %= 16  # only its alignment can matter
        reach = sum(max(size - 1, 0) * step for size, step in zip(shape, strides, strict=True))
        flat = stored.new_zeros(offset + reach + 1)
        places = torch.arange(len(flat), device=flat.device).as_strided(shape, strides, offset)
        flat[places] = stored
        view = f".as_strided({shape}, {strides}, {offset})"
    return f"torch.tensor([{', '.join(map(_literal, flat.tolist()))}], {options}){view}{view_bits}"


def code_of(case: Case) -> str:
    lines = [f"    {_source(tensor)}," for tensor in case.tensors]
    return "\n".join(["inputs = [", *lines, "]"])
