"""Convolution, pooling and batch norm, with and without enable(). Weights are not cached."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, product
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

import myops
from benchmarks.cases import Call, Case, Side, is_wanted, random, short

# A model's layers take turns, so none finds its weight in L2.
WEIGHT_BYTES = 32 << 20


class Layer(NamedTuple):
    channels: int
    filters: int
    taps: int
    stride: int
    size: int
    groups: int = 1
    dilation: int = 1
    dims: int = 2
    is_transposed: bool = False

    def __str__(self) -> str:
        options = {"stride": self.stride, "groups": self.groups, "dilation": self.dilation}
        parts = [
            f"{self.channels} to {self.filters}",
            f"{'x'.join([str(self.taps)] * self.dims)} on {self.size}",
            *(f"{name} {value}" for name, value in options.items() if value > 1),
        ]
        return "transposed " * self.is_transposed + ", ".join(parts)


# fmt: off
RESNET = [Layer(*sizes) for sizes in (
    (3, 64, 7, 2, 224), (64, 64, 1, 1, 56), (64, 64, 3, 1, 56), (64, 256, 1, 1, 56),
    (256, 64, 1, 1, 56), (256, 128, 1, 1, 56), (128, 128, 3, 2, 56), (128, 512, 1, 1, 28),
    (256, 512, 1, 2, 56), (512, 128, 1, 1, 28), (128, 128, 3, 1, 28), (512, 256, 1, 1, 28),
    (256, 256, 3, 2, 28), (256, 1024, 1, 1, 14), (512, 1024, 1, 2, 28), (1024, 256, 1, 1, 14),
    (256, 256, 3, 1, 14), (1024, 512, 1, 1, 14), (512, 512, 3, 2, 14), (512, 2048, 1, 1, 7),
    (1024, 2048, 1, 2, 14), (2048, 512, 1, 1, 7), (512, 512, 3, 1, 7),
)]
THREE_BY_THREE = [Layer(channels, filters, 3, 1, size) for channels, filters, size in (
    (32, 32, 200), (32, 64, 75), (48, 48, 20), (64, 64, 56), (96, 160, 35), (128, 64, 100),
    (128, 128, 28), (256, 256, 14), (384, 192, 17), (512, 512, 7), (640, 640, 32),
)]
DEPTHWISE = [Layer(n, n, taps, stride, size, groups=n) for n, taps, stride, size in (
    (32, 3, 1, 112), (96, 3, 2, 112), (144, 3, 1, 56), (384, 3, 1, 14), (960, 3, 1, 7),
    (144, 5, 2, 56), (240, 5, 1, 28), (1152, 5, 1, 7), (96, 7, 1, 56), (384, 7, 1, 14),
)]
OTHERS = [
    Layer(1, 32, 3, 1, 28), Layer(6, 16, 5, 1, 14), Layer(3, 32, 3, 2, 224),
    Layer(16, 16, 3, 1, 32), Layer(3, 32, 5, 1, 96),
    Layer(32, 32, 3, 1, 128), Layer(64, 3, 3, 1, 128), Layer(24, 144, 1, 1, 56),
    Layer(144, 24, 1, 1, 56), Layer(480, 20, 1, 1, 1), Layer(100, 90, 3, 1, 37),
    Layer(320, 320, 3, 1, 32), Layer(512, 512, 3, 1, 2), Layer(3, 384, 14, 14, 224),
    Layer(256, 256, 3, 1, 33, dilation=6), Layer(128, 128, 3, 1, 56, 32),
    Layer(512, 512, 3, 1, 14, 32), Layer(256, 256, 3, 1, 28, 4), Layer(3, 3, 11, 1, 256, 3),
    Layer(32, 64, 3, 1, 56, 32), Layer(128, 128, 13, 1, 28, 128),
    Layer(80, 384, 3, 1, 3000, dims=1), Layer(1, 512, 10, 5, 16000, dims=1),
    Layer(512, 512, 3, 2, 1600, dims=1), Layer(256, 256, 31, 1, 500, 256, dims=1),
    Layer(1536, 1536, 4, 1, 256, 1536, dims=1), Layer(32, 32, 3, 1, 24, dims=3),
    Layer(64, 64, 3, 1, 12, 64, dims=3),
    Layer(256, 128, 2, 2, 28, is_transposed=True), Layer(128, 64, 4, 2, 32, is_transposed=True),
    Layer(64, 3, 4, 2, 64, is_transposed=True), Layer(512, 256, 4, 2, 4, is_transposed=True),
    Layer(256, 128, 16, 8, 200, dims=1, is_transposed=True),
]
# fmt: on

LAYOUTS: dict[str, Callable[[Tensor], Tensor]] = {
    "contiguous": lambda tensor: tensor,
    "channels last": lambda tensor: tensor.movedim(1, -1).contiguous().movedim(-1, 1),
}


def _call(layer: Layer, batch: int, layout: str, dtype: torch.dtype, is_backward: bool) -> Call:
    channels, filters, taps, stride, size, groups, dilation, dims, is_transposed = layer
    kinds = (channels, filters // groups) if is_transposed else (filters, channels // groups)
    input = LAYOUTS[layout](random(batch, channels, *[size] * dims, dtype=dtype))
    weight = random(*kinds, *[taps] * dims, dtype=dtype)
    weight = LAYOUTS[layout](weight) if dims > 1 else weight
    weights = cycle([weight.clone() for _ in range(min(64, 1 + WEIGHT_BYTES // weight.nbytes))])
    padding = 0 if taps == stride else (taps - 1) // 2 * dilation
    geometry: Any = [stride], [padding], [dilation], is_transposed, [0], groups
    if not is_backward:
        return lambda: torch.convolution(input, next(weights), None, *geometry)
    gradient = torch.randn_like(torch.ops.myops.convolution(input, weight, None, *geometry))
    backward = partial(torch.ops.aten.convolution_backward.default, gradient, input)
    return lambda: backward(next(weights), None, *geometry, [True, True, False])


def _layers(
    kind: str, layers: list[Layer], batches: tuple[int, ...], target: float, mean: float
) -> Iterator[Case]:
    for is_backward, batch, layout, layer in product((False, True), batches, LAYOUTS, layers):
        work = f"{kind} {'backward' if is_backward else 'forward'}"
        name, call = (
            f"{work}, batch {batch}, {layout}: {layer}",
            partial(_call, layer, batch, layout, is_backward=is_backward),
        )
        if is_wanted(label := f"float32 {name}"):
            wide, goals = call(torch.float32), (1, 1) if is_backward else (target, mean)
            yield Case(
                label, wide, wide, goals[0], (f"float32 {work}", goals[1]), context=myops.use
            )
        for dtype in (torch.bfloat16, torch.float16) if batch == batches[0] else ():
            if is_wanted(label := f"{short(dtype)} {name}, against our float32"):
                ours, group = Side(call(torch.float32), myops.use), (f"{short(dtype)} {work}", 0.9)
                narrow = call(dtype)
                yield Case(label, narrow, ours, 0.9, group, {"ATen": narrow}, myops.use)


def _beside_convolutions() -> Iterator[Case]:
    shapes = (1, 64, 112, 112), (1, 512, 28, 28), (1, 2048, 7, 7), (16, 100, 13, 13), (2, 3, 6, 6)
    for shape, layout in product(shapes, LAYOUTS):
        input = LAYOUTS[layout](random(*shape))
        statistics = random(4, shape[1]).abs()
        calls: dict[str, Call] = {
            "batch_norm": partial(F.batch_norm, input, *statistics),
            "max_pool2d 3x3, stride 2": partial(F.max_pool2d, input, 3, 2, 1),
            "max_pool2d 5x5, stride 1": partial(F.max_pool2d, input, 5, 1, 2),
            "max_pool2d 2x2, with indices": partial(F.max_pool2d, input, 2, return_indices=True),
            "max_pool2d 3x3, stride 3": partial(F.max_pool2d, input, 3),
        }
        for name, call in calls.items():
            sizes = " x ".join(map(str, shape))
            yield Case(f"{name}, {sizes}, {layout}", call, call, 1, context=myops.use)


def cases() -> Iterator[Case]:
    yield from _layers("ResNet-50", RESNET, (1, 16), 0.97, 1.4)
    yield from _layers("3 x 3", THREE_BY_THREE, (1, 8), 1, 1.6)
    yield from _layers("depthwise", DEPTHWISE, (1, 8), 2, 2)
    yield from _layers("other", OTHERS, (1, 8), 0.97, 1)
    yield from _beside_convolutions()
