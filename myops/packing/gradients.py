"""A packed weight has no gradient. Its hook says so, and what to do instead."""

import functools
from typing import Any, NoReturn

import torch
from torch import Tensor

from myops.packing.store import Origin, Store

HOOK = "refusal"  # the attribute that holds its handle


def refuse(weight: Any, store: Store) -> None:
    """`store` is the weight's, or that of its local shard."""
    # A traced stand-in must have no hook.
    if HOOK in vars(weight) or store.is_traced:
        return
    with torch._C.DisableTorchFunctionSubclass():
        if weight.is_inference() or not weight.is_leaf:
            return
        before, weight.requires_grad = weight.requires_grad, True
        hook = functools.partial(_raise, store.origin or Origin())
        vars(weight)[HOOK] = weight.register_hook(hook)
        weight.requires_grad = before


def stop_refusing(tensor: Tensor) -> None:
    if HOOK in vars(tensor):
        vars(tensor).pop(HOOK).remove()


def _raise(origin: Origin, _: Tensor) -> NoReturn:
    exclude = list(origin.exclude) or "..."
    raise RuntimeError(
        f"myops.pack: cannot train {origin.layer}: a packed weight has no gradient, since it is "
        "laid out for inference. Freeze it with requires_grad_(False), replace it with "
        f"nn.Parameter(weight.unpack()), or keep it trainable with pack(model, exclude={exclude})."
    )
