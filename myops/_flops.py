"""FlopCounterMode's formulas for our products."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from torch.utils.flop_counter import conv_flop_count, register_flop_formula

from myops import catalogue
from myops._library import control, ops


def _flops(terms: list[str], *shapes: Sequence[int], **_: Any) -> int:
    """As for ATen's: two per term of each sum, and none for the added tensor."""
    sizes: dict[str, int] = {}
    for term, shape in zip(terms, shapes, strict=False):
        if not term.startswith("?"):
            sizes.update(zip(term, shape, strict=True))
    return 2 * math.prod(sizes.values())


for _record in catalogue.records().values():
    if _record.family == "product" and _record.name != "grouped_mm":
        _packets = [getattr(ops, name) for name in _record.packets]
        register_flop_formula(_packets)(functools.partial(_flops, _record.operand_dims))


@register_flop_formula(ops._grouped_mm)
def _grouped_flops(left: Sequence[int], right: Sequence[int], *_: Any, **__: Any) -> int:
    return 2 * math.prod(left[-len(right) :]) * right[-1]


@register_flop_formula(control.experts_in)
def _experts_flops(*given: Any, out_shape: Sequence[int], **_: Any) -> int:
    input, features = given[0], given[3]
    return 2 * out_shape[0] * input[1] * features


@register_flop_formula(
    [
        ops.packed_linear,
        control.packed_linear_backward,
        control.packed_grouped_mm,
        control.experts_out,
    ]
)
def _packed_flops(input: Sequence[int], *_: Any, out_shape: Sequence[int], **__: Any) -> int:
    return 2 * math.prod(input) * out_shape[-1]


@register_flop_formula(ops.packed_convolution)
def _packed_convolution_flops(*given: Any, out_shape: list[int], **_: Any) -> int:
    input, weight, is_transposed = given[0], given[3], given[7]
    return conv_flop_count(input, list(weight), out_shape, is_transposed)
