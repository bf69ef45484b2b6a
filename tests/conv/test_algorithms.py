"""Winograd's and the direct convolutions, at the shapes for which they are chosen."""

import random

import pytest
import support
import torch
from convolutions import Geometry, channels_last, in_float64, laid_out, small_integers

import myops

aten, ops = torch.ops.aten, torch.ops.myops
SAME = Geometry([1], [1], [1], False, [0], 1)

pytestmark = pytest.mark.cpu_kernels


def error(got, right):
    return float((got - right).norm() / right.norm())


def packed(input, weight, bias, geometry):
    panels = ops.pack_weight(weight.movedim(1, -1).flatten(1))
    return ops.packed_convolution(input, panels, bias, weight.shape, *geometry)


def a_call(rng, make, dtype, channels, filters, groups, sizes, taps, geometry):
    kinds = (groups * channels, filters) if geometry.transposed else (groups * filters, channels)
    input = make(rng.choice([1, 1, 3]), groups * channels, *sizes, dtype=dtype)
    bias = rng.choice([None, make(groups * filters, dtype=dtype)])
    return input, make(*kinds, *taps, dtype=dtype), bias, geometry


def three_by_three(rng, make, dtype):
    groups, deep = rng.choice([1, 1, 1, 2]), rng.choice([[], [], [], [rng.randint(1, 3)]])
    widths = [rng.choice([16, 17, 32, 50, 64, 70, 130][: 4 if deep else 7]) for _ in range(2)]
    sizes = [*[4] * len(deep), rng.randint(5, 13), rng.choice([5, 6, 7, 14, 21, 70])]
    padding = [*[1] * len(deep), *(rng.choice([0, 1, 1, 1, 2]) for _ in range(2))]
    stride = [*[rng.randint(1, 2)] * len(deep), 1, 1]
    geometry = Geometry(stride, padding, [1], rng.random() < 0.3, [0], groups)
    return a_call(rng, make, dtype, *widths, groups, sizes, [*deep, 3, 3], geometry)


def thin(rng, make, dtype):
    groups, dims = rng.choice([1, 1, 3, 20]), rng.choice([1, 2, 2, 3])
    widths = rng.choice([1, 3, 4, 8, 40][: 4 + (groups == 1)]), rng.choice([1, 2, 4, 8, 20, 60])
    sizes = [*[rng.randint(9, 11) if dims == 2 else 5] * (dims - 1), rng.choice([31, 48, 90])]
    taps = [rng.choice([1, 2, 3, 3, 5] if dims < 3 else [1, 3]) for _ in range(dims)]
    stride, padding = ([rng.choice(among) for _ in taps] for among in ([1, 1, 2, 3], [0, 1, 2]))
    transposed = rng.random() < 0.2
    geometry = Geometry(stride, padding, [rng.choice([1, 1, 2])], transposed, [0], groups)
    sizes[-1] *= 12 if dims == 1 else 1
    return a_call(rng, make, dtype, *widths, groups, sizes, taps, geometry)


KINDS = pytest.mark.parametrize("kind", [three_by_three, thin])


@KINDS
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_small_integers_are_exact(kind, dtype):
    rng = random.Random(str(dtype))
    for _ in range(48 // support.target.thin):
        input, weight, bias, geometry = kind(rng, small_integers, dtype)
        input, weight = laid_out(input, rng), laid_out(weight, rng)
        right = aten.convolution(*in_float64(input, weight, bias), *geometry).to(dtype)
        with support.threads(rng.choice([1, 2, 7])):
            for got in (
                ops.convolution(input, weight, bias, *geometry),
                packed(input, weight, bias, geometry),
            ):
                assert torch.equal(got, right), (input.shape, weight.shape, geometry)


@KINDS
def test_an_images_bits_follow_neither_its_batch_nor_its_layout_nor_the_threads(kind):
    rng = random.Random(1)
    for _ in range(40 // support.target.thin):
        input, weight, bias, geometry = kind(rng, torch.randn, torch.float32)
        with support.threads(1):
            alone = packed(input[:1], weight, bias, geometry)
        batch = torch.cat([torch.full_like(input[:1], torch.nan), input])
        with support.threads(rng.choice([2, 3, 24])):
            assert torch.equal(packed(channels_last(batch), weight, bias, geometry)[1:2], alone)
            with myops.use(include="convolution", batch_invariant=True):
                assert torch.equal(torch.convolution(batch, weight, bias, *geometry)[1:2], alone)


@pytest.mark.parametrize("layout", [torch.clone, channels_last], ids=["first", "last"])
@pytest.mark.parametrize("channels", [32, 200])
def test_larger_tiles_need_the_users_consent(channels, layout):
    input, weight = torch.randn(1, channels, 30, 30), torch.randn(40, channels, 3, 3)
    operands = layout(input), layout(weight), None, *SAME
    right = aten.convolution(input.double(), weight.double(), None, *SAME)
    exact = error(ops.convolution(*operands), right)
    assert exact < 1.5 * error(aten.convolution(*operands), right)
    assert 3 * exact < error(torch.ops._myops.int16_convolution(*operands), right) < 3e-6


@pytest.mark.parametrize("op", [ops.convolution, torch.ops._myops.int16_convolution], ids=str)
def test_what_the_transforms_would_spoil_has_the_direct_sums_value(op):
    input, weight = torch.randn(5, 32, 12, 12), torch.rand(20, 32, 3, 3) / 100
    input[0, 3, 5, 6], input[1, 31, 0, 0], input[3, 0, 11, 4] = torch.inf, torch.nan, -torch.inf
    input[4, 7, 4:6, 4:6] = 3e38  # whose sums overflow
    right = aten.convolution(input.double(), weight.double(), None, *SAME).float()
    assert right[4].isfinite().all()
    got = op(input, weight, None, *SAME)
    torch.testing.assert_close(got, right, equal_nan=True, rtol=1e-4, atol=1e-5)


@pytest.mark.slow
@pytest.mark.memory
def test_winograds_scratch_is_bounded():
    support.python("""
        import resource, torch, myops
        def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        torch.set_num_threads(2)
        wide = torch.ones(1, 32, 4, 100_000), torch.ones(16, 32, 3, 3)
        deep = torch.ones(1, 2048, 16, 16), torch.ones(512, 2048, 3, 3)
        before = peak()
        for x, w in (wide, deep):
            torch.ops.myops.convolution(x, w, None, [1], [1], [1], False, [0], 1)
        assert peak() - before < (25 + 24) << 20, peak() - before  # the result, and the scratch
    """)
