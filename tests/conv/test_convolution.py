"""Convolution and its gradients, against ATen in float64."""

import contextlib
import random

import pytest
import support
import torch
import torch.nn.functional as F
from convolutions import (
    Geometry,
    a_convolution,
    channels_last,
    in_float64,
    laid_out,
    significant_strides,
    small_integers,
)
from torch import nn

import myops
from myops.testing.inputs import FLOATS

aten, ops = torch.ops.aten, torch.ops.myops
ALL = [True] * 3


def with_gradients(side, input, weight, bias, geometry, gradient):
    out = side.convolution(input, weight, bias, *geometry)
    return out, *side.convolution_backward(gradient, input, weight, [out.size(1)], *geometry, ALL)


def a_gradient(input, weight, geometry, make=small_integers):
    shape = ops.convolution(input.to("meta"), weight.to("meta"), None, *geometry).shape
    return make(*shape, dtype=input.dtype)


def assert_exact(input, weight, bias, geometry, gradient):
    ours = with_gradients(ops, input, weight, bias, geometry, gradient)
    right = with_gradients(aten, *in_float64(input, weight, bias), geometry, *in_float64(gradient))
    for i, (own, expected) in enumerate(zip(ours, right, strict=True)):
        assert torch.equal(own, expected.to(input.dtype)), (i, input.shape, weight.shape, geometry)


def taking_all():
    """Also what this processor's policy leaves."""
    return myops.use(include="convolution", batch_invariant=True)


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_generated_calls_are_exact(dtype):
    rng = random.Random(str(dtype))
    for _ in range(150):
        input, weight, bias, geometry = a_convolution(rng, dtype)
        gradient = laid_out(a_gradient(input, weight, geometry), rng)
        assert_exact(input, weight, bias, geometry, gradient)


# The input's size, the weight's, the stride, the padding and the groups.
LARGER = {
    "several segments": ((1, 520, 5, 5), (70, 520, 3, 3), 1, 1, 1),
    "a held weight, and chunks of its gradient": ((3, 20, 37, 31), (70, 20, 3, 3), 1, 1, 1),
    "held weights of groups": ((2, 24, 20, 21), (36, 8, 3, 2), 1, 1, 3),
    "more weight than L2 holds": ((2, 300, 15, 15), (130, 300, 3, 3), 1, 1, 1),
    "pointwise": ((2, 70, 40, 40), (100, 70, 1, 1), 1, 0, 1),
    "a stem": ((2, 3, 70, 140), (64, 3, 7, 7), 2, 3, 1),
    "patches": ((2, 3, 42, 56), (40, 3, 14, 14), 14, 0, 1),
    "a long window": ((1, 2, 900), (3, 2, 300), 1, 100, 1),
    "depthwise planes": ((2, 5, 100, 90), (5, 1, 3, 3), 1, 1, 5),
    "strided depthwise planes": ((1, 17, 61, 75), (17, 1, 5, 5), 2, 2, 17),
    "depthwise, with blocks of channels": ((2, 1100, 6, 9), (1100, 1, 7, 7), 1, 3, 1100),
    "depthwise, with several chains": ((1, 20, 20, 30), (20, 1, 19, 17), 1, 8, 20),
    "depthwise, with a short last block": ((1, 16385, 2, 2), (16385, 1, 3, 3), 1, 1, 16385),
    "more taps than results": ((2, 3, 14, 400), (5, 3, 12, 395), 1, 0, 1),
    "a depthwise line in bands": ((2, 33, 3000), (33, 1, 4), 1, 3, 33),
}


def a_larger_call(name, dtype, layout, make):
    size, kernel, stride, padding, groups = LARGER[name]
    input, weight = layout(make(*size, dtype=dtype)), layout(make(*kernel, dtype=dtype))
    geometry = Geometry([stride], [padding], [1], False, [0], groups)
    gradient = layout(a_gradient(input, weight, geometry, make))
    return input, weight, make(len(weight), dtype=dtype), geometry, gradient


