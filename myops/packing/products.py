"""The products and embeddings that read a packed weight's panels."""

from typing import Any

import torch
from torch import Tensor, nn

from myops._library import ops
from myops.packing.layout import View
from myops.packing.weight import FUNCTIONS, OPERATORS, PackedWeight, fits, uncast

aten = torch.ops.aten
_linear = ops.packed_linear.default


def _product(bias: Any, input: Any, factor: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    is_packed = isinstance(factor, PackedWeight) and factor.is_factor
    if not (is_packed and fits(input, bias) and input.dim() == 2 and beta == alpha == 1):
        return None
    return _linear(input, factor.panels, bias, factor.matrix.out_features)


def _batched_product(input: Any, factors: Any) -> Any:
    """matmul expands a weight along the batches of an input that is not contiguous."""
    if not (isinstance(factors, PackedWeight) and fits(input, None)):
        return None
    shape, strides, offset = factors.place
    if (
        len(shape) != 3
        or input.dim() != 3
        or shape[0] != len(input)
        or (shape[0] > 1 and strides[0])
    ):
        return None
    factor = PackedWeight(factors.panels, factors.matrix, View(shape[1:], strides[1:], offset))
    return _linear(input, factor.panels, None, shape[2]) if factor.is_factor else None


def _matrix_vector(weight: Any, vector: Any) -> Any:
    is_packed = isinstance(weight, PackedWeight) and weight.is_linear
    if not (is_packed and fits(vector, None) and vector.dim() == 1):
        return None
    return _linear(vector, weight.panels, None, weight.matrix.out_features)


def _embedding(weight: Any, indices: Tensor, *_: Any, **__: Any) -> Any:
    if not (isinstance(weight, PackedWeight) and weight.is_linear):
        return None
    return weight.matrix.rows(weight.panels, indices)


def _apply_layer(input: Tensor, weight: PackedWeight, bias: Tensor | None) -> Tensor:
    return uncast(
        lambda input, bias: _multiply(input, weight, bias), input, bias, weight.matrix.dtype
    )


def _multiply(input: Tensor, weight: PackedWeight, bias: Tensor | None) -> Tensor:
    matrix = weight.matrix
    if not (torch.is_grad_enabled() and weight.requires_grad):
        return _linear(input, weight.panels, bias, matrix.out_features)
    # Autograd has to see the weight, in order to refuse its gradient.
    rows = input.flatten(0, -2) if input.dim() > 1 else input[None]
    factor = weight if weight.is_factor else weight.T
    result = torch.mm(rows, factor) if bias is None else torch.addmm(bias, rows, factor)
    return result.view(*input.shape[:-1], matrix.out_features)


def _linear_function(input: Any, weight: Any, bias: Any = None) -> Tensor:
    if isinstance(weight, PackedWeight) and weight.is_linear and fits(input, bias):
        return _apply_layer(input, weight, bias)
    return nn.functional.linear(input, weight, bias)


def _addmm_function(*args: Any, **kwargs: Any) -> Tensor:
    if len(args) == 3 and not kwargs:
        bias, input, factor = args
        is_packed = isinstance(factor, PackedWeight) and factor.is_factor
        if is_packed and fits(input, bias) and input.dim() == 2:
            return _apply_layer(input, factor, bias)
    return torch.addmm(*args, **kwargs)


OPERATORS.update(
    {
        aten.addmm.default: _product,
        aten.mm.default: lambda input, factor: _product(None, input, factor),
        aten.bmm.default: _batched_product,
        aten.mv.default: _matrix_vector,
        aten.embedding.default: _embedding,
    }
)
FUNCTIONS.update({nn.functional.linear: _linear_function, torch.addmm: _addmm_function})
