"""Generated convolutions whose sums are exact, so that any right kernel gives the same values."""

from typing import NamedTuple

import torch

aten = torch.ops.aten


class Geometry(NamedTuple):
    stride: list
    padding: list
    dilation: list
    transposed: bool
    output_padding: list
    groups: int


def channels_last(tensor):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def among_nans(tensor, rng):
    """The same values as a slice of a larger tensor."""
    steps = [rng.choice([1, 1, 2]) for _ in tensor.shape]
    whole = tensor.new_full(
        [n * step + 1 for n, step in zip(tensor.shape, steps, strict=True)], torch.nan
    )
    whole = channels_last(whole) if rng.random() < 0.5 else whole
    return whole[tuple(slice(1, None, step) for step in steps)].copy_(tensor)


def laid_out(tensor, rng):
    kind = rng.choice(["contiguous", "contiguous", "last", "last", "sliced", "other"])
    if kind == "other":
        views = [
            tensor.mT.contiguous().mT,
            (-tensor)._neg_view(),
            tensor[..., :1].expand_as(tensor),
        ]
        return rng.choice(views)
    if kind == "sliced":
        return among_nans(tensor, rng)
    return channels_last(tensor) if kind == "last" else tensor


def small_integers(*shape, dtype):
    return torch.randint(-3, 4, shape).to(dtype)


def _sizes(rng, dims, transposed):
    longest = (150, rng.choice([21, 21, 60]), 7)[dims - 1]
    while True:
        taps = rng.choice([1, 1, 2, 3, 3, 3, 5, 7][: 8 if dims < 3 else 5])
        stride, dilation = rng.choice([1, 1, 1, 2, 2, 3, 5]), rng.choice([1, 1, 1, 2, 3])
        padding, size = rng.choice([0, taps // 2, taps // 2, 4]), rng.randint(1, longest)
        further = rng.randrange(max(stride, dilation)) if transposed else 0
        reach = (taps - 1) * dilation + 1
        if (size - 1) * stride + reach > 2 * padding if transposed else size + 2 * padding >= reach:
            return size, taps, stride, padding, dilation, further


def a_convolution(rng, dtype, dims=None):
    """The input, the weight, the bias and the geometry."""
    dims, transposed = dims or rng.choice([1, 2, 2, 2, 3]), rng.random() < 0.3
    groups, channels, filters = rng.choice(
        [
            (1, rng.randint(1, 5), rng.randint(1, 80)),
            (1, rng.randint(1, 70), rng.randint(1, 70)),
            (1, rng.choice([16, 32, 64]), rng.choice([16, 64, 128])),
            (rng.randint(2, 4), rng.randint(1, 20), rng.randint(1, 20)),
            (rng.randint(2, 90), 1, 1),
        ]
    )
    sides = [_sizes(rng, dims, transposed)]
    sides += [rng.choice([sides[0], _sizes(rng, dims, transposed)]) for _ in range(dims - 1)]
    size, taps, stride, padding, dilation, further = map(list, zip(*sides, strict=True))
    kinds = (groups * channels, filters) if transposed else (groups * filters, channels)
    input = small_integers(rng.choice([1, 1, 2, 3]), groups * channels, *size, dtype=dtype)
    bias = rng.choice([None, small_integers(2 * groups * filters, dtype=dtype)[::2]])
    weight = laid_out(small_integers(*kinds, *taps, dtype=dtype), rng)
    return (
        laid_out(input, rng),
        weight,
        bias,
        Geometry(stride, padding, dilation, transposed, further, groups),
    )


def in_float64(*tensors):
    return [None if own is None else own.double().contiguous() for own in tensors]


def significant_strides(tensor):
    return [step for step, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1]
