"""packed_convolution, and myops.pack on convolution layers."""

import copy
import pickle
import random
import struct

import pytest
import support
import torch
from convolutions import a_convolution, channels_last, in_float64, laid_out, small_integers
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import myops
from myops.packing import PackedWeight
from myops.testing.inputs import FLOATS

aten, ops = torch.ops.aten, torch.ops.myops


def packed_convolution(input, weight, bias, geometry, *rest):
    panels = ops.pack_weight(weight.movedim(1, -1).flatten(1))
    return ops.packed_convolution(input, panels, bias, weight.shape, *geometry, False, *rest)


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_the_epilogue_rounds_once(dtype):
    rng = random.Random(str(dtype))
    for _ in range(100):
        input, weight, bias, geometry = a_convolution(rng, dtype)
        right = aten.convolution(*in_float64(input, weight, bias), *geometry)
        residual = small_integers(*right.shape[rng.choice([0, 0, 1]) :], dtype=dtype)
        residual, activation = (
            rng.choice([None, laid_out(residual, rng)]),
            rng.choice(["none", "relu"]),
        )
        right = (right.relu() if activation == "relu" else right) + (
            0 if residual is None else residual
        )
        assert torch.equal(
            packed_convolution(input, weight, bias, geometry, activation, residual), right.to(dtype)
        )


@pytest.mark.parametrize(
    "activation", ["none", "silu", "relu6", "hardswish", "hardsigmoid", "leaky_relu:0.2"]
)
@pytest.mark.parametrize("transposed", [False, True])
def test_derivatives_and_vmap(transposed, activation):
    geometry = [2, 1], [1], [1], transposed, [0], 2
    weight = torch.randn(4, 2, 3, 2, dtype=torch.float64)

    def layer(input, bias, residual):
        return packed_convolution(input, weight, bias, geometry, activation, residual)

    given = [
        torch.randn(own, dtype=torch.float64, requires_grad=True)
        for own in ((2, 4, 3, 4), 4, (4, 1, 1))
    ]
    assert torch.autograd.gradcheck(layer, given, check_forward_ad=True, fast_mode=True)
    for dims in [(0, None, 0), (None, 0, None)][: 2 if activation == "none" else 1]:
        stacks = [
            own if dim is None else torch.stack([own, 2 * own])
            for own, dim in zip(given, dims, strict=True)
        ]
        last = [own if dim is None else 2 * own for own, dim in zip(given, dims, strict=True)]
        torch.testing.assert_close(torch.vmap(layer, dims)(*stacks)[1], layer(*last))


@pytest.mark.parametrize(
    "size, cause",
    [
        ([6, 4, 2], "packed from 6 x 12"),
        ([6, 4], "three to five"),
        ([6, 4, -3], "cannot have size"),
        ([6, 3, 4], "3 channels"),
    ],
)
def test_a_size_that_is_not_the_weights_is_refused(size, cause):
    panels = ops.pack_weight(torch.ones(6, 12))
    with pytest.raises(RuntimeError, match=f"myops.packed_convolution: .*{cause}"):
        ops.packed_convolution(
            torch.ones(1, 4, 9), panels, None, size, [1], [0], [1], False, [0], 1
        )


def packed_copy(model):
    with myops.use(include=(), batch_invariant=True):  # so that no processor skips a layer
        return myops.pack(copy.deepcopy(model))


LAYERS = {
    "1d": lambda: nn.Conv1d(20, 70, 5, 2, 1),
    "2d": lambda: nn.Conv2d(20, 70, 3, padding=1),
    "pointwise": lambda: nn.Conv2d(20, 70, 1, bias=False),
    "same": lambda: nn.Conv2d(20, 9, (2, 3), padding="same", dilation=2, padding_mode="circular"),
    "depthwise": lambda: nn.Conv2d(20, 20, 3, groups=20),
    "groups": lambda: nn.Conv2d(20, 8, 3, groups=4),
    "transposed": lambda: nn.ConvTranspose2d(20, 6, 3, 2, 1, 1, groups=2),
    "3d": lambda: nn.Conv3d(20, 7, 2),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_gives_the_invariant_convolution(name, dtype):
    plain = LAYERS[name]().to(dtype)
    layer, x = (
        packed_copy(plain),
        torch.randn(7, 20, *[4, 5, 6][: plain.weight.dim() - 2]).to(dtype),
    )
    assert isinstance(layer.weight, PackedWeight) and layer.weight.stride() == plain.weight.stride()
    assert torch.equal(layer.state_dict()["weight"], plain.weight)
    for mode in (torch.no_grad, torch.inference_mode, torch.enable_grad):
        for input in (x, channels_last(x)):
            with myops.use(batch_invariant=True), FlopCounterMode(display=False) as plain_count:
                expected = plain(input)
            with mode(), FlopCounterMode(display=False) as count:
                out = layer(input)
            assert torch.equal(out, expected) and out.stride() == expected.stride()
            assert count.get_total_flops() == plain_count.get_total_flops()
            with mode():
                assert torch.equal(layer(input[2]), expected[2])


@pytest.fixture
def models():
    plain = nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 9, 1), nn.ConvTranspose2d(9, 2, 2, 2)
    )
    return plain, packed_copy(plain), torch.randn(2, 3, 7, 7)


