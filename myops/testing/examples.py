"""The cases for a user's own arguments: the same values, in other dtypes and layouts."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from myops.testing import extremes, inputs
from myops.testing.cases import UNNAMED, Case, Slot
from myops.testing.generation import SpecialValues

_BATCH = "b"
# Expanding would change the values.
_LAYOUTS = [layout for layout in inputs.LAYOUTS if layout != "expanded"]
# A large example gets fewer layouts, so that all of them have about this many elements.
_ELEMENTS_PER_DTYPE = 1 << 20


def _arguments(example: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if isinstance(example, Tensor):
        return (example,), {}
    if not isinstance(example, tuple | list):
        raise TypeError(
            "myops.testing.compare: an example is (args, kwargs), args or a tensor, not a "
            + type(example).__name__
        )
    if len(example) == 2 and isinstance(example[1], Mapping):
        args, kwargs = example
        return tuple(args) if isinstance(args, tuple | list) else (args,), dict(kwargs)
    return tuple(example), {}


def _own_copy(tensor: Tensor, device: torch.device | str | None) -> Tensor:
    """The same view, of no more storage than it spans."""
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested or tensor.is_meta:
        raise TypeError(
            "myops.testing.compare: examples hold plain tensors with values; make sparse, "
            "quantized or nested ones from them inside both operators"
        )
    tensor = tensor.detach()
    offset = tensor.storage_offset() % 16  # only its alignment can matter
    first = tensor.storage_offset() - offset
    last = tensor.storage_offset() + inputs.reach(tensor.shape, tensor.stride())
    stored = inputs.storage_bytes(tensor)[first * tensor.itemsize : last * tensor.itemsize]
    moved = tensor.as_strided(tensor.shape, tensor.stride(), offset)
    return inputs.like_on(moved, stored.to(device or tensor.device, copy=True))


def _batched(tensors: Sequence[Tensor], batch: bool | Sequence[int]) -> list[int]:
    if not isinstance(batch, bool):
        if not set(batch) <= {i for i, tensor in enumerate(tensors) if tensor.dim()}:
            raise ValueError(
                f"myops.testing.compare: batch_invariant={batch} names a tensor that an example "
                "lacks, or that has no dimensions"
            )
        return list(batch)
    first = tensors[0]
    return [
        i
        for i, tensor in enumerate(tensors)
        if batch
        and tensor.dim()
        and tensor.shape[:1] == first.shape[:1]
        and (tensor.dim() == first.dim() or not inputs.is_inexact(tensor.dtype))
    ]


def _case(example: Any, device: torch.device | str | None, batch: bool | Sequence[int]) -> Case:
    found: dict[int, Tensor] = {}  # a tensor that stands twice stays one

    def slot(tensor: Tensor) -> Slot:
        found.setdefault(id(tensor), tensor)
        return Slot(list(found).index(id(tensor)))

    form = tree_map_only(Tensor, slot, _arguments(example))
    given = list(found.values())
    tensors = tuple(_own_copy(tensor, device) for tensor in given)
    batched = _batched(tensors, batch) if tensors else []
    letters = [(_BATCH * (i in batched)).ljust(t.dim(), UNNAMED) for i, t in enumerate(tensors)]
    marked = tuple(i for i, tensor in enumerate(given) if tensor.requires_grad)
    return Case(tensors, tuple(letters), False, _BATCH * bool(batched), form, marked or None)


def _leading_dtype(case: Case) -> torch.dtype:
    dtypes = [tensor.dtype for tensor in case.tensors]
    return next(filter(inputs.is_inexact, dtypes), dtypes[0] if dtypes else torch.float32)


def _usual_dtypes(case: Case) -> tuple[torch.dtype, ...]:
    own = _leading_dtype(case)
    family = inputs.COMPLEX if own.is_complex else inputs.FLOATS
    return family if own in family and case.tensors else (own,)


def _laid_out(rng: random.Random, tensor: Tensor, layout: str) -> Tensor:
    # A kernel that strays into the gaps of an index tensor finds valid indices there.
    domain = (-9, 9) if inputs.is_inexact(tensor.dtype) else (0, 0)
    room = inputs.tensor(
        rng, tensor.shape, tensor.dtype, layout, domain=domain, device=tensor.device
    )
    return room.copy_(tensor)


@dataclass
class Examples:
    given: list[Case]
    has_dtypes: bool  # the user chose them
    special_values: SpecialValues
    has_exact: bool
    trials: int

    @staticmethod
    def read(
        examples: Any, device: torch.device | str | None, batch: bool | Sequence[int]
    ) -> list[Case]:
        cases = (
            [] if isinstance(examples, Tensor) else [_case(own, device, batch) for own in examples]
        )
        if not cases:
            raise ValueError(
                "myops.testing.compare: examples is a list of (args, kwargs), not empty"
            )
        return cases

    def dtypes(self) -> list[torch.dtype]:
        return list(dict.fromkeys(own for case in self.given for own in _usual_dtypes(case)))

    def cases(self, rng: random.Random, dtype: torch.dtype) -> Iterator[Case]:
        for case in self.given:
            if self.has_dtypes or dtype in _usual_dtypes(case):
                yield from self._variants(rng, case, dtype)

    def _variants(self, rng: random.Random, case: Case, dtype: torch.dtype) -> Iterator[Case]:
        leading = _leading_dtype(case)
        varied = [i for i, tensor in enumerate(case.tensors) if tensor.dtype == leading]
        tensors = [t.to(dtype) if i in varied else t for i, t in enumerate(case.tensors)]
        yield replace(case, tensors=tuple(tensors))
        affordable = _ELEMENTS_PER_DTYPE // max(1, sum(tensor.numel() for tensor in tensors))
        count = min(max(len(_LAYOUTS), self.trials // len(self.given) - 1), max(2, affordable))
        for variant in range(count):
            # Each layout for all tensors at once, then mixtures.
            usual = _LAYOUTS[::-1][variant : variant + 1] if count > 2 else ["permuted", "stepped"]
            own = [_laid_out(rng, t, rng.choice(usual or _LAYOUTS)) for t in tensors]
            yield replace(case, tensors=tuple(own))
        if self.special_values and inputs.is_inexact(dtype) and varied:
            yield from self._extreme_variants(rng, replace(case, tensors=tuple(tensors)), varied[0])

    def _extreme_variants(self, rng: random.Random, case: Case, index: int) -> Iterator[Case]:
        source = case.tensors[index]
        has_wider_result = self.has_exact or torch.finfo(source.dtype).bits < 64
        finite_only = self.special_values == "finite"
        for extreme in extremes.extremes(source.dtype, finite_only, has_wider_result):
            changed = inputs.tensor(
                rng,
                source.shape,
                source.dtype,
                distortion=extreme.distortion(rng.choice(extremes.DENSITIES)),
                device=source.device,
            )
            tensors = (*case.tensors[:index], changed, *case.tensors[index + 1 :])
            yield replace(case, tensors=tensors, is_special=True)