LAYOUTS = pytest.mark.parametrize("layout", [torch.clone, channels_last], ids=["first", "last"])


@pytest.mark.cpu_kernels
@LAYOUTS
@pytest.mark.parametrize("name", LARGER)
def test_larger_calls_are_exact(name, layout):
    for dtype in (torch.float32, torch.bfloat16):
        assert_exact(*a_larger_call(name, dtype, layout, small_integers))


@LAYOUTS
@pytest.mark.parametrize("name", LARGER)
def test_the_error_is_near_atens_and_no_bit_depends_on_threads(name, layout):
    *operands, geometry, gradient = a_larger_call(name, torch.float32, layout, torch.randn)
    right = with_gradients(aten, *in_float64(*operands), geometry, gradient.double())
    theirs = with_gradients(aten, *operands, geometry, gradient)
    with support.threads(1):
        ours = with_gradients(ops, *operands, geometry, gradient)
    for own, atens, expected in list(zip(ours, theirs, right, strict=True))[:3]:
        assert (own - expected).norm() <= 1.5 * (atens - expected).norm()
    with support.threads(3):
        assert all(map(torch.equal, with_gradients(ops, *operands, geometry, gradient), ours))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_the_results_have_atens_strides(dtype):
    rng = random.Random(str(dtype))
    for _ in range(150):
        input, weight, bias, geometry = a_convolution(rng, dtype)
        gradient = a_gradient(input, weight, geometry)
        ours, theirs = (
            with_gradients(own, input, weight, bias, geometry, gradient) for own in (ops, aten)
        )
        assert list(map(significant_strides, ours)) == list(map(significant_strides, theirs))
        if input.dim() < 5:
            shapes = [
                own.new_empty_strided(own.shape, own.stride(), device="meta")
                for own in (input, weight)
            ]
            assert ops.convolution(*shapes, None, *geometry).stride() == ours[0].stride()


@pytest.mark.parametrize("images", [2, 16])
def test_the_strides_follow_atens_kernel_without_onednn(images):
    given = a_call(input=channels_last(torch.ones(images, 4, 5, 5)))
    with torch.backends.mkldnn.flags(enabled=False):
        assert ops.convolution(*given).stride() == aten.convolution(*given).stride()


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_an_image_keeps_its_bits_in_any_batch_and_layout(dtype):
    rng = random.Random(str(dtype))
    for _ in range(60):
        input, weight, bias, geometry = a_convolution(rng, dtype)
        images, weight = torch.randn(5, *input.shape[1:]).to(dtype), torch.randn_like(weight)
        with taking_all():
            together = torch.convolution(channels_last(images), weight, bias, *geometry)
            alone = torch.convolution(
                images[3:4], laid_out(weight, rng).clone().copy_(weight), bias, *geometry
            )
        assert torch.equal(alone[0], together[3])


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_sixteen_bit_sums_are_wide(dtype):
    with taking_all():
        terms = torch.tensor([[[40000.0, 40000, -40000]]], dtype=dtype)
        for channels in (1, 3):
            spread = F.conv_transpose1d(
                terms.expand(1, channels, 3),
                torch.ones(3, dtype=dtype).expand(channels, 1, 3),
                groups=channels,
            )
            assert (spread[0, :, 2] == terms[0, 0, 0]).all()
        weight = torch.ones(2, 2, 1, dtype=dtype, requires_grad=True)
        bias = torch.zeros(2, dtype=dtype, requires_grad=True)
        F.conv1d(torch.ones(3, 2, 4096, dtype=dtype), weight, bias).sum().backward()
    assert (weight.grad == 3 * 4096).all() and (bias.grad == 3 * 4096).all()