def assert_alike(plain, packed, x):
    assert all(isinstance(own.weight, PackedWeight) for own in packed if hasattr(own, "weight"))
    with torch.no_grad():
        torch.testing.assert_close(packed(x), plain(x), check_stride=True)
    torch.testing.assert_close(packed.state_dict(), plain.state_dict(), check_stride=True)


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("groups, transposed", [(1, False), (4, False), (96, False), (4, True)])
def test_a_forward_pass_unpacks_nothing(dtype, groups, transposed):
    input, weight = torch.randn(1, 96, 40, 40).to(dtype), torch.randn(96, 96 // groups, 3, 3)
    panels = ops.pack_weight(weight.to(dtype).movedim(1, -1).flatten(1))
    geometry = [1], [1], [1], transposed, [0], groups
    with torch.profiler.profile(profile_memory=True) as profile:
        result = ops.packed_convolution(input, panels, None, weight.shape, *geometry)
    events = profile.profiler.kineto_results.events()
    assert [event.nbytes() for event in events if event.nbytes() > 0] == [result.nbytes]


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_another_processors_panels(dtype):
    """Of 24 columns, and for bfloat16 in pairs of k."""
    rng, kr = random.Random(0), 4 // dtype.itemsize
    for _ in range(60):
        input, weight, bias, geometry = a_convolution(rng, dtype)
        rows = weight.movedim(1, -1).flatten(1)
        header = ops.pack_weight(rows).view(torch.uint8)[:64]
        header[4], header[6:8] = kr - 1, torch.tensor(list(struct.pack("H", 24)))
        steps = nn.functional.pad(rows, (0, -rows.size(1) % kr)).unflatten(1, (-1, kr)).flip(2)
        panels = [panel.transpose(0, 1).flatten() for panel in steps.split(24)]
        foreign = torch.cat([header.view(dtype), *panels, rows.new_zeros(256 // dtype.itemsize)])
        got = ops.packed_convolution(input, foreign, bias, weight.shape, *geometry)
        assert torch.equal(got, packed_convolution(input, weight, bias, geometry))


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("channels", [3, 4])
def test_a_sum_that_underflows_has_the_sign_of_the_plain_one(channels):
    input = torch.full((1, channels, 14, 14), 1e-30, dtype=torch.bfloat16)
    weight = torch.full((64, channels, 3, 3), -1e-30, dtype=torch.bfloat16)
    geometry = [1], [0], [1], False, [0], 1
    expected = ops.convolution(input.float(), weight.float(), None, *geometry).bfloat16()
    support.assert_same(ops.convolution(input, weight, None, *geometry), expected)
    support.assert_same(packed_convolution(input, weight, None, geometry), expected)


def test_a_folded_convolution_needs_no_scratch_for_the_lines_that_it_skips():
    input = channels_last(small_integers(2, 64, 5, 20, dtype=torch.float32))
    weight = small_integers(64, 64, 3, 3, dtype=torch.float32)
    panels = ops.pack_weight(weight.movedim(1, -1).flatten(1))
    rest = [1], [1], False, [0], 1
    got = torch.ops._myops.folded_convolution(input, panels, None, weight.shape, [2**24, 1], *rest)
    assert torch.equal(got, aten.convolution(input, weight, None, [9, 1], *rest))


def test_a_layer_whose_attributes_were_changed():
    plain, x = nn.Conv2d(9, 8, 3), torch.randn(2, 4, 7, 7)
    plain.stride, plain.weight = 2, nn.Parameter(plain.weight[:, :4].clone())
    assert_alike(nn.Sequential(plain), packed_copy(nn.Sequential(plain)), x)


def test_a_layer_that_aten_runs_faster_is_skipped():
    with pytest.warns(UserWarning, match="skipped Conv3d"):
        layer = myops.pack(nn.Conv3d(128, 128, 3, groups=128))
    assert type(layer.weight) is nn.Parameter


def test_writes_copies_and_conversions(models):
    plain, packed, x = models
    with torch.no_grad():
        for model in (plain, packed):
            model[0].weight[1:3, :, 0] *= 2
            model[2].weight.data = torch.ones(9, 8, 1, 1)
    assert_alike(plain, packed, x)
    plain[0].reset_parameters()
    packed.load_state_dict(plain.state_dict())
    for model in (plain, packed):
        model.to(memory_format=torch.channels_last).double()
    for own in (
        packed,
        copy.deepcopy(packed),
        pickle.loads(pickle.dumps(packed)),
        packed_copy(plain),
    ):
        assert_alike(plain, own, x.double())


def test_a_weights_gradient_raises_and_an_inputs_works(models):
    plain, packed, x = models
    with pytest.raises(RuntimeError, match="no gradient"):
        packed(x).sum().backward()
    x.requires_grad_()
    packed.requires_grad_(False)[0].bias.requires_grad_()
    slopes = [
        torch.autograd.grad(own(x).square().sum(), [x, own[0].bias]) for own in (packed, plain)
    ]
    torch.testing.assert_close(*slopes)


def test_autocast_rounds_the_result(models):
    plain, packed, x = models
    expected = packed[0](x).bfloat16()
    with torch.autocast("cpu"):
        assert torch.equal(packed[0](x), expected) and packed(x).dtype == plain(x).dtype


@pytest.mark.slow
@pytest.mark.parametrize("backend, dynamic", [("aot_eager", True), ("myops", False)])
def test_compile(models, backend, dynamic):
    _, packed, x = models
    with torch.no_grad():
        compiled = torch.compile(packed, backend=backend, fullgraph=True, dynamic=dynamic)
        assert torch.equal(compiled(x), packed(x))


def test_export(models):
    _, packed, x = models
    program = torch.export.export(packed.requires_grad_(False), (x,)).run_decompositions()
    assert str(program.graph).count("myops.packed_convolution") == 3
    assert torch.equal(program.module()(x), packed(x))
