"""Softmax, norms, activations, reductions and dropout, with and without enable()."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import myops
from benchmarks.cases import Call, Case, random, short

LENGTHS = (64, 384, 4096, 50_000)
ELEMENTS = 1 << 19  # the activations of a few hundred tokens
DTYPES = (torch.float32, torch.bfloat16, torch.float64)

aten = torch.ops.aten


def _forward(x: Tensor) -> dict[str, Call]:
    weight, bias = random(2, x.size(-1), dtype=x.dtype)
    channels = x.view(len(x), 8, -1) if x.size(-1) > 384 else x.view(-1, 32, x.size(-1))
    scales, shifts = random(2, channels.size(1), dtype=x.dtype)
    return {
        "softmax": partial(x.softmax, -1),
        "log_softmax": partial(x.log_softmax, -1),
        "layer_norm": partial(F.layer_norm, x, weight.shape, weight, bias),
        "rms_norm": partial(F.rms_norm, x, weight.shape, weight),
        "group_norm": partial(F.group_norm, channels, 4, scales, shifts),
        "gelu": partial(F.gelu, x),
        "gelu tanh": partial(F.gelu, x, approximate="tanh"),
        "silu": partial(F.silu, x),
        "var": partial(x.var, -1),
    }


def _backward(x: Tensor) -> dict[str, Call]:
    gradient, row = torch.randn_like(x), x.shape[-1:]
    weight, bias = random(2, *row, dtype=x.dtype)
    statistics = aten.native_layer_norm(x, row, weight, bias, 1e-5)[1:]
    norm = (gradient, x, row, *statistics, weight, bias, [True] * 3)
    return {
        "softmax": partial(aten._softmax_backward_data, gradient, x.softmax(-1), -1, x.dtype),
        "log_softmax": partial(
            aten._log_softmax_backward_data, gradient, x.log_softmax(-1), -1, x.dtype
        ),
        "layer_norm": partial(aten.native_layer_norm_backward, *norm),
        "gelu": partial(aten.gelu_backward, gradient, x),
        "silu": partial(aten.silu_backward, gradient, x),
    }


def _sums(x: Tensor) -> dict[str, Call]:
    return {
        "sum": partial(x.sum, -1),
        "mean": partial(x.mean, -1),
        "sum of columns": partial(x.sum, 0),
    }


def _case(name: str, call: Call, group: tuple[str, float] | None = None) -> Case:
    return Case(name, call, call, 1, group, context=myops.use)


def _by_length() -> Iterator[Case]:
    kinds: tuple[tuple[str, Callable[[Tensor], dict[str, Call]], float], ...] = (
        ("rows", _forward, 1.8),
        ("backward", _backward, 1),
        ("sums", _sums, 1),
    )
    for dtype in DTYPES:
        for kind, calls, target in kinds:
            group = f"{kind}, {short(dtype)}"
            for length in LENGTHS:
                rows = ELEMENTS // length
                x = random(rows // 32 * 32 or rows, length, dtype=dtype)
                for name, call in calls(x).items():
                    yield _case(f"{group}: {name} of {length:,}", call, (group, target))


def _other_layouts() -> Iterator[Case]:
    image, token = random(8, 64, 28, 28), random(1, 1, 576)
    last = image.contiguous(memory_format=torch.channels_last)
    points, tall, flat = random(100_000, 3), random(16_384, 10), random(1 << 22)
    calls: dict[str, Call] = {
        **{f"{name} of one token": call for name, call in _forward(token[0].repeat(1, 2)).items()},
        "mean of one token": partial(token.mean, -1, True),
        "softmax of 10": partial(tall.softmax, 1),
        "log_softmax of 10": partial(tall.log_softmax, 1),
        "layer_norm of 10": partial(F.layer_norm, tall, [10]),
        "softmax of channels": partial(image.softmax, 1),
        "softmax of 10 columns": partial(tall.softmax, 0),
        "softmax of 3 channels in pairs": partial(points.view(-1, 3, 2).softmax, 1),
        "group_norm, channels last": partial(F.group_norm, last, 32),
        "group_norm of 2 x 2": partial(F.group_norm, image.view(-1, 256, 2, 2), 32),
        "group_norm of features": partial(F.group_norm, image.view(-1, 256), 32),
        "sum of 3": partial(points.sum, 1),
        "sum of 10": partial(tall.sum, 1),
        "sum of 3 columns": partial(points.sum, 0),
        "sum of all": flat.sum,
        "sum of 10,000": flat[:10_000].sum,
        "sum of every other": flat[::2].sum,
        "sum of a batch of 8": partial(image.sum, 0),
        "mean of pixels": partial(image.view(-1, 512, 7, 7).mean, (2, 3)),
        "mean of pixels, channels last": partial(last.mean, (2, 3)),
        "mean of all but channels": partial(image.mean, (0, 2, 3)),
        "mean of all but channels, 2 x 2": partial(image.view(-1, 64, 2, 2).mean, (0, 2, 3)),
        "mean of windows": partial(image.view(8, 64, 14, 2, 14, 2).mean, (3, 5)),
        "var_mean of all but channels": partial(torch.var_mean, image, (0, 2, 3)),
        "var of 3": partial(points.var, 1),
    }
    return (_case(f"layouts: {name}", call) for name, call in calls.items())


def _dropout() -> Iterator[Case]:
    included = partial(myops.use, include=("bernoulli", "div", "mul"))
    for shape in ((8, 64, 384), (8, 12, 128, 128)):
        for dtype in DTYPES[:2]:
            call = partial(F.dropout, random(*shape, dtype=dtype), 0.1)
            name = f"dropout {short(dtype)} of {' x '.join(map(str, shape))}"
            yield Case(name, call, call, 5, context=included)


def cases() -> Iterator[Case]:
    yield from _by_length()
    yield from _other_layouts()
    yield from _dropout()
