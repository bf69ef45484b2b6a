"""The calls of the sweep: each operator in every dtype and layout, at sizes that are drawn."""

import functools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from myops.testing import inputs, speed
from myops.testing.subjects import Subject, subjects

# Elements of the largest tensor. The last class is ten times the one before.
SIZES = {
    "tiny": (3, 9),
    "small": (1_000, 16_000),
    "medium": (16_000, 500_000),
    "usual": (500_000, 1_500_000),
    "tenfold": (5_000_000, 15_000_000),
}
LAYOUTS = ("contiguous", "strided", "broadcast", "number", "in place")
# Keywords that select another kernel.
_OPTIONS: dict[str, list[dict[str, Any]]] = {
    "div": [{"rounding_mode": "trunc"}, {"rounding_mode": "floor"}],
    "round": [{"decimals": 2}],
    "add": [{"alpha": 3}],
    "gelu": [{"approximate": "tanh"}],
}
_NUMBER = 3


@dataclass(frozen=True)
class Cell:
    operator: str
    option: tuple[tuple[str, Any], ...]
    dtype: torch.dtype
    layout: str
    size: str

    @property
    def subject(self) -> Subject:
        return subjects()[self.operator]

    @property
    def title(self) -> str:
        return " ".join([self.operator, *(f"{key}={value}" for key, value in self.option)])

    def __str__(self) -> str:
        return f"{self.title} {inputs.name_of(self.dtype)} {self.layout} {self.size}"


@dataclass
class Drawn:
    call: speed.Call
    operands: str  # their shapes and layouts
    elements: int  # of the largest operand
    work: int  # the product of all sizes


def every_cell() -> Iterator[Cell]:
    """Among them those that an operator lacks, for which `draw` gives nothing."""
    for name, subject in subjects().items():
        for option in [{}, *_OPTIONS.get(name, [])]:
            for dtype in filter(subject.takes, inputs.DTYPES):
                for layout in LAYOUTS:
                    for size in SIZES:
                        yield Cell(name, tuple(option.items()), dtype, layout, size)


def _sizes(rng: random.Random, terms: list[str], bounds: tuple[int, int]) -> dict[str, int]:
    """By letter. The sides differ, but none is more than the cube of another."""
    elements = math.exp(rng.uniform(*map(math.log, bounds)))
    shares = {letter: rng.uniform(1, 3) for letter in sorted(set("".join(terms)))}
    most = max(sum(shares[letter] for letter in term) for term in terms)
    return {letter: round(elements ** (share / most)) for letter, share in shares.items()}


@functools.cache
def _uniform() -> Tensor:
    """Drawing anew for each cell would take longer than timing it."""
    return torch.rand(3 * SIZES["tenfold"][1])


def _values(rng: random.Random, shape: list[int], cell: Cell) -> Tensor:
    dtype, (low, high) = cell.dtype, cell.subject.domain(cell.dtype)
    count = math.prod(shape) * (2 if dtype.is_complex else 1)
    drawn = _uniform()[rng.randrange(len(_uniform()) - count) :][:count]
    if dtype == torch.bool:
        return (drawn < 0.5).view(shape)
    low = low if dtype.is_signed else max(low, 0)
    drawn = (drawn * (high - low)).add_(low)
    return (torch.complex(*drawn.chunk(2)) if dtype.is_complex else drawn).to(dtype).view(shape)


def _strided(rng: random.Random, tensor: Tensor) -> tuple[Tensor, str]:
    kind = rng.choice(["stepped", "sliced", "transposed"] if tensor.dim() > 1 else ["stepped"])
    if kind == "transposed":
        return tensor.mT.contiguous().mT, kind
    *leading, last = tensor.shape
    room = tensor.new_zeros(*leading, 2 * last if kind == "stepped" else last + 3)
    return (room[..., ::2] if kind == "stepped" else room[..., 3:]).copy_(tensor), kind


def _overload_for(call: speed.Call, cell: Cell) -> Any:
    """The overload of the cell's form that takes the call's arguments, if there is one."""
    is_in_place = cell.layout == "in place" or call.ours._schema.is_mutable

    def fits(overload: Any) -> bool:
        schema = overload._schema
        given, rest = (
            schema.arguments[: len(call.arguments)],
            schema.arguments[len(call.arguments) :],
        )
        return (
            schema.is_mutable == is_in_place
            and [("Tensor" in str(argument.type)) for argument in given]
            == [isinstance(value, Tensor) for value in call.arguments]
            and set(call.keywords) <= {argument.name for argument in rest}
            and all(left.has_default_value() or left.name in call.keywords for left in rest)
        )

    return next(filter(fits, cell.subject.record.overloads), None)


def draw(cell: Cell, seed: int) -> Drawn | None:
    """The same seed gives the same call."""
    rng, record = random.Random(f"{seed} {cell}"), cell.subject.record
    dims = [term.replace("...", "y" if term != "..." else "yz") for term in record.operand_dims]
    terms = [term.removeprefix("?") for term in dims]
    sizes = _sizes(rng, terms, SIZES[cell.size])
    tensors = [_values(rng, [sizes[letter] for letter in term], cell) for term in terms]
    elements, notes = max(tensor.numel() for tensor in tensors), [""] * len(tensors)
    is_elementwise = record.family == "elementwise"
    if cell.layout == "strided":
        index = rng.choice([i for i, term in enumerate(terms) if len(term) == max(map(len, terms))])
        tensors[index], notes[index] = _strided(rng, tensors[index])
    elif cell.layout == "broadcast":
        index = len(tensors) - 1 if is_elementwise else 0
        whole = tensors[index]
        if is_elementwise and index > 0:
            tensors[index] = whole.narrow(rng.randrange(2), 0, 1).contiguous()
        elif dims[0].startswith("?"):
            tensors[index] = whole[(0,) * (whole.dim() - 1)].clone()
        elif record.family in ("filling", "random", "allocation"):
            return None
        else:
            tensors[index], notes[index] = whole[:1].clone().expand_as(whole), "expanded"
    call = speed.usual_call(cell.subject, tensors)
    call = replace(call, keywords=call.keywords | dict(cell.option))
    if cell.layout == "number":
        if not is_elementwise or len(tensors) < 2:
            return None
        numbers = [1, _NUMBER] if cell.operator == "clamp" else [_NUMBER]
        call.arguments[-len(numbers) :] = numbers
        del tensors[-len(numbers) :]
    if cell.layout == "in place" and call.ours._schema.is_mutable:
        return None  # as the other layouts are already
    if cell.layout in ("number", "in place") or cell.option:
        if not (overload := _overload_for(call, cell)):
            return None
        call = replace(call, ours=overload, aten=speed.counterpart(overload, cell.dtype))
    described = [
        f"{'x'.join(map(str, tensor.shape))} {note}".strip()
        for tensor, note in zip(tensors, notes, strict=False)
    ]
    return Drawn(call, ", ".join(described), elements, math.prod(sizes.values()))
