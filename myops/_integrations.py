"""Registers our rules with parts of torch and other libraries, once a program imports them.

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
    "transformers.modeling_utils": ("myops._transformers", "it cannot load quantized models"),
    "transformers.integrations.moe": ("myops._experts", "packed experts take a slower way"),
    "peft": ("myops._peft", "an adapter on a quantized embedding loads only on a quantized base"),
    "accelerate.utils.modeling": ("myops._accelerate", "its loaders unpack packed weights"),
    "sentence_transformers.base.modules.module": (
        "myops._sentence_transformers",
        "a quantized Dense or StaticEmbedding does not load",
    ),
}


def _follow(theirs: str) -> None:
    ours, loss = _FOLLOWERS[theirs]
    try:
        importlib.import_module(ours)
    except (ImportError, AttributeError, TypeError) as error:
        library = theirs.partition(".")[0]
        warnings.warn(f"myops: with this {library}, {loss} ({error})", stacklevel=2)


def install() -> None:
    after_import(_FOLLOWERS, _follow)
