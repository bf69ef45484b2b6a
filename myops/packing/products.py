"""The products that read a packed weight's panels."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch._ops import OpOverload

from myops._library import control, ops
from myops.packing import graphs
from myops.packing.layout import View
from myops.packing.tensor import PackedTensor

aten = torch.ops.aten
_linear = ops.packed_linear.default


def fits(input: Any, bias: Any) -> bool:
    """Whether the packed kernel takes these. If not, torch's own call gives the answer."""
    return (
        isinstance(input, Tensor)
        and not isinstance(input, PackedTensor)
        and not isinstance(bias, PackedTensor)
        and input.layout is torch.strided
        and not input.is_nested
    )


def is_watched(weight: PackedTensor) -> bool:
    """Whether the call has to show the weight, and not just its panels: to autograd, which refuses
    its gradient, or to torch.jit.trace, whose file then holds plain floats."""
    graphs.note_use(weight.store)
    if torch._C._is_tracing():
        is_constant = torch._C._get_value_trace(weight).node().kind() == "prim::Constant"  # type: ignore[attr-defined]
        return not (weight.matrix.bits or is_constant)  # as it is for a traced function
    return torch.is_grad_enabled() and weight.requires_grad


def is_transformed() -> bool:
    """By vmap, grad or jvp, for which only the plain product and lookup have rules."""
    return torch._C._are_functorch_transforms_active()


def uncast(
    apply: Callable[[Tensor, Any, Tensor | None], Tensor],
    input: Tensor,
    weight: PackedTensor,
    bias: Tensor | None,
) -> Tensor:
    """Under autocast, converting a weight would take longer than the narrower product saves."""
    dtype = weight.matrix.dtype
    if not torch.is_autocast_enabled("cpu") or torch.float64 in (input.dtype, dtype):
        return apply(input, weight, bias)
    wanted = torch.get_autocast_dtype("cpu")
    with torch.autocast("cpu", enabled=False):
        # One 16-bit dtype lacks the other's range, or its precision.
        if dtype not in (wanted, torch.float32):
            dtype, weight = wanted, weight.to(wanted)  # type: ignore[assignment]
        result = apply(input.to(dtype), weight, None if bias is None else bias.to(dtype))
    return result.to(wanted)


def _turned(view: View) -> View:
    (*sizes, rows, length), (*steps, down, along) = view.shape, view.strides
    return View((*sizes, length, rows), (*steps, along, down), view.offset)


def _is_backward(operand: PackedTensor, stored: View) -> bool | None:
    """Whether a product by it sums over the output features. None unless it shows just `stored`."""
    if operand.matrix.taps or operand.place not in (stored, _turned(stored)):
        return None
    return (operand.place == stored) != operand.matrix.is_transposed


def _product(bias: Any, input: Any, operand: Any, *, beta: Any = 1, alpha: Any = 1) -> Any:
    """The operand may also be one expert of a stack."""
    is_packed = isinstance(operand, PackedTensor) and operand.numel()
    if not (is_packed and fits(input, bias) and input.dim() == 2 and beta == alpha == 1):
        return None
    matrix = operand.matrix
    expert, size = operand.place.offset // operand.numel(), operand.numel()
    is_backward = _is_backward(operand, View(matrix.shape[-2:], matrix.strides[-2:], expert * size))
    if is_backward is None or (is_backward and bias is not None):
        return None
    panels = matrix.panels_of(expert, operand.panels)
    if is_backward:
        return control.packed_linear_backward(input, panels, matrix.in_features)
    return _linear(input, panels, bias, matrix.out_features)


def grouped_product(input: Any, stack: Any, offs: Any = None, *others: Any) -> Any:
    is_packed = isinstance(stack, PackedTensor) and stack.matrix.experts and offs is not None
    if not (is_packed and fits(input, None) and input.dim() == 2 and set(others) <= {None}):
        return None
    is_backward = _is_backward(stack, stack.matrix.whole)
    if is_backward is None:
        return None
    sizes = stack.matrix.experts, stack.size(2)
    return control.packed_grouped_mm(input, stack.panels, *sizes, offs, is_backward)


def _batched_product(input: Any, operands: Any) -> Any:
    """matmul expands a weight along the batches of an input that is not contiguous."""
    if not (isinstance(operands, PackedTensor) and fits(input, None)):
        return None
    shape, strides, offset = operands.place
    if (
        len(shape) != 3
        or input.dim() != 3
        or shape[0] != len(input)
        or (shape[0] > 1 and strides[0])
    ):
        return None
    operand = operands.on(operands.store, View(shape[1:], strides[1:], offset))
    return _linear(input, operand.panels, None, shape[2]) if operand.is_right_operand else None


def _matrix_vector(weight: Any, vector: Any) -> Any:
    is_packed = isinstance(weight, PackedTensor) and weight.is_linear
    if not (is_packed and fits(vector, None) and vector.dim() == 1):
        return None
    return _linear(vector, weight.panels, None, weight.matrix.out_features)


def _multiply(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """By an input x output operand."""
    rows = input.flatten(0, -2) if input.dim() > 1 else input[None]
    result = torch.mm(rows, weight) if bias is None else torch.addmm(bias, rows, weight)
    return result.view(*input.shape[:-1], weight.size(1))


def _apply_linear(input: Tensor, weight: Any, bias: Tensor | None) -> Tensor:
    if isinstance(weight, PackedTensor) and not is_watched(weight):
        return _linear(input, weight.panels, bias, weight.matrix.out_features)
    return _multiply(input, weight.T, bias)


def _apply_operand(input: Tensor, weight: Any, bias: Tensor | None) -> Tensor:
    if isinstance(weight, PackedTensor) and not is_watched(weight):
        return _linear(input, weight.panels, bias, weight.matrix.out_features)
    return _multiply(input, weight, bias)


def _linear_function(input: Any, weight: Any, bias: Any = None) -> Tensor:
    if not (isinstance(weight, PackedTensor) and weight.is_linear):
        return nn.functional.linear(input, weight, bias)
    if fits(input, bias):
        return uncast(_apply_linear, input, weight, bias)
    if input.is_nested and input.layout is torch.strided and input.dim() == 3:
        parts = input.unbind()
        rows = _linear_function(torch.cat(parts), weight, bias)
        return torch.nested.as_nested_tensor(rows.split([len(part) for part in parts]))
    return nn.functional.linear(input, weight, bias)


def _addmm_function(*args: Any, **kwargs: Any) -> Tensor:
    if len(args) == 3 and not kwargs:
        bias, input, operand = args
        is_packed = isinstance(operand, PackedTensor) and operand.is_right_operand
        if is_packed and fits(input, bias) and input.dim() == 2:
            return uncast(_apply_operand, input, operand, bias)
    return torch.addmm(*args, **kwargs)


OPERATORS: Mapping[OpOverload, Callable[..., Any]] = {
    aten.addmm.default: _product,
    aten.mm.default: lambda input, operand: _product(None, input, operand),
    aten.bmm.default: _batched_product,
    aten.mv.default: _matrix_vector,
    aten._grouped_mm.default: grouped_product,
}
FUNCTIONS: Mapping[Callable[..., Any], Callable[..., Any]] = {
    nn.functional.linear: _linear_function,
    torch.addmm: _addmm_function,
}
