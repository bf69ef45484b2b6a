"""Softmax, norms and reductions against float64, in every layout."""

import itertools
import math
import random

import pytest
import support
import torch
import torch.nn.functional as F
from row_calls import (
    as_tuple,
    assert_near,
    group_norm,
    layer_norm,
    rms_norm,
    softmax,
    sums,
    tensor,
    under_enable,
    variance,
    widened,
    with_gradients,
)
from torch import inf, nan

import myops
from myops.testing import inputs

pytestmark = pytest.mark.usefixtures("on_device")

ours = torch.ops.myops
every_dtype = pytest.mark.parametrize("dtype", inputs.FLOATS, ids=str)
WIDE = [torch.float32, torch.bfloat16, torch.float64]


@every_dtype
@pytest.mark.parametrize("kind", [softmax, layer_norm, rms_norm, group_norm, sums, variance])
def test_generated_calls(kind, dtype):
    rng = random.Random(f"{kind.__name__} {dtype}")
    for _ in range(50 // support.target.thin):
        function, given = kind(rng, dtype)
        results = as_tuple(under_enable(function, *given))
        rights = as_tuple(function(*widened(given)))
        sizes = function(given[0].double().abs()) if kind is sums else None
        for own, right, theirs in zip(results, rights, as_tuple(function(*given)), strict=True):
            assert (own.shape, own.dtype) == (theirs.shape, theirs.dtype)
            assert own.is_contiguous() == theirs.is_contiguous()
            # ATen's float64 is the judge, and less accurate than ours.
            roundings = 4096 if dtype == torch.float64 else 8
            assert_near(
                own, right, right.abs().max().clamp(min=1) if sizes is None else sizes, roundings
            )
        with support.threads(3):
            assert all(map(torch.equal, as_tuple(under_enable(function, *given)), results))


def error(result, right):
    return (result.double() - right).norm().item()


@every_dtype
@pytest.mark.parametrize("kind", [softmax, layer_norm])
def test_generated_gradients(kind, dtype):
    rng = random.Random(f"{kind.__name__} {dtype}")
    for _ in range(40 // support.target.thin):
        function, given = kind(rng, dtype)
        gradient = torch.randn(given[0].shape).to(dtype)
        # This mode leaves nothing to ATen for speed.
        results = under_enable(with_gradients, function, given, gradient, batch_invariant=True)
        rights = with_gradients(function, widened(given), gradient)
        for own, right, theirs in zip(
            results, rights, with_gradients(function, given, gradient), strict=True
        ):
            # In float64 ATen is the judge too, and cancels in short rows.
            scale = (
                1024 * max(right.norm(), gradient.norm())
                if dtype == torch.float64
                else 2 * right.norm()
            )
            floor = torch.finfo(dtype).eps * max(scale, 2)
            assert error(own, right) <= 1.5 * error(theirs, right) + floor
        with support.threads(3):
            again = under_enable(with_gradients, function, given, gradient, batch_invariant=True)
        assert all(map(torch.equal, again, results))


ROWS = {
    "softmax": lambda x: x.softmax(1),
    "softmax of columns": lambda x: x.T.contiguous().softmax(0),
    "log_softmax": lambda x: x.log_softmax(1),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[1:]),
    "rms_norm": lambda x: F.rms_norm(x, x.shape[1:], eps=1e-6),
    "group_norm": lambda x: F.group_norm(x.unflatten(1, (4, -1)), 2),
    "sum": lambda x: x.sum(1),
    "mean of columns": lambda x: x.T.contiguous().mean(0),
    "var": lambda x: x.var(1),
    "gelu": F.gelu,
    "gelu tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
}


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_the_error_is_near_atens(name, dtype):
    for length, shift in itertools.product((12, 64, 1000), (0, 2)):
        x, gradient = (torch.randn(2, 300, length) + shift).to(dtype)
        gradient = ROWS[name](gradient)
        rights = with_gradients(ROWS[name], [x.double()], gradient)
        theirs = with_gradients(ROWS[name], [x], gradient)
        with myops.use(cuda=True):
            results = with_gradients(ROWS[name], [x], gradient)
        for own, other, right in zip(results, theirs, rights, strict=True):
            assert error(own, right) <= 1.5 * error(other, right)


@pytest.mark.parametrize("name", [name for name in ROWS if "elu" not in name and name != "silu"])
@pytest.mark.parametrize("length", [70_000, 33_004], ids=["in packs", "uneven"])
def test_few_long_rows(name, length):
    x = (torch.randn(2, length) * 3 + torch.linspace(0, 9, length)).half()
    gradient = torch.randn_like(ROWS[name](x))
    rights = with_gradients(ROWS[name], [x.double()], gradient)
    with myops.use(cuda=True, batch_invariant=not support.target.is_gpu):
        results = with_gradients(ROWS[name], [x.float()], gradient)
        assert_near(ROWS[name](x), rights[0], rights[0].abs().max(), 8)
    for own, right in zip(results, rights, strict=True):
        assert error(own, right) <= 16 * torch.finfo(own.dtype).eps * right.norm()


def test_a_16_bit_intermediate_is_not_rounded():
    zeros = torch.zeros(70_000, dtype=torch.float16)
    assert (under_enable(zeros.log_softmax, 0) == tensor(-math.log(70_000), torch.float16)).all()
    assert under_enable(tensor([40_000, 40_000, -40_000], torch.float16).sum) == 40_000
    assert under_enable(lambda: zeros.add(1).sum(dtype=torch.float32)) == 70_000


NORMS = {
    "layer_norm": lambda x, eps: F.layer_norm(x, x.shape[-1:], eps=eps),
    "rms_norm": lambda x, eps: F.rms_norm(x, x.shape[-1:], eps=eps),
    "group_norm": lambda x, eps: F.group_norm(x[:, None], 1, eps=eps)[:, 0],
    "channels last": lambda x, eps: F.group_norm(
        x.view(len(x), 2, -1, 2).permute(0, 3, 1, 2), 1, eps=eps
    ).permute(0, 2, 3, 1).flatten(1),
}  # fmt: skip


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("dtype", WIDE, ids=str)
def test_a_norm_holds_over_the_whole_range(name, dtype):
    limits, signs = torch.finfo(dtype), tensor([1, -1] * 20, dtype)
    sizes = tensor([1, limits.max, limits.max**0.52, limits.tiny, limits.tiny**0.52, 3], dtype)
    torch.testing.assert_close(
        under_enable(NORMS[name], sizes[:, None] * signs, 0), signs.expand(6, -1)
    )


@pytest.mark.parametrize("name", [name for name in NORMS if name != "rms_norm"])
def test_a_variance_does_not_cancel(name):
    signs = tensor([[1, -1] * 500])
    assert (under_enable(NORMS[name], 3000 + signs / 2, 0) == signs).all()
    for dtype in WIDE:
        constants = tensor([[777], [0.1], [torch.finfo(dtype).max], [0]], dtype).repeat(1, 1000)
        assert not under_enable(NORMS[name], constants, 1e-6).any()


def test_a_row_that_is_not_finite_spares_the_others():
    x = torch.randn(4, 40)
    for function in ROWS.values():
        clean = function(x.double()).float()
        for poison in (nan, inf):
            spoilt = x.index_put((tensor(1, torch.long), tensor(3, torch.long)), tensor(poison))
            with myops.use(cuda=True):
                result = function(spoilt)
            changed = ~torch.isclose(result, clean, atol=1e-5)
            assert changed.any() and changed.sum() <= clean.numel() / 4


@pytest.mark.parametrize("dtype", WIDE, ids=str)
@pytest.mark.parametrize("shape, dim", [((2, 6), 1), ((6, 9), 0), ((40, 9), 0), ((2, 40_000), 1)])
def test_a_reduction_overflows_only_with_its_result(dtype, shape, dim):
    large = 2.0 ** (math.frexp(torch.finfo(dtype).max)[1] - 1)
    x = torch.full(shape, large, dtype=dtype)
    x.select(1 - dim, 0).fill_(torch.finfo(dtype).tiny)
    assert torch.equal(under_enable(x.mean, dim), x.select(dim, 0))
    assert under_enable(x.sum, dim)[1] == inf
    variances, means = under_enable(torch.var_mean, x, dim)
    assert not variances.any() and torch.equal(means, x.select(dim, 0))
    x.narrow(dim, 0, shape[dim] // 2).neg_()
    assert not under_enable(x.sum, dim).any()
    root = 2.0 ** (math.frexp(large)[1] // 2 - 1)
    assert (under_enable(lambda: (x.sign() * root).var(dim, correction=0)) == root**2).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_long_sum_does_not_drift(dtype):
    tenth, count, eps = tensor(0.1, dtype), (1 << 22) // support.target.thin, torch.finfo(dtype).eps
    full = tenth.expand(count, 2).contiguous()
    for mean in (
        full.mean,
        lambda: full.mean(0),
        lambda: full[:, 0].mean(),
        tenth.expand(count).mean,
    ):
        assert ((under_enable(mean) / tenth - 1).abs() <= 2 * eps).all()
    logits = torch.log(full[:, 0].contiguous()).index_fill(0, tensor(0, torch.long), 0)
    right = 1 / (1 + (count - 1) * math.exp(logits[1].item()))
    assert abs(under_enable(logits.softmax, 0)[0] / right - 1) <= 4 * eps
    gradients = under_enable(
        with_gradients, lambda x, b: F.layer_norm(x, [2], None, b), [full, full[0]], full
    )
    assert (
        (gradients[2] / count / tenth - 1).abs() <= (4 if dtype == torch.float32 else 400) * eps
    ).all()


@pytest.mark.parametrize("function", [torch.softmax, torch.log_softmax])
@pytest.mark.parametrize("dim", [0, 1])
def test_the_special_values_of_softmax(function, dim):
    x = tensor([[0, -inf, -100], [-inf] * 3, [1, inf, 2], [nan, 1, 2], [3e38, -3e38, 3e38]])
    x = x if dim else x.T.contiguous()
    right = function(x.double(), dim).float()
    torch.testing.assert_close(
        under_enable(function, x, dim), right, equal_nan=True, atol=0, rtol=1e-6
    )


@pytest.mark.parametrize("width", [256, 3328, 4096])
def test_threads_do_not_change_strided_columns(width):
    x = torch.randn(16, 2 * width)[:, ::2]
    with support.threads(1):
        alone = ours.sum(x, [0])
    for count in (2, 3):
        with support.threads(count):
            assert torch.equal(ours.sum(x, [0]), alone)


def test_negative_views():
    x, weight = torch.randn(3, 4, 5), torch.randn(5)
    for call in (
        lambda x, _: ours._softmax(x, 1, False),
        lambda x, _: ours.sum(x, [0]),
        lambda x, weight: ours.native_layer_norm(x, [5], weight, weight, 1e-5),
    ):
        torch.testing.assert_close(
            call(torch._neg_view(x), torch._neg_view(weight)), call(-x, -weight)
        )


@pytest.mark.parametrize("function", [torch.softmax, torch.sum, torch.var])
def test_out_may_be_strided_empty_or_the_input(function):
    x = torch.randn(6, 6)
    right = function(x, 0)
    for out in (
        torch.empty(*right.shape, 2)[..., 0],
        torch.empty(0),
        x if right.dim() == 2 else x[3],
    ):
        assert under_enable(lambda out=out: function(x, 0, out=out)) is out
        torch.testing.assert_close(out, right)


@pytest.mark.huge
def test_more_than_2_to_the_31_terms():
    assert under_enable(torch.ones(1 << 16).expand(33_000, -1).sum) == 33_000 << 16


@every_dtype
@pytest.mark.parametrize("length", [33, 81, 277, 1001, 4099, 70_003])
def test_rows_that_start_anywhere_in_a_vector(dtype, length):
    x, gradient = (torch.randn(9 if length < 5000 else 3, length).to(dtype) for _ in range(2))
    weight = torch.randn(length).to(dtype)
    for function, given in (
        (lambda x: x.log_softmax(1), [x]),
        (lambda x, w, b: F.layer_norm(x, [length], w, b), [x, weight, weight.flip(0)]),
    ):
        results = under_enable(with_gradients, function, given, gradient, batch_invariant=True)
        for own, right in zip(
            results, with_gradients(function, widened(given), gradient), strict=True
        ):
            assert error(own, right) <= max(4 * torch.finfo(dtype).eps, 1e-13) * right.norm()
    for function, given in (
        (lambda x: x[:, 1:].sum(1), [x]),
        (lambda x: x.var(1), [x]),
        (lambda x, w: F.group_norm(x[None], 3, w, w), [x, weight[: len(x)]]),
        (lambda x, w: F.group_norm(x[None], 1, w, w), [x, weight[: len(x)]]),
    ):
        right = function(*widened(given))
        assert_near(under_enable(function, *given), right, right.abs().max() + length**0.5, 64)


@every_dtype
@pytest.mark.parametrize("shape", [(5, 4), (300, 12), (3, 700, 64), (20_000, 8)], ids=str)
def test_neighbouring_columns_keep_their_own_sums(dtype, shape):
    x = (torch.randn(shape) + torch.arange(shape[-1]) % 3).to(dtype)
    for function in (lambda x: x.mean(-2), lambda x: x.var(-2), lambda x: x[..., 2:].mean(-2)):
        assert_near(under_enable(function, x), function(x.double()), 4, 64)
