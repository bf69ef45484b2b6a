"""Weights that are laid out once for the product kernels."""

from myops.packing import convolutions, products  # noqa: F401 (they serve the weight's operators)
from myops.packing.layers import pack
from myops.packing.weight import PackedWeight

__all__ = ["PackedWeight", "pack"]
