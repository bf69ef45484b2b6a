"""The zeros of `skip_padding`, for a call that runs eagerly.

A size may equal the mask's length by chance. So a copy of the model runs once on one position less
or more, which shows the dimensions that follow it.
"""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from myops.inference import results
from myops.inference.snapshot import copy_with


def _resized(tensor: Tensor) -> Tensor:
    return tensor[:, :-1].clone() if tensor.size(1) > 2 else torch.cat([tensor, tensor[:, :1]], 1)


def _unless_parameter(tensor: Tensor) -> Tensor:
    return tensor if isinstance(tensor, nn.Parameter) else tensor.clone()


@torch.no_grad()
def position_dims(
    model: nn.Module, given: Any, mask: Tensor, outputs: Sequence[Tensor]
) -> list[list[int]] | None:
    """For each output of the call with these arguments and keywords. None if no probe runs."""
    leaves, structure = pytree.tree_flatten(given)
    if not all(leaf is None or isinstance(leaf, Tensor | int | float | str) for leaf in leaves):
        return None  # such as a cache, which the call has already changed
    tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor) and leaf is not mask]
    alike = [id(tensor) for tensor in tensors if tensor.shape[:2] == mask.shape]
    length = mask.size(1), _resized(mask).size(1)
    # As few as the model accepts: a decoder's input may be as long, too.
    counts = range(min(len(alike), 1), len(alike) + 1)
    for chosen in (group for count in counts for group in itertools.combinations(alike, count)):
        changed = [_resized(leaf) if id(leaf) in (id(mask), *chosen) else leaf for leaf in leaves]
        args, kwargs = structure.unflatten(changed)
        twin, probed = copy_with(model, _unless_parameter), list[Tensor]()
        with contextlib.suppress(Exception):
            results.take_apart(twin(*args, **kwargs), probed)
            return [
                [dim for dim in range(1, real.ndim) if (real.size(dim), other.size(dim)) == length]
                for real, other in zip(outputs, probed, strict=True)
            ]
    return None
