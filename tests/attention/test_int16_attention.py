"""Attention with both products in 16-bit integers."""

import pytest
import support
import torch
from int16 import assert_same_specials, error, gains, in_int16, tf32
from torch.nn.functional import scaled_dot_product_attention as attend

import myops

pytestmark = pytest.mark.cpu_kernels

USUAL_ERROR = 2e-4


def heads(queries=200, keys=300, size=64, dtype=torch.float32):
    return [
        torch.randn(2, length, 2, size).to(dtype).transpose(1, 2)
        for length in (queries, keys, keys)
    ]


def rounded(*inputs, **options):
    with in_int16():
        return attend(*inputs, **options)


def exact(*inputs, **options):
    return attend(*(x.double() if x.is_floating_point() else x for x in inputs), **options)


@pytest.mark.parametrize(
    "queries, keys, size", [(64, 128, 64), (200, 700, 33), (70, 1100, 8), (130, 256, 200)]
)
@pytest.mark.parametrize("is_causal", [False, True])
def test_it_is_nearer_than_tf32(queries, keys, size, is_causal):
    q, k, v = heads(keys + 80 if is_causal else queries, keys, size)
    got, expected = rounded(q, k, v, is_causal=is_causal), exact(q, k, v, is_causal=is_causal)
    assert error(got, expected) < min(
        USUAL_ERROR, error(attend(*map(tf32, (q, k, v)), is_causal=is_causal), expected)
    )
    assert (error(got, expected) > 1e-5) == gains()
    for threads in (1, 3, 7):
        with support.threads(threads):
            assert torch.equal(rounded(q, k, v, is_causal=is_causal), got)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_16_bit_floats_and_shared_heads(dtype):
    q, k, v = heads(dtype=dtype)
    inputs = q.repeat(1, 3, 1, 1), k, v
    expected = exact(*inputs, enable_gqa=True)
    with support.processor("amd"), myops.use(precision="int16"):  # where oneDNN would not take it
        got = attend(*inputs, enable_gqa=True)
    assert error(got, expected) < 1.3 * error(expected.to(dtype), expected)


PLACES = torch.arange(600)
MASKS = {
    "right": PLACES < 300,
    "left": PLACES >= 100,
    "holes": (PLACES % 7 != 3) | (PLACES < 256),
}


@pytest.mark.parametrize("hidden", [0, 1e4, 1e30, torch.inf, torch.nan])
@pytest.mark.parametrize("name", MASKS)
def test_a_hidden_key_reaches_no_result(name, hidden):
    q, k, v = heads(keys=600)
    shown = MASKS[name]
    before = rounded(q, k, v, shown[None])
    assert (1e-5 * gains()) < error(before, exact(q, k, v, shown[None])) < USUAL_ERROR
    k[:, :, ~shown], v[:, :, ~shown] = hidden, hidden
    assert torch.equal(rounded(q, k, v, shown[None]), before)


def test_nor_does_a_later_key_or_one_behind_a_finite_mask():
    q, k, v = heads(600, 600)
    causal, added = (PLACES[:, None] >= PLACES), -10_000.0 * ~MASKS["holes"][None]
    before = [rounded(q, k, v, is_causal=True), rounded(q, k, v, causal), rounded(q, k, v, added)]
    later = v.index_fill(2, PLACES[333:], 1e6)
    assert torch.equal(rounded(q, k, later, is_causal=True)[:, :, :333], before[0][:, :, :333])
    assert torch.equal(rounded(q, k, later, causal)[:, :, :333], before[1][:, :, :333])
    assert torch.equal(rounded(q, k, v.masked_fill(added.T < 0, 1e6), added), before[2])


def test_a_sequence_depends_on_neither_its_padding_nor_its_batch():
    q, k, v = heads(600, 600)
    q[1, :, 5], q[0, :, 299] = torch.nan, 1e9
    alone = rounded(*(x[:1, :, :300] for x in (q, k, v)))
    assert torch.equal(rounded(q, k, v, MASKS["right"][None])[:1, :, :300], alone)