@pytest.mark.cpu_kernels
@LAYOUTS
@pytest.mark.parametrize("groups", [1, 20])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_nan_reaches_only_its_windows(transposed, groups, layout):
    input, weight = torch.randn(2, 20, 9, 30), torch.randn(20, 20 // groups, 3, 3)
    input[0, 3, 0, 29], input[1, 19, 8, 0] = torch.nan, torch.inf
    for stride in (1, 2):
        geometry = Geometry([stride], [1], [1], transposed, [0], groups)
        ours = ops.convolution(layout(input), layout(weight), None, *geometry)
        right = aten.convolution(input.double(), weight.double(), None, *geometry)
        torch.testing.assert_close(ours, right.float(), equal_nan=True, atol=1e-4, rtol=0)


@pytest.mark.cpu_kernels
@LAYOUTS
def test_subnormal_inputs_keep_every_bit(layout, on_intel):
    input, weight = layout(torch.randn(2, 32, 24, 24)), layout(torch.randn(48, 32, 3, 3))
    geometry = Geometry([1], [1], [1], False, [0], 1)
    tiny = input * 2.0**-135
    ours = ops.convolution(tiny, weight * 2.0**40, None, *geometry)
    assert torch.equal(ours, ops.convolution(tiny * 2.0**40, weight, None, *geometry))


def test_layers_train_through_autograd():
    model = nn.Sequential(
        nn.Conv2d(3, 8, 4, padding="same", padding_mode="reflect"),
        nn.Conv2d(8, 8, 3, 2, groups=8),
        nn.ConvTranspose2d(8, 5, 3, 2, output_padding=1),
    ).double()
    x = torch.randn(3, 11, 12, dtype=torch.float64, requires_grad=True)

    def results():
        (slope,) = torch.autograd.grad(model(x).square().sum(), x, create_graph=True)
        batched = torch.vmap(model)(x.expand(2, 1, -1, -1, -1))
        return slope, batched, torch.autograd.grad(slope.square().sum(), list(model.parameters()))

    expected = results()
    myops.stats(reset=True)
    with taking_all():
        torch.testing.assert_close(results(), expected)
    taken, left = myops.stats()["convolution"]
    assert taken > 12 and left == 0
    with myops.use(exclude="convolution"):
        model(x)
    assert myops.stats()["convolution"] == (taken, 0)


@support.needs_torchscript
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_traced_model_is_taken():
    layer, x = nn.Conv1d(4, 6, 3).eval(), torch.randn(2, 4, 9)
    traced = torch.jit.trace(layer, x)
    myops.stats(reset=True)
    with taking_all(), torch.no_grad():
        assert torch.equal(traced(x), layer(x))
    assert myops.stats() == {"convolution": (2, 0)}


@pytest.mark.parametrize("mask", [[True, False, False], [False, True, False], [False, False, True]])
@pytest.mark.parametrize("images", [0, 2])
def test_only_the_wanted_gradients_come_back(images, mask):
    input, weight = small_integers(images, 4, 6, dtype=torch.float32), torch.ones(3, 2, 4).mT
    given = torch.ones(images, 3, 5), input, weight, [3], [1], [0], [1], False, [0], 1
    ours, theirs = ops.convolution_backward(*given, mask), aten.convolution_backward(*given, ALL)
    assert [own is not None for own in ours] == mask
    own, expected = ours[mask.index(True)], theirs[mask.index(True)]
    assert torch.equal(own, expected) and (own.numel() == 0 or own.stride() == expected.stride())
    assert ops.convolution(input, weight, None, *given[4:]).shape == (images, 3, 5)


def a_call(**changes):
    operands = {"input": torch.ones(2, 4, 5, 5), "weight": torch.ones(6, 4, 3, 3), "bias": None}
    return list((operands | Geometry([1], [0], [1], False, [0], 1)._asdict() | changes).values())


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"input": torch.ones(2, 3, 5, 5)}, "to have 4 channels"),
        ({"input": torch.ones(2, 4, 2, 5)}, "can't be greater"),
        ({"input": torch.ones(2, 4, 5)}, "4-dimensional input"),
        ({"input": torch.ones(2, 4, 0, 5), "padding": [2]}, "only the batch may be empty"),
        ({"weight": torch.ones(6, 4)}, "three to five dimensions"),
        ({"weight": torch.ones(6, 4, 3, 3).double()}, "weight type"),
        ({"weight": torch.ones(5, 2, 3, 3), "groups": 2}, "multiple"),
        ({"bias": torch.ones(5)}, "expected bias"),
        ({"groups": 0}, "non-positive groups"),
        ({"stride": [0]}, "stride must be at least 1"),
        ({"stride": [1, 1, 1]}, "list of 2 values"),
        ({"padding": [-1]}, "padding must be at least 0"),
        ({"dilation": [-1]}, "dilation must be at least 1"),
        (
            {"weight": torch.ones(4, 6, 3, 3), "transposed": True, "output_padding": [1]},
            "output padding",
        ),
        ({"weight": torch.ones(4, 6, 3, 3), "transposed": True, "padding": [9]}, "too small"),
    ],
)
def test_a_bad_call_names_its_cause_and_gets_atens_error(changes, cause):
    with pytest.raises(RuntimeError, match=f"myops.convolution: .*{cause}"):
        ops.convolution(*a_call(**changes))
    messages = []
    for context in (contextlib.nullcontext(), taking_all()):
        with context, pytest.raises(RuntimeError) as raised:
            torch.convolution(*a_call(**changes))
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


