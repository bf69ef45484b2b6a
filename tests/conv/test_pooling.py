"""max_pool2d and batch norm's inference, against ATen."""

import random

import pytest
import support
import torch
import torch.nn.functional as F
from convolutions import laid_out, significant_strides, small_integers
from torch import inf, nan, nn

import myops
from myops.testing.inputs import FLOATS

aten, ops = torch.ops.aten, torch.ops.myops


def a_pooling(rng, dtype):
    """Ties, zeros of both signs, infinities and NaNs decide the indices."""
    shape = [rng.randint(1, 2), rng.choice([1, 3, 16, 37]), rng.randint(1, 12), rng.randint(1, 70)]
    input = small_integers(*shape[rng.random() < 0.2 :], dtype=dtype)
    for value in (-0.0, -inf, inf, nan):
        input[torch.rand(input.shape) < rng.choice([0, 0.03, 0.6])] = value
    taps = [rng.randint(1, 5) for _ in range(2)]
    stride = rng.choice([[], [1], [2], [rng.randint(1, 4), rng.randint(1, 6)]])
    padding, dilation = [rng.randint(0, own // 2) for own in taps], [rng.choice([1, 1, 2, 3])]
    return laid_out(input, rng), taps, stride, padding, dilation, rng.random() < 0.5


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_pooling_gives_atens_values_indices_and_strides(dtype):
    rng = random.Random(str(dtype))
    for _ in range(120):
        given = a_pooling(rng, dtype)
        try:
            theirs = aten.max_pool2d_with_indices(*given)
        except RuntimeError:
            with pytest.raises(RuntimeError, match=r"myops.max_pool2d: .*too small"):
                ops.max_pool2d(*given)
            continue
        ours = *ops.max_pool2d_with_indices(*given), ops.max_pool2d(*given)
        for own, expected in zip(ours, (*theirs, theirs[0]), strict=True):
            support.assert_same(own, expected)
            assert significant_strides(own) == significant_strides(expected)


def test_padding_takes_no_memory():
    far = 1 << 24  # staged, these rows would take 64 GB
    input = torch.randn(1, 1000, 4)
    assert (ops.max_pool2d(input, [1000, far], [1, 1], [0, far // 2]) == input.max()).all()


@pytest.mark.parametrize(
    "given, cause",
    [
        ((torch.ones(4, 4), [2]), "3D or 4D"),
        ((torch.ones(1, 0, 4, 4), [2]), "3D or 4D"),
        ((torch.ones(1, 4, 4), [0]), "kernel_size must be at least 1"),
        ((torch.ones(1, 4, 4), [2, 2, 2]), "a tuple of two"),
        ((torch.ones(1, 4, 4), [2], [0]), "stride must be at least 1"),
        ((torch.ones(1, 4, 4), [2], [1], [2]), "at most half"),
        ((torch.ones(1, 1, 1).expand(1, 1 << 16, 1 << 15), [2]), "at most 1073741824 pixels"),
    ],
)
def test_a_bad_pooling_names_its_cause(given, cause):
    with pytest.raises(RuntimeError, match=f"myops.max_pool2d: .*{cause}"):
        ops.max_pool2d_with_indices(*given)


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_batch_norm_rounds_about_once(dtype):
    rng, wide = random.Random(str(dtype)), torch.promote_types(dtype, torch.float32)
    for _ in range(80):
        sides = [rng.choice([1, 2, 3, 7, 23]) for _ in range(rng.randint(0, 3))]
        channels = rng.choice([1, 3, 16, 45])
        input = laid_out(torch.randn(rng.randint(1, 3), channels, *sides).to(dtype) + 100, rng)
        weight, bias, mean, variance = torch.randn(channels, 4).to(rng.choice([dtype, wide])).T
        given = [rng.choice([weight, None]), rng.choice([bias, None]), mean + 100, variance.abs()]
        ours, theirs = (
            side.native_batch_norm(input, *given, False, 0.1, 1e-3) for side in (ops, aten)
        )
        assert [(own.shape, own.dtype, significant_strides(own)) for own in ours] == [
            (own.shape, own.dtype, significant_strides(own)) for own in theirs
        ]
        precise = [None if own is None else own.double() for own in (input, *given)]
        right = aten.native_batch_norm(*precise, False, 0.1, 1e-3)[0]
        # float64 has no better reference than ATen, whose terms cancel.
        slack = 4 * torch.finfo(wide).eps * (right.abs() + (1e4 if dtype == torch.float64 else 4))
        assert ((ours[0] - right).abs() <= right.abs() * torch.finfo(dtype).eps / 2 + slack).all()


def test_batch_norm_checks_its_statistics():
    input, ones = torch.ones(2, 3, 4), torch.ones(3)
    with pytest.raises(RuntimeError, match=r"myops.batch_norm: .*must be defined"):
        ops.native_batch_norm(input, ones, ones, None, ones, False, 0.1, 1e-5)
    with pytest.raises(RuntimeError, match=r"myops.batch_norm: .*of shape \[3\]"):
        ops.native_batch_norm(input, ones, ones, ones[:2], ones, False, 0.1, 1e-5)


@pytest.mark.parametrize("trains", [False, True])
def test_a_model_and_its_gradients(trains):
    model = nn.Sequential(nn.BatchNorm2d(5), nn.MaxPool2d(3, 2, 1)).train(trains)
    x = torch.randn(2, 5, 9, 9, requires_grad=True)

    def results():
        with torch.no_grad():
            plain = model(x)
        return plain, torch.autograd.grad(model(x).square().sum(), [x, *model.parameters()])

    expected = results()
    myops.stats(reset=True)
    with myops.use(include=["batch_norm", "max_pool2d"], batch_invariant=True):
        torch.testing.assert_close(results(), expected)
        assert F.max_pool2d(x[:0], 2).shape == (0, 5, 4, 4)
    assert myops.stats() == {"batch_norm": (0, 2) if trains else (2, 0), "max_pool2d": (3, 0)}
