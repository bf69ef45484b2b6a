"""Weights that are laid out once for the product kernels."""

from myops.packing.layers import pack
from myops.packing.report import describe
from myops.packing.weight import PackedWeight

__all__ = ["PackedWeight", "describe", "pack"]