def test_a_causal_mask_gives_the_bits_of_is_causal():
    q, k, v = heads(600, 600)
    assert torch.equal(
        rounded(q, k, v, PLACES[:, None] >= PLACES), rounded(q, k, v, is_causal=True)
    )


def test_an_offset_of_all_keys_and_a_sink_without_values():
    q, k, v = heads()
    k[..., 3] = 1000.3
    assert error(rounded(q, k, v), exact(q, k, v)) < USUAL_ERROR
    v[:, :, 5], bias = 0, 45.0 * (PLACES[None, :300] == 5)
    k[..., 3] = 0
    assert error(rounded(q, k, v, bias), exact(q, k, v, bias)) < USUAL_ERROR


def test_a_bias():
    q, k, v = heads(300, 300)
    for bias in (torch.randn(1, 2, 300, 300), -(PLACES[:300] - PLACES[:300, None]).abs() / 4):
        assert error(rounded(q, k, v, bias), exact(q, k, v, bias)) < USUAL_ERROR


@pytest.mark.parametrize("ratio", [10, 1000, 1e12, 1e30])
def test_operands_of_unlike_scale(ratio):
    q, k, v = heads()
    scales = torch.ones(64).index_fill(0, torch.tensor([3, 40]), ratio)
    assert error(rounded(q * scales, k / scales, v), exact(q, k, v)) < 7e-4
    assert error(rounded(q, k, v * scales) / scales, exact(q, k, v)) < 2 * USUAL_ERROR
    assert (
        error(rounded(q * scales, k / scales, v, torch.full((1, 300), 1e3)), exact(q, k, v)) < 7e-4
    )
    spiked = v.clone()
    spiked[:, :, 9, 0] = ratio
    assert error(rounded(q, k, spiked)[..., 1:], exact(q, k, v)[..., 1:]) < 2 * USUAL_ERROR
    # One key has nearly all of the weight and tiny values, or the opposite.
    for size in (1 / ratio, ratio):
        bias, sizes = torch.zeros(1, 300), torch.ones(300, 1)
        bias[0, 5], sizes[5] = -torch.tensor(size).log(), size
        inputs = q, k, v * sizes, bias
        assert error(rounded(*inputs), exact(*inputs)) < 2 * USUAL_ERROR


@pytest.mark.parametrize(
    "of_scores, of_values", [(1e18, 1), (30, 1e37), (1e-20, 1e-37), (0, 1), (1, 0)]
)
def test_the_range_of_float32(of_scores, of_values):
    q, k, v = heads()
    inputs = q * of_scores, k * min(of_scores, 1), v * of_values
    expected = exact(*inputs)
    assert (rounded(*inputs) - expected).norm() <= 1e-3 * expected.norm()


def test_values_that_are_not_finite():
    q, k, v = heads()
    q[0, 0, 3, 4], k[0, 1, 200, 1], v[1, 0, 9, 2], v[1, 0, 10, 3] = (
        torch.nan,
        torch.nan,
        torch.inf,
        torch.nan,
    )
    bias = torch.zeros(200, 300)
    bias.view(torch.int32)[7, 8] = 0x7FFFFFFF
    with myops.use():
        expected = attend(q, k, v, bias)
    got = rounded(q, k, v, bias)
    assert_same_specials(got, expected)
    assert error(got.nan_to_num(0, 0, 0), expected.nan_to_num(0, 0, 0)) < USUAL_ERROR


def test_gradients():
    inputs = [x.requires_grad_() for x in heads(300, 300)]
    incoming = torch.randn(2, 2, 300, 64)
    with in_int16():
        found = torch.autograd.grad(attend(*inputs), inputs, incoming)
    for got, expected in zip(
        found, torch.autograd.grad(exact(*inputs), inputs, incoming.double()), strict=True
    ):
        assert error(got, expected) < USUAL_ERROR
