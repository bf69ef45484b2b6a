"""The cases for a signature: short and long, with ordinary and extreme values."""

import math
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import torch

from myops.testing import extremes, inputs
from myops.testing.cases import Case
from myops.testing.effort import elements_made
from myops.testing.inputs import Distortion, Domain
from myops.testing.signatures import LEADING, MOST_ASKED_ELEMENTS, Signature

SpecialValues = bool | Literal["finite"]

# Around the widths of vectors and of unrolled loops.
_SHORT = (1, 2, 3, 5, 17, 33, 70, 131)
# Past the usual blocks, ATen's grain for threads, and what 16 bits can count.
_LONG = (331, 1327, 5003, 20_011, 70_001)
_USUAL_LONG = 5003
_ROUND = (512, 768, 1024, 2048, 4096)

# A case takes well under a second within these.
_MOST_ELEMENTS = 1 << 18  # of a tensor
_MOST_TERMS = 1 << 19  # the product of all sizes
_MOST_LONG_ROWS = 4  # the product of the other sizes
_MOST_MADE = 1 << 21  # by the reference, for one long row


@dataclass(frozen=True)
class _Values:
    is_special: bool = False
    is_mixed: bool = False  # all of a dtype's special values at once
    distortion: Distortion | None = None
    only: int | None = None  # the tensor to distort


def _finite(dtype: torch.dtype) -> Distortion:
    pool = [value for value in inputs.special_values(dtype) if math.isfinite(value)]
    return extremes.Extreme(sprinkled=tuple(pool)).distortion(extremes.DENSITIES[0])


