"""The `inputs` of `compare`: which dimensions the tensors share, and how large they may be."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

LEADING = "0123"  # the letters of the dimensions that "..." stands for


@dataclass(frozen=True)
class Term:
    letters: str
    has_ellipsis: bool = False
    may_broadcast: bool = False

    def dims(self, leading: str) -> str:
        return leading * self.has_ellipsis + self.letters


@dataclass(frozen=True)
class Signature:
    terms: tuple[Term, ...]
    is_counted: bool = False  # so that any of its tensors may be the whole one

    @property
    def letters(self) -> str:
        return "".join(dict.fromkeys("".join(term.letters for term in self.terms)))

    @property
    def has_ellipsis(self) -> bool:
        return any(term.has_ellipsis for term in self.terms)

    @property
    def lead(self) -> Term:
        """The tensor whose rows are the batch."""
        return next((term for term in self.terms if not term.may_broadcast), self.terms[0])

    def elements(self, sizes: Mapping[str, int]) -> int:
        """Of the largest tensor."""
        leading = "".join(letter for letter in LEADING if letter in sizes)
        return max(math.prod(sizes[dim] for dim in term.dims(leading)) for term in self.terms)


def parse(inputs: int | str) -> Signature:
    if isinstance(inputs, int):
        if inputs < 1:
            raise ValueError(f"myops.testing.compare: inputs={inputs} leaves no tensor to vary")
        return Signature((Term("", True), *[Term("", True, True)] * (inputs - 1)), is_counted=True)
    if not isinstance(inputs, str):
        raise TypeError(
            "myops.testing.compare: inputs is a count of tensors, or their dimensions such as "
            f"'mk,kn', not a {type(inputs).__name__}; pass your own tensors as "
            "examples=[(args, kwargs), ...]"
        )
    terms = []
    for text in inputs.replace(" ", "").split(","):
        found = re.fullmatch(r"(\??)(\.\.\.)?([^\W\d_]*)", text)
        if not found:
            raise ValueError(
                f"myops.testing.compare: cannot read {text!r} in inputs={inputs!r}; a tensor is "
                "an optional '?', an optional '...' and a letter for each dimension, and the "
                "result is not named"
            )
        terms.append(Term(found[3], bool(found[2]), bool(found[1])))
    return Signature(tuple(terms))


# Of a tensor that `sizes` asks for. Judging a result of this size takes about 2 GiB.
MOST_ASKED_ELEMENTS = 1 << 24


def checked_sizes(
    signature: Signature, sizes: Mapping[str, int | Sequence[int]]
) -> dict[str, list[int]]:
    if not isinstance(sizes, Mapping):
        raise TypeError(f"myops.testing.compare: sizes is by letter, as in {{'n': {sizes!r}}}")
    lists = {key: [own] if isinstance(own, int) else list(own) for key, own in sizes.items()}
    for letter, own in lists.items():
        if letter not in set(signature.letters):
            raise ValueError(
                f"myops.testing.compare: sizes names {letter!r}, which is not a letter of inputs"
            )
        if not own or not all(isinstance(size, int) and size >= 0 for size in own):
            raise ValueError(f"myops.testing.compare: sizes[{letter!r}] is {own}, not sizes")
    largest = {letter: max(lists.get(letter, [1])) for letter in signature.letters}
    if (elements := signature.elements(largest)) > MOST_ASKED_ELEMENTS:
        raise ValueError(
            f"myops.testing.compare: sizes asks for a tensor of {elements:,} elements, and the "
            f"limit is {MOST_ASKED_ELEMENTS:,}"
        )
    return lists
