"""Registers our rules with other parts of torch, each once a program has imported it.

Some of these hooks are private. If one has moved, only its feature is lost.
"""

import importlib
import warnings

from myops._after_import import after_import

# Their module: ours, which registers on import, and what is lost without it.
_FOLLOWERS = {
    "torch": ("myops._random_effects", "compilers may merge or reorder calls of myops.normal_"),
    "torch.distributed.tensor": ("myops.distributed", "our operators take no DTensors"),
    "torch.utils.flop_counter": ("myops._flops", "FlopCounterMode misses our products"),
}


def _follow(theirs: str) -> None:
    ours, loss = _FOLLOWERS[theirs]
    try:
        importlib.import_module(ours)
    except (ImportError, AttributeError, TypeError) as error:
        warnings.warn(f"myops: with this torch, {loss} ({error})", stacklevel=2)


def install() -> None:
    after_import(_FOLLOWERS, _follow)
