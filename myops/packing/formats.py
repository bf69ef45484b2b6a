"""The formats of quantized weights, one row for each. A weight in floats has none."""

from typing import NamedTuple

import torch


class Format(NamedTuple):
    name: str  # as `weights=` and a model's config give it
    bits: int  # its key in pickles, exported programs and the operators
    dtypes: tuple[torch.dtype, ...]  # of the weights that it serves
    # A panel has 16 output features, and a scale serves at least 32 input features. A narrower
    # layer gains nothing, and its few inputs are often of unlike scale.
    least_out_features: int
    least_in_features: int
    largest_exponent: int  # no value may be above this power of two
    # Of its bytes in memory. Export may have them require grad, which uint8 cannot.
    held_as: torch.dtype
    # For embeddings, and the layers of allotment.py. With 4 bits in its tied embedding too, a small
    # language model loses half as much again.
    finer_bits: int
    serves_convolutions: bool = False


_UP_TO_FLOAT32 = (torch.float32, torch.bfloat16, torch.float16)

FORMATS = (
    Format("int16", 16, _UP_TO_FLOAT32, 16, 32, 100, torch.float8_e4m3fn, 16, True),
    Format("int8", 8, _UP_TO_FLOAT32, 16, 32, 100, torch.float8_e4m3fn, 8, True),
    Format("int4", 4, _UP_TO_FLOAT32, 16, 32, 100, torch.float8_e4m3fn, finer_bits=8),
)

BY_BITS = {format.bits: format for format in FORMATS}
BY_NAME = {format.name: format for format in FORMATS}


def is_name(value: object) -> bool:
    return isinstance(value, str) and value in BY_NAME


def listed_names() -> str:
    """For an error's message."""
    *others, last = (f'"{name}"' for name in BY_NAME)
    return f"{', '.join(others)} or {last}"
