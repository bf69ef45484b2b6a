"""One call that `compare` makes of both sides."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

UNNAMED = "."


@dataclass(frozen=True)
class Slot:
    """Where a tensor stands among an example's arguments."""

    index: int

    def __repr__(self) -> str:
        return f"inputs[{self.index}]"


@dataclass(frozen=True)
class Case:
    """Tensors, with a letter per dimension. Dimensions with one letter have one size, or size 1."""

    tensors: tuple[Tensor, ...]
    letters: tuple[str, ...]
    is_special: bool = False  # its values are not the ordinary ones
    batch: str = ""  # the letter along which its rows lie, if that is to be checked
    form: tuple[tuple[Any, ...], dict[str, Any]] | None = None  # args and kwargs, with slots
    differentiable: tuple[int, ...] | None = None  # by default every tensor of floats

    def call(self, operator: Callable[..., Any], tensors: Sequence[Tensor]) -> Any:
        """With `tensors` in place of the case's own."""
        args, kwargs = tensors, dict[str, Any]()
        if self.form:
            args, kwargs = tree_map_only(Slot, lambda slot: tensors[slot.index], self.form)
        # Every call of a case draws the same random numbers, and the user's stream is kept.
        seed = zlib.crc32(repr([(own.shape, own.stride()) for own in self.tensors]).encode())
        gpus = sorted({own.device.index for own in tensors if own.is_cuda})
        with torch.random.fork_rng(gpus):
            torch.default_generator.manual_seed(seed)
            for index in gpus:
                torch.cuda.default_generators[index].manual_seed(seed)
            return operator(*args, **kwargs)

    @property
    def longest(self) -> int:
        return max((size for tensor in self.tensors for size in tensor.shape), default=1)

    def sizes(self) -> dict[str, int]:
        found: dict[str, int] = {}
        for tensor, letters in zip(self.tensors, self.letters, strict=True):
            for letter, size in zip(letters, tensor.shape, strict=True):
                if letter != UNNAMED and found.get(letter, 1) == 1:
                    found[letter] = size
        return found

    def narrowed(self, letter: str, start: int, length: int) -> "Case":
        tensors = []
        for tensor, letters in zip(self.tensors, self.letters, strict=True):
            for dim, own in enumerate(letters):
                if own == letter and tensor.size(dim) > 1:
                    tensor = tensor.narrow(dim, start, length)
            tensors.append(tensor)
        return replace(self, tensors=tuple(tensors))
