"""The convolutions that read a packed weight's panels."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch._ops import OpOverload

from myops import policy
from myops._library import ops
from myops.packing.formats import Format
from myops.packing.products import fits, is_watched, uncast
from myops.packing.tensor import PackedTensor

aten = torch.ops.aten
_packed_convolution = ops.packed_convolution.default

_PLACES = 200  # of the image by which a layer is judged
# Fewer multiplications would not repay rounding the input.
_LEAST_FILTERS, _LEAST_DEPTH = 64, 64
_LEAST_INT8_DEPTH = 128
_LEAST_CHANNELS = 16  # rounding the pixels themselves would double ResNet-50's error

LAYERS = (
    nn.Conv1d,
    nn.Conv2d,
    nn.Conv3d,
    nn.ConvTranspose1d,
    nn.ConvTranspose2d,
    nn.ConvTranspose3d,
)


def reason_for_fallback(layer: Any) -> str | None:
    """Why ATen would be faster on an image of middling size. No packing makes up for that."""
    weight = layer.weight.detach().to("meta")
    taps = weight.shape[2:]
    channels = len(weight) if layer.transposed else weight.size(1) * layer.groups
    input = weight.new_empty(1, channels, *[round(_PLACES ** (1 / len(taps)))] * len(taps))
    padding = [0 if layer.transposed else size // 2 for size in taps]
    geometry = [1], padding, [1], layer.transposed, [0], layer.groups
    return policy.reason_to_leave(
        ops.convolution.default, (input, weight, None, *geometry), device="cpu"
    )


def reason_for_floats(layer: Any, format: Format) -> str | None:
    if not format.serves_convolutions:
        return f"convolutions are not quantized to {format.name}"
    if layer.transposed or layer.groups > 1:
        return "transposed and grouped convolutions are not quantized"
    weight = layer.weight
    if weight.size(1) < _LEAST_CHANNELS:
        return "a network's first convolution is not quantized"
    is_wide = len(weight) >= _LEAST_FILTERS and weight.shape[1:].numel() >= _LEAST_DEPTH
    return None if is_wide else "it is too narrow to gain from quantizing"


def is_shallow(layer: Any) -> bool:
    """Such layers come early in a network, and would make most of its error in 8 bits. They wait
    for memory, so 16 bits cost them little."""
    weight = layer.weight if isinstance(layer, LAYERS) else None
    return weight is not None and weight.shape[1:].numel() < _LEAST_INT8_DEPTH


def _takes(input: Any, weight: Any, bias: Any) -> bool:
    return (
        isinstance(weight, PackedTensor)
        and weight.is_whole
        and bool(weight.matrix.taps)
        and fits(input, bias)
    )


def _reads(weight: PackedTensor, is_transposed: bool, groups: int) -> bool:
    """A model may use a layer's weight in other ways, as a tied decoder does."""
    return not weight.matrix.bits or not (is_transposed or groups != 1)


def _convolution(input: Any, weight: Any, bias: Any, *geometry: Any) -> Any:
    if not (_takes(input, weight, bias) and _reads(weight, geometry[3], geometry[5])):
        return None
    return _packed_convolution(
        input,
        weight.panels,
        bias,
        weight.place.shape,
        *geometry[:6],
        weight.matrix.has_channels_last,
    )


def _through(
    function: Callable[..., Tensor], dims: int, is_transposed: bool
) -> Callable[..., Tensor]:
    def convolve(input: Any, weight: Any, bias: Any = None, *args: Any, **kwargs: Any) -> Tensor:
        if not _takes(input, weight, bias):
            return function(input, weight, bias, *args, **kwargs)

        def apply(input: Tensor, weight: Any, bias: Tensor | None) -> Tensor:
            is_usual = len(args) == 4 and type(args[0]) is type(args[1]) is type(args[2]) is tuple
            is_direct = is_usual and not is_transposed and input.dim() == dims + 2
            is_direct = (
                is_direct and isinstance(weight, PackedTensor) and _reads(weight, False, args[3])
            )
            if not is_direct or is_watched(weight):
                return function(input, weight, bias, *args, **kwargs)
            # A layer's own call, spared a second trip through Python.
            return _packed_convolution(
                input,
                weight.panels,
                bias,
                weight.place.shape,
                *args[:3],
                False,
                (0,),
                args[3],
                weight.matrix.has_channels_last,
            )

        return uncast(apply, input, weight, bias)

    return convolve


OPERATORS: Mapping[OpOverload, Callable[..., Any]] = {
    aten.convolution.default: _convolution,
    aten._convolution.default: _convolution,
}
FUNCTIONS: Mapping[Callable[..., Any], Callable[..., Any]] = {
    function: _through(function, dims, is_transposed)
    for dims in (1, 2, 3)
    for is_transposed, name in ((False, "conv"), (True, "conv_transpose"))
    for function in [getattr(torch, f"{name}{dims}d")]
}
