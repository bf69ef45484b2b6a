"""The operators that the compile backend makes of convolutions and what surrounds them."""

import random

import pytest
import support
import torch
import torch.nn.functional as F
from convolutions import a_convolution, channels_last, in_float64, laid_out, small_integers

aten, ops, control = torch.ops.aten, torch.ops.myops, torch.ops._myops

# Those that keep small integers exact.
ACTIVATIONS = {
    "none": lambda x: x,
    "relu": F.relu,
    "relu6": F.relu6,
    "leaky_relu:0.25": lambda x: F.leaky_relu(x, 0.25),
}
DTYPES = pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)

pytestmark = pytest.mark.cpu_kernels


def panels_of(weight, bits=None):
    rows = weight.movedim(1, -1).flatten(1)
    return (
        ops.quantize_weight(rows, bits, False, weight.shape[2:]) if bits else ops.pack_weight(rows)
    )


def plainly(input, weight, padding=0, bits=None, **options):
    geometry = [1], [padding], [1], False, [0], 1
    panels = panels_of(weight, bits)
    return control.folded_convolution(input, panels, None, weight.shape, *geometry, **options)


@DTYPES
def test_every_kind_of_convolution_takes_the_whole_epilogue(dtype):
    rng, wide = random.Random(str(dtype)), torch.promote_types(dtype, torch.float32)
    for _ in range(160 // support.target.thin):
        input, weight, _, geometry = a_convolution(rng, dtype)
        at_the_end = [] if geometry.transposed else [p + rng.randrange(3) for p in geometry.padding]
        further = [b - a for a, b in zip(geometry.padding, at_the_end, strict=False)]
        padded = F.pad(input.double(), [size for end in further[::-1] for size in (0, end)])
        sums = aten.convolution(*in_float64(padded, weight), None, *geometry)
        scale, bias = small_integers(2, sums.size(1), dtype=wide)
        residual = rng.choice([None, laid_out(small_integers(*sums.shape, dtype=dtype), rng)])
        name, adds_last = rng.choice(list(ACTIVATIONS)), rng.random() < 0.5
        added = 0 if residual is None else residual
        sums = (sums.movedim(1, -1) * scale + bias).movedim(-1, 1)
        right = ACTIVATIONS[name](sums) + added if adds_last else ACTIVATIONS[name](sums + added)
        rest = False, name, residual, scale, adds_last, at_the_end
        got = control.folded_convolution(
            input, panels_of(weight), bias, weight.shape, *geometry, *rest
        )
        assert torch.equal(got, right.to(dtype)), (input.shape, weight.shape, geometry)
        assert got.movedim(1, -1).is_contiguous()


@DTYPES
@pytest.mark.parametrize("first, second", [(16, 16), (48, 37), (80, 64), (5, 20)])
def test_an_input_in_two_parts_has_the_bits_of_their_concatenation(first, second, dtype):
    parts = [torch.randn(3, channels, 9, 14).to(dtype) for channels in (first, second)]
    parts[0], parts[1][1, 2, 3, 4] = channels_last(parts[0]), torch.inf
    for taps in (3, 1) if first % 16 == 0 else (1,):
        weight = torch.randn(24, first + second, taps, taps).to(dtype)
        got = plainly(parts[0], weight, 1, joined=parts[1])
        support.assert_same(got, plainly(torch.cat(parts, 1), weight, 1))


@pytest.mark.parametrize("bits", [None, 8, 16])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_gate_has_the_bits_of_a_product(dtype, bits):
    for size, taps in [
        ((3, 72, 7, 9), 1),
        ((1, 200, 1, 1), 1),
        ((4, 64, 1, 1), 1),
        ((2, 64, 5, 5), 3),
    ]:
        input, gate = torch.randn(size).to(dtype), torch.rand(*size[:2], 1, 1).to(dtype)
        weight = torch.randn(70, size[1], taps, taps).to(dtype)
        for x, g in (channels_last(input), gate), (input, gate), (channels_last(input), gate[:1]):
            assert torch.equal(plainly(x, weight, 0, bits, gate=g), plainly(x * g, weight, 0, bits))


@DTYPES
def test_a_chain_has_the_bits_of_its_layers(dtype):
    rng, wide = random.Random(str(dtype)), torch.promote_types(dtype, torch.float32)
    for _ in range(32 // support.target.thin):
        widths = [rng.choice([3, 24, 64]), rng.choice([8, 72, 400]), rng.choice([16, 70])]
        size = rng.choice([1, 2, 5]), widths[0], rng.choice([1, 7, 30, 61]), rng.choice([5, 56])
        input = result = laid_out(torch.randn(size).to(dtype), rng)
        taps, stride, dilation = rng.choice([3, 5]), rng.choice([1, 1, 2, 4]), rng.choice([1, 2])
        reach = (taps - 1) * dilation
        start = reach // 2 - (dilation == 1) * rng.randint(0, 1)
        layers = [  # the weight's size, stride, padding, dilation, padding at the end and groups
            ([widths[1], widths[0], 1, 1], 1, 0, 1, 0, 1),
            ([widths[1], 1, taps, taps], stride, start, dilation, reach - start, widths[1]),
            ([widths[2], widths[1], 1, 1], 1, 0, 1, 0, 1),
        ][: rng.choice([2, 3])]
        lists, geometries, residual = [], [], None
        for index, (shape, *steps, groups) in enumerate(layers):
            can_round = groups == 1 and dtype != torch.float64
            panels = panels_of(torch.randn(shape).to(dtype), can_round and rng.choice([None, 8]))
            (bias, scale), name = (
                torch.randn(2, shape[0]).to(wide),
                rng.choice(["hardswish", "relu6"]),
            )
            stride, padding, dilation, end = ([step] * 2 for step in steps)
            given = (
                result,
                panels,
                bias,
                shape,
                stride,
                padding,
                dilation,
                False,
                [0],
                groups,
                False,
                name,
            )
            if index + 1 == len(layers) and rng.random() < 0.5:
                residual = torch.randn_like(
                    control.folded_convolution(*given, None, scale, False, end)
                )
            result = control.folded_convolution(*given, residual, scale, False, end)
            lists.append((panels, bias, scale, name))
            geometries += [*shape, *stride, *padding, *dilation, *end, groups]
        *tensors, names = map(list, zip(*lists, strict=True))
        with support.threads(rng.randint(1, 4)):
            got = control.chained_convolutions(input, *tensors, geometries, names, residual)
        assert torch.equal(got, result), (size, geometries)


def test_bad_calls_name_their_cause():
    x, weight = torch.ones(2, 16, 4, 4), torch.ones(8, 16, 1, 1)
    for options, cause in [
        ({"joined": torch.ones(2, 3, 4, 5)}, "must differ only in their channels"),
        ({"joined": x.double()}, "must differ only in their channels"),
        ({"gate": torch.ones(2, 16, 4, 1)}, "cannot be expanded"),
        ({"gate": torch.ones(2, 16, 1, 1).double()}, "same dtype"),
        ({"end_padding": [1]}, "a value for each dimension"),
        ({"end_padding": [0, -1]}, "end_padding must be at least 0"),
    ]:
        with pytest.raises(RuntimeError, match=f"myops.packed_convolution: .*{cause}"):
            plainly(x, weight, **options)
    layer = x, [panels_of(weight)], [None], [None]
    with pytest.raises(RuntimeError, match="must describe the same layers"):
        control.chained_convolutions(*layer, [8, 16, 1, 1], ["none"])
    with pytest.raises(RuntimeError, match="padding must be smaller than the kernel"):
        control.chained_convolutions(*layer, [8, 16, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 1], ["none"])