def test_a_gradient_of_another_size_is_refused():
    input, weight, _, *geometry = a_call()
    with pytest.raises(RuntimeError, match=r"myops.convolution: expected grad_output of size"):
        ops.convolution_backward(torch.ones(2, 6, 3, 4), input, weight, None, *geometry, ALL)


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("groups", [1, 4])
def test_the_widest_steps(groups):
    far = 1 << 24
    input, weight = (
        small_integers(*own, dtype=torch.float32) for own in ((2, 4, 3), (4, 4 // groups, 3))
    )
    out = ops.convolution(input, weight, None, [far], [far], [far], False, [0], groups)
    assert torch.equal(out, F.conv1d(input[..., :1], weight[..., 1:2], groups=groups))
    with pytest.raises(RuntimeError, match="stride must be at most"):
        ops.convolution(input, weight, None, [far + 1], [0], [1], False, [0], groups)


@pytest.mark.slow
@pytest.mark.cpu_kernels
def test_nothing_is_read_outside_a_tensor():
    support.python("""
        import ctypes, mmap, random, torch, myops
        from convolutions import a_convolution

        def before_a_guard_page(tensor):
            span = 1 + sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride()))
            size = -(-span * tensor.itemsize // mmap.PAGESIZE) * mmap.PAGESIZE
            memory = torch.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), dtype=tensor.dtype)
            end = ctypes.c_void_p(memory.data_ptr() + size)
            assert ctypes.CDLL(None).mprotect(end, mmap.PAGESIZE, 0) == 0
            return memory.as_strided(tensor.shape, tensor.stride(), size // tensor.itemsize - span)

        rng, ops = random.Random(0), torch.ops.myops
        for dtype in [torch.float32, torch.bfloat16] * 200:
            *operands, _, geometry = a_convolution(rng, dtype)
            input, weight = map(before_a_guard_page, operands)
            out = before_a_guard_page(ops.convolution(input, weight, None, *geometry))
            ops.convolution_backward(out, input, weight, None, *geometry, [True] * 3)
    """)


@pytest.mark.slow
def test_the_input_is_never_unfolded_whole():
    support.python("""
        import resource, torch, myops
        def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        torch.set_num_threads(2)
        x, w = torch.ones(1, 8, 300, 300), torch.ones(4, 8, 11, 11)  # 350 MB unfolded
        geometry, before = ([1], [5], [1], False, [0], 1), peak()
        for own in (x, x.contiguous(memory_format=torch.channels_last)):
            y = torch.ops.myops.convolution(own, w, None, *geometry)
            torch.ops.myops.convolution_backward(y, own, w, None, *geometry, [True] * 3)
        assert peak() - before < 48 << 20, peak() - before
    """)