@dataclass
class Generator:
    signature: Signature
    reference: Callable[..., Any]  # whose cost limits the long sizes
    domain: Domain
    special_values: SpecialValues
    has_exact: bool
    sizes: Mapping[str, list[int]]
    batch: bool | str
    device: torch.device | str
    trials: int
    may_be_empty: bool
    # The letters that the reference's cost kept short, and at what size.
    limited: dict[str, int] = field(default_factory=dict)

    def cases(self, rng: random.Random, dtype: torch.dtype) -> Iterator[Case]:
        long_cases = 0
        for trial in range(self.trials):
            if trial % 10 in (4, 8) and self._long_letters:
                yield self._long_case(rng, dtype, long_cases)
                long_cases += 1
                continue
            values = self._extreme(rng, dtype, trial // 2) if trial % 2 else _Values()
            sizes = self._short_sizes(rng, self.may_be_empty)
            # A sort of values comes up only a few times, so it needs room to show.
            if has_room := values.is_special and self._has_extremes(dtype):
                sizes = {letter: max(size, 3) for letter, size in sizes.items()}
            yield self._case(rng, dtype, self._fitted(sizes, {}), values, has_room)
        for letter, own in self.sizes.items():
            for size in own:
                yield from self._asked_cases(rng, dtype, letter, size)

    @property
    def _long_letters(self) -> str:
        """From the last, along which rows usually lie."""
        letters = dict.fromkeys(self.signature.lead.letters[::-1] + self.signature.letters)
        return "".join(letters) + LEADING[-1] * self.signature.has_ellipsis

    def _short_sizes(self, rng: random.Random, may_be_empty: bool) -> dict[str, int]:
        counts = (0, 1, 1, 2, 3) if self.signature.letters else (0, 1, 1, 2, 2, 3, 4)
        leading = rng.choice(counts) * self.signature.has_ellipsis
        letters = LEADING[len(LEADING) - leading :] + self.signature.letters
        choices = _SHORT[: 8 if len(letters) <= 2 else 7 if len(letters) <= 4 else 6]
        return {
            letter: 0 if may_be_empty and rng.random() < 0.03 else rng.choice(choices)
            for letter in letters
        }

    def _fitted(
        self, sizes: dict[str, int], fixed: dict[str, int], rows: float = math.inf
    ) -> dict[str, int]:
        """Shrinks the largest of the sizes that are not `fixed` until the case is in bounds."""
        free = {letter: size for letter, size in sizes.items() if letter not in fixed}
        # What was asked for keeps a few rows beside it.
        least = self.signature.elements({**dict.fromkeys(free, 1), **fixed}) * _MOST_LONG_ROWS
        most_elements = min(max(_MOST_ELEMENTS, least), MOST_ASKED_ELEMENTS)
        rows = min(rows, max(_MOST_LONG_ROWS, _MOST_TERMS // max(1, math.prod(fixed.values()))))
        while max(free.values(), default=0) > 1:
            filled = {letter: max(size, 1) for letter, size in free.items()}
            has_room = self.signature.elements(filled | fixed) <= most_elements
            if has_room and math.prod(filled.values()) <= rows:
                break
            largest = max(free, key=free.__getitem__)
            free[largest] = _SHORT[_SHORT.index(free[largest]) - 1]
        return free | fixed

    def _affordable(self, dtype: torch.dtype, letter: str, wanted: int) -> int:
        """Climbs the long sizes for as long as the next one promises to be cheap."""
        if letter in self.limited:
            return min(wanted, self.limited[letter])
        size, before, ones = 1, 0, dict.fromkeys(self.signature.letters, 1)
        for larger in (*_SHORT, *_LONG):
            if size >= wanted:
                break
            is_cheap = self.signature.elements(ones | {letter: larger}) <= _MOST_ELEMENTS
            if is_cheap and size in _LONG:
                probe = self._case(random.Random(0), dtype, ones | {letter: size}, _Values(), True)
                try:
                    made = elements_made(partial(probe.call, self.reference, probe.tensors))
                except Exception:  # the cases will show why
                    return min(wanted, larger)
                growth = made / before if before else (larger / size) ** 2
                is_cheap, before = made * growth <= _MOST_MADE, made
            if not is_cheap:
                self.limited[letter] = size
                break
            size = larger
        return min(wanted, size)

    def _long_case(self, rng: random.Random, dtype: torch.dtype, index: int) -> Case:
        letters = self._long_letters
        # The longest is for the last dimension alone: along another, a fused operator such as
        # attention may take quadratic time without making anything.
        is_longest = index % 8 == 7
        letter = letters[0 if is_longest else index % len(letters)]
        is_repeat = index >= len(letters) and not is_longest
        wanted = _LONG[-1] if is_longest else rng.choice(_ROUND) if is_repeat else _USUAL_LONG
        size = self._affordable(dtype, letter, wanted)
        is_large = is_repeat and index // len(letters) % 2 == 1 and self._has_extremes(dtype)
        if is_large:
            size = self._affordable(dtype, letter, _USUAL_LONG)
        sizes = self._fitted(self._short_sizes(rng, False), {letter: size}, _MOST_LONG_ROWS)
        return self._case(rng, dtype, sizes, self._rising(is_large, is_repeat), is_whole=True)

    def _asked_cases(
        self, rng: random.Random, dtype: torch.dtype, letter: str, size: int
    ) -> Iterator[Case]:
        sorts = [self._rising(False), _Values()]
        if self.special_values:
            sorts += [self._rising(self._has_extremes(dtype)), self._extreme(rng, dtype, 1)]
        for values in sorts:
            fixed = {own: rng.choice(sizes) for own, sizes in self.sizes.items()} | {letter: size}
            sizes = self._fitted(self._short_sizes(rng, False), fixed)
            yield self._case(rng, dtype, sizes, values, is_whole=True)

    def _has_extremes(self, dtype: torch.dtype) -> bool:
        return bool(self.special_values and self.signature.letters and inputs.is_inexact(dtype))

    def _rising(self, is_large: bool, is_repeat: bool = False) -> _Values:
        is_one_sided = bool(self.signature.letters) and not is_large and not is_repeat
        factor = extremes.LARGE.factor if is_large else 1
        return _Values(is_large, distortion=extremes.rising(self.domain, factor, is_one_sided))

    def _extreme(self, rng: random.Random, dtype: torch.dtype, index: int) -> _Values:
        if not self.special_values:
            return _Values()
        finite_only = self.special_values == "finite"
        if not self._has_extremes(dtype):
            is_mixed = not (finite_only and inputs.is_inexact(dtype))
            return _Values(True, is_mixed, None if is_mixed else _finite(dtype))
        has_wider_result = self.has_exact or torch.finfo(dtype).bits < 64
        sorts = extremes.extremes(dtype, finite_only, has_wider_result)
        lap, place = divmod(index, len(sorts))
        extreme, terms = sorts[place], self.signature.terms
        only = rng.randrange(len(terms)) if lap else terms.index(self.signature.lead)
        distortion = extreme.distortion(extremes.DENSITIES[lap % len(extremes.DENSITIES)])
        return _Values(True, distortion=distortion, only=only if extreme.sprinkled else None)

    def _batch_letter(self, leading: str) -> str:
        if not isinstance(self.batch, bool):
            return self.batch
        lead = self.signature.lead
        dims = lead.dims(leading)
        has_rows = len(dims) > 1 if not lead.letters else bool(leading) or not lead.has_ellipsis
        return dims[:1] if self.batch and has_rows else ""

    def _case(
        self,
        rng: random.Random,
        dtype: torch.dtype,
        sizes: dict[str, int],
        values: _Values,
        is_whole: bool = False,
    ) -> Case:
        """With `is_whole`, no tensor is expanded: each element has a value of its own."""
        leading = "".join(letter for letter in LEADING if letter in sizes)
        terms = list(self.signature.terms)
        if self.signature.is_counted:
            rng.shuffle(terms)
        layouts = [own for own in inputs.LAYOUTS if not (is_whole and own == "expanded")]
        tensors, named = [], []
        for i, term in enumerate(terms):
            dims = term.dims(leading)
            broadcasts = term.may_broadcast and rng.random() < 0.5
            dims = dims[rng.randint(0, len(dims)) :] if broadcasts else dims
            shape = [1 if broadcasts and rng.random() < 0.3 else sizes[letter] for letter in dims]
            tensors.append(
                inputs.tensor(
                    rng,
                    shape,
                    dtype,
                    rng.choice(("contiguous", *layouts)),
                    domain=self.domain,
                    special=values.is_mixed,
                    distortion=values.distortion if values.only in (None, i) else None,
                    device=self.device,
                )
            )
            named.append(dims)
        return Case(tuple(tensors), tuple(named), values.is_special, self._batch_letter(leading))
