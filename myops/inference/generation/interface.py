"""Attention with a softcap or with sinks, which models write out because torch's has neither.

While such a model is traced, it calls ours through transformers' attention interface.
"""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

from myops._library import control

_NAME = "myops_cached"


def note_source(keys: Any, values: Any, after: Tensor, layer: int) -> None:
    keys._myops_source = values, after, layer


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Any, **options: Any
) -> tuple[Tensor, Any]:
    softcap, sinks = options.get("softcap"), options.get("s_aux")
    values, after, layer = getattr(key, "_myops_source", (None, None, None))
    has_others = any(
        isinstance(options[name], Tensor) for name in options.keys() - {"s_aux", "position_ids"}
    )
    if (
        value is not values
        or key.shape != value.shape
        or has_others
        or (not softcap and sinks is None)
    ):
        theirs = sys.modules[type(module).__module__].eager_attention_forward
        return theirs(module, query, key, value, mask, **options)
    extras = options.get("scaling"), softcap, None if sinks is None else sinks.float()
    return control.cached_attention(query, after, layer, mask, *extras).transpose(1, 2), None


AttentionInterface.register(_NAME, _attention)
AttentionMaskInterface.register(_NAME, eager_mask)


@contextlib.contextmanager
def used_by(model: Any) -> Iterator[None]:
    """`model` is the tracer's own copy."""
    config = model.config.get_text_config(decoder=True)
    has_sinks = any("sinks" in module._parameters for module in model.modules())
    needs_it = config._attn_implementation == "eager" and (
        has_sinks or getattr(config, "attn_logit_softcapping", None)
    )
    if needs_it:
        config._attn_implementation = _NAME
    yield
    if needs_it:
        config._attn_implementation = "eager"
