"""Attention against its definition in float64."""

import contextlib
import itertools
import random

import pytest
import support
import torch
import torch.nn.functional as F
from torch import inf, nan, nn

import myops
from myops.testing.inputs import FLOATS

pytestmark = pytest.mark.cpu_kernels

flash = torch.ops.myops._scaled_dot_product_flash_attention_for_cpu.default
flash_backward = torch.ops.myops._scaled_dot_product_flash_attention_for_cpu_backward.default
atens = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default


def defined(q, k, v, attn_mask=None, is_causal=False, scale=None):
    q, k, v = (own.double().repeat_interleave(q.size(1) // own.size(1), 1) for own in (q, k, v))
    scores = q @ k.mT * (q.size(-1) ** -0.5 if scale is None else scale)
    if attn_mask is not None:
        is_bool = attn_mask.dtype == torch.bool
        scores = scores.masked_fill(~attn_mask, -inf) if is_bool else scores + attn_mask
    if is_causal:
        scores = scores.masked_fill(torch.ones(scores.shape[-2:]).triu(1).bool(), -inf)
    return torch._safe_softmax(scores, -1) @ v


def attend(*inputs, **options):
    """Through torch's composite, and checked to have been ours."""
    myops.stats(reset=True)
    with myops.use(include="attention", batch_invariant=options.pop("invariant", False)):
        out = F.scaled_dot_product_attention(*inputs, **options, enable_gqa=True)
    assert myops.stats() == {"attention": (1, 0)}
    return out


def taking_all():
    """Also what this processor's policy leaves."""
    return myops.use(batch_invariant=True)


def error(result, right):
    return (result.double() - right).square().mean().sqrt().item()


def a_mask(rng, batches, heads, queries, keys, dtype):
    shape = [rng.choice([1, size]) for size in (batches, heads, queries)]
    places = torch.arange(keys)
    begin, end = torch.randint(keys + 1, (2, *shape, 1)).sort(0).values
    shown = rng.choice(
        [
            places < end,
            (places >= begin) & (places < end),
            torch.rand(*shape, keys) < 0.7,
            (places // 128 % 2 == 0).expand(*shape, -1),
        ]
    )
    added = torch.randn(shown.shape) * rng.choice([0, 1])
    mask = added.masked_fill(~shown, -inf).to(rng.choice([dtype, torch.float32]))
    if dtype == torch.float64:
        mask = mask.double()
    return rng.choice([mask, mask.mT.contiguous().mT, mask[0, 0], mask[..., :1]])


def a_call(rng, dtype):
    batches, key_heads, group = rng.choice([1, 2]), rng.choice([1, 3]), rng.choice([1, 1, 2, 5])
    queries = rng.choice([1, 1, 2, 7, 17, 65, 150, 300])
    keys = rng.choice([1, 3, 16, 127, 129, 260, 513, 1100])
    size = rng.choice([1, 7, 16, 24, 64, 130])

    def heads(count, length):
        layouts = [
            lambda: torch.randn(batches, count, length, size),
            lambda: torch.randn(batches, length, count, size).transpose(1, 2),
            lambda: torch.randn(batches, count, size, length).mT,
        ]
        return rng.choice(layouts)().to(dtype)

    inputs = [heads(key_heads * group, queries), heads(key_heads, keys), heads(key_heads, keys)]
    options = {"is_causal": rng.random() < 0.3, "scale": rng.choice([None, None, 0.3, -0.1])}
    if rng.random() < 0.6:
        options["attn_mask"] = a_mask(rng, batches, key_heads * group, queries, keys, dtype)
    return inputs, options


def assert_near(result, right, dtype, roundings):
    """Within some roundings of the computed dtype, and one of the result's."""
    wide = torch.finfo(torch.promote_types(dtype, torch.float32)).eps
    scale = right.abs().max().clamp(min=1)
    slack = roundings * wide * scale + torch.finfo(dtype).eps / 2 * right.abs()
    assert result.dtype == dtype and ((result.double() - right).abs() <= slack).all()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_generated_calls(dtype):
    rng = random.Random(str(dtype))
    for _ in range(60 // support.target.thin):
        inputs, options = a_call(rng, dtype)
        leaves = [own.double().detach().requires_grad_() for own in inputs]
        right = defined(*leaves, **options)
        out, logsumexp = flash(*inputs, **options)
        assert_near(out, right.detach(), dtype, 32)

        gradient = torch.randn_like(out)
        gradients = flash_backward(gradient, *inputs, out, logsumexp, 0.0, **options)
        wanted = torch.autograd.grad(right, leaves, gradient.double())
        # Backward reads the rounded result.
        roundings = 128 + 4 * torch.finfo(dtype).eps / torch.finfo(torch.float32).eps
        for own, other in zip(gradients, wanted, strict=True):
            assert_near(own, other, dtype, roundings)

        with support.threads(3):
            assert torch.equal(flash(*inputs, **options)[0], out)
            again = flash_backward(gradient, *inputs, out, logsumexp, 0.0, **options)
        assert all(map(torch.equal, again, gradients))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("queries, keys", [(1, 70), (1, 2000), (40, 40), (200, 700)])
def test_the_error_is_near_atens(dtype, queries, keys):
    inputs = [torch.randn(2, 6, length, 64).to(dtype) for length in (queries, keys, keys)]
    gradient, results = torch.randn_like(inputs[0]), []
    for cast, context in (
        (torch.float64, contextlib.nullcontext),
        (dtype, contextlib.nullcontext),
        (dtype, myops.use),
    ):
        leaves = [own.to(cast).detach().requires_grad_() for own in inputs]
        with context():
            out = F.scaled_dot_product_attention(*leaves)
            results.append([out, *torch.autograd.grad(out, leaves, gradient.to(cast))])
    for right, theirs, ours in zip(*results, strict=True):
        assert error(ours, right) <= 1.5 * error(theirs, right)


@pytest.mark.parametrize("queries, group", [(1, 1), (3, 2), (3, 3), (70, 1)])
@pytest.mark.parametrize("invariant", [False, True])
def test_backward_has_the_forwards_weights_however_large_the_scores(queries, group, invariant):
    q, (k, v) = torch.randn(1, group, queries, 72) * 1e4, torch.randn(2, 1, 1, 50, 72)
    with myops.use(batch_invariant=invariant):
        results = flash(q, k, v)
        of_values = flash_backward(torch.ones_like(q), q, k, v, *results, 0.0, False)[2]
    assert (of_values.sum(2) == group * queries).all()


def test_the_results_are_laid_out_as_atens():
    q, k = torch.randn(2, 5, 4, 8).transpose(1, 2), torch.randn(2, 2, 7, 8)
    for query in (q, q.contiguous(), q[:1].expand_as(q)):
        results = atens(query, k, k)
        torch.testing.assert_close(flash(query, k, k), results, check_stride=True)
        given = (query, query, k, k, *results, 0.0, False)
        torch.testing.assert_close(
            flash_backward(*given),
            torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward(*given),
            check_stride=True,
        )
    torch.library.opcheck(flash, (q, k, k))
    torch.library.opcheck(flash_backward, given)


@pytest.mark.parametrize("queries", [1, 20])
def test_a_nan_query_gives_nan(queries):
    q, k, v = torch.randn(1, 1, queries, 8), *torch.randn(2, 1, 1, 3, 8)
    q[0, 0, 0, 5] = nan
    assert flash(q, k, v)[0][0, 0].isnan().tolist() == [[i == 0] * 8 for i in range(queries)]


@pytest.mark.parametrize("poison", [nan, inf])
@pytest.mark.parametrize("queries", [1, 20])
@pytest.mark.parametrize("hidden", [slice(5, 6), slice(0, 9), slice(130, None)], ids=str)
def test_a_hidden_key_does_not_matter(poison, queries, hidden):
    inputs = [torch.randn(1, 2, length, 8) for length in (queries, 140, 140)]
    shown = torch.ones(queries, 140, dtype=torch.bool)
    shown[:, hidden] = False
    results = []
    for _ in range(2):
        leaves = [own.clone().requires_grad_() for own in inputs]
        with taking_all():
            out = F.scaled_dot_product_attention(*leaves, shown)
            results.append([out, *torch.autograd.grad(out.sum(), leaves)])
        inputs[1][:, :, hidden] = inputs[2][:, :, hidden] = poison
    assert all(map(torch.equal, *results))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64], ids=str)
def test_inputs_that_are_not_finite_reach_what_sees_them(dtype):
    rng, top = random.Random(str(dtype)), torch.finfo(dtype).max
    for _ in range(60 // support.target.thin):
        queries, keys, size = rng.choice([1, 5, 70]), rng.choice([3, 40, 600]), rng.choice([3, 40])
        q, (k, v) = torch.randn(2, 4, queries, size), torch.randn(2, 2, 2, keys, size)
        scale = top / 8 if rng.random() < 0.2 else 1  # then the sums overflow too
        q, k, v = q.to(dtype), k.to(dtype), v.to(dtype).clamp(-4, 4)
        for own in rng.sample([q, k, v, v], 2):
            place = [rng.choice([rng.randrange(count)] * 2 + [slice(None)]) for count in own.shape]
            own[tuple(place)] = rng.choice([nan, inf, -inf])
        is_causal, shown = rng.random() < 0.3, torch.rand(rng.choice([1, queries]), keys) < 0.6
        shown = shown if rng.random() < 0.5 else torch.ones_like(shown)
        mask = torch.zeros(shown.shape, dtype=dtype).masked_fill(~shown, -inf)
        with myops.use(include=(), batch_invariant=rng.random() < 0.5):
            out = flash(q, k, v * scale, is_causal=is_causal, attn_mask=mask)[0].double() / scale

        shown = shown.expand(queries, keys).tril(0 if is_causal else keys)
        k, v = (own.double().repeat_interleave(2, 1) for own in (k, v))
        scores = (q.double()[..., None, :] * k[:, :, None]).sum(-1) / size**0.5
        expected = torch._safe_softmax(scores.masked_fill(~shown, -inf), -1) @ v.nan_to_num(0, 0, 0)
        for value, is_there in [(inf, ~(v < inf)), (-inf, ~(v > -inf))]:
            expected += torch.where(shown.double() @ is_there.double() > 0, value, 0)
        tolerance = 16 * torch.finfo(dtype).eps
        torch.testing.assert_close(out, expected, rtol=0, atol=tolerance, equal_nan=True)


def test_a_later_key_does_not_reach_back():
    q, k, v = torch.randn(3, 1, 1, 30, 8)
    clean = attend(q, k, v, is_causal=True, invariant=True)
    v[0, 0, 20, 3] = nan
    clean[0, 0, 20:, 3] = nan
    torch.testing.assert_close(attend(q, k, v, is_causal=True), clean, equal_nan=True)
    assert torch.equal(attend(q, k, v, is_causal=True, invariant=True)[0, 0, :20], clean[0, 0, :20])


@pytest.mark.parametrize("queries", [2, 20])
def test_a_row_without_keys_gives_zeros_and_the_lowest_number_their_mean(queries):
    q, k, v = torch.randn(1, 1, queries, 8), *torch.randn(2, 1, 1, 600, 8)
    mask = torch.zeros(queries, 600)
    mask[0], mask[1] = -inf, torch.finfo().min
    mask[2:, 100:] = torch.finfo().min
    out, logsumexp = flash(q, k, v, attn_mask=mask)
    assert not out[0, 0, 0].any() and logsumexp[0, 0, 0] == 0
    torch.testing.assert_close(out[0, 0, 1], v[0, 0].mean(0))
    torch.testing.assert_close((out, logsumexp), atens(q, k, v, attn_mask=mask))


def test_lowest_numbers_count_if_causality_hides_the_rest():
    q, k, v = torch.randn(3, 1, 1, 9, 8)
    mask = torch.zeros(1, 9).index_fill(1, torch.arange(4), torch.finfo().min)
    out = flash(q, k, v, is_causal=True, attn_mask=mask)[0]
    torch.testing.assert_close(out, defined(q, k, v, mask, True).float())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize("queries", [1, 20])
def test_nothing_overflows_before_the_result(dtype, queries):
    top = torch.finfo(dtype).max
    q, v = torch.ones(1, 1, queries, 4, dtype=dtype), torch.randn(1, 1, 3, 4).to(dtype)
    assert (flash(q, v * 0, torch.full_like(v, top))[0] / top == 1).all()
    k = torch.tensor([0.25, 1, 0.5], dtype=dtype).view(3, 1).expand_as(v) * top
    assert (flash(q * 4, k, v)[0] == v[0, 0, 1]).all()
    assert (flash(q * -16, k, v)[0] == v[0, 0, 0]).all()


@pytest.mark.parametrize("queries", [1, 20])
@pytest.mark.parametrize("value", [1e-30, 1e30, 1e38])
def test_a_faint_key_counts(queries, value):
    q, k = torch.ones(1, 1, queries, 1), torch.tensor([0, -86.0]).view(1, 1, 2, 1)
    for v in torch.tensor([[1e-37, value], [value, 1]]).view(2, 1, 1, 2, 1):
        out, logsumexp = flash(q, k, v)
        torch.testing.assert_close(out, defined(q, k, v).float(), atol=0, rtol=1e-6)
        assert (logsumexp == 0).all()


@pytest.mark.parametrize("spread", [10, 30, 100])
def test_peaked_scores_are_as_accurate_as_atens(spread):
    q, k, v, gradient = torch.randn(4, 1, 2, 200, 32)

    def results(function, dtype):
        leaves = [own.to(dtype).requires_grad_() for own in (q * spread, k.clone(), v.clone())]
        out = function(*leaves)
        return out, *torch.autograd.grad(out, leaves, gradient.to(dtype))

    with taking_all():
        ours = results(F.scaled_dot_product_attention, torch.float32)
    theirs = results(F.scaled_dot_product_attention, torch.float32)
    for own, other, right in zip(ours, theirs, results(defined, torch.float64), strict=True):
        assert error(own, right) <= 1.5 * error(other, right)


@pytest.mark.parametrize("queries", [1, 8])
def test_a_long_sum_does_not_drift(queries):
    keys = 1 << 20
    q, v = torch.zeros(1, 1, queries, 2), torch.full((1, 1, 1, 2), 0.1).expand(1, 1, keys, 2)
    assert (flash(q, v, v)[0] - 0.1).abs().max() < 2e-7
    # The same many queries, whose gradients meet in one key.
    gradients = flash_backward(
        v, v, v[:, :, :1], v[:, :, :1], *flash(v, *[v[:, :, :1]] * 2), 0, False
    )
    assert (gradients[2] / keys - 0.1).abs().max() < 2e-7


@pytest.mark.parametrize("shape", [(0, 2, 3, 4), (1, 0, 3, 4), (1, 2, 0, 4), (1, 2, 3, 0)])
def test_empty_tensors(shape):
    q = torch.ones(shape)
    assert flash(q, q, q)[0].shape == shape
    full = torch.ones(*shape[:2], 5, shape[3])
    out, logsumexp = flash(full, q, q)
    assert out.shape == full.shape and not out.any()
    assert not flash_backward(full, full, q, q, out, logsumexp, 0.0, False)[0].any()


_Q = torch.ones(2, 4, 3, 8)


@pytest.mark.parametrize(
    "inputs, options, cause",
    [
        ((_Q[0], _Q[0], _Q[0]), {}, "4 dims"),
        ((_Q.int(), _Q.int(), _Q.int()), {}, "data type"),
        ((_Q, _Q.double(), _Q.double()), {}, "dtype"),
        ((_Q, _Q, _Q[..., :4]), {}, "value to have size"),
        ((_Q, _Q[:, :3], _Q[:, :3]), {}, "must divide"),
        ((_Q, _Q[:, :0], _Q[:, :0]), {}, "must divide"),
        ((_Q, _Q[:1], _Q[:1]), {}, "batches"),
        ((_Q, _Q, _Q, 0.5), {}, "dropout"),
        ((_Q, _Q, _Q), {"attn_mask": torch.ones(3, 3).bool()}, "data type"),
        ((_Q, _Q, _Q), {"attn_mask": torch.ones(3)}, "mask dim"),
        ((_Q, _Q, _Q), {"attn_mask": torch.ones(3, 2)}, "expanded"),
        ((_Q, _Q.to("meta"), _Q), {}, "same device"),
    ],
)
def test_bad_arguments(inputs, options, cause):
    with pytest.raises(RuntimeError, match=f"myops.attention.*{cause}"):
        flash(*inputs, **options)


def test_backward_checks_what_it_is_handed():
    out, logsumexp = flash(_Q, _Q, _Q)
    for given in ((_Q[:1], out, logsumexp), (_Q, out[..., :4], logsumexp), (_Q, out, logsumexp[0])):
        with pytest.raises(RuntimeError, match=r"myops.attention.*size"):
            flash_backward(given[0], _Q, _Q, _Q, *given[1:], 0.0, False)


@pytest.mark.slow
@pytest.mark.memory
def test_there_is_no_matrix_of_scores():
    support.python("""
        import resource, torch, myops
        q = torch.randn(1, 1, 12_000, 8, requires_grad=True)
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        before = peak()
        myops.enable()
        torch.nn.functional.scaled_dot_product_attention(q, q, q, is_causal=True).sum().backward()
        assert myops.stats()["attention"] == (2, 0) and peak() - before < 50_000
    """)


PADDING = torch.arange(9) >= torch.tensor([[9], [4], [1]])
MASKS = {
    "none": None,
    "causal": torch.ones(9, 9).triu(1).bool(),
    "heads": torch.eye(9).bool().repeat(12, 1, 1),
}


def in_inference(function):
    """ATen's result, ours, and the counts."""
    with torch.no_grad():
        theirs = function()
        myops.stats(reset=True)
        with taking_all():
            return theirs, function(), myops.stats()


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("needs_weights", [False, True])
def test_multihead_attention_on_its_fast_path(mask, needs_weights):
    module, x = nn.MultiheadAttention(24, 4, batch_first=True).eval(), torch.randn(3, 9, 24)
    nn.init.normal_(module.in_proj_bias)
    for padding in (None, PADDING.index_fill(1, torch.arange(2), False)):
        theirs, ours, counts = in_inference(
            lambda padding=padding: module(x, x, x, padding, needs_weights, MASKS[mask])
        )
        torch.testing.assert_close(ours, theirs, check_stride=True)
        assert counts["softmax" if needs_weights else "attention"] == (1, 0)


def test_multihead_attention_with_other_keys():
    module = nn.MultiheadAttention(8, 2).double()
    given = (*torch.randn(3, 2, 5, 8).double(), 8, 2, *(own.data for own in module.parameters()))
    ours, theirs = (
        space._native_multi_head_attention(*given, None, False)
        for space in (torch.ops.myops, torch.ops.aten)
    )
    torch.testing.assert_close(ours, theirs)
    with torch.profiler.profile() as profile:
        torch.ops.myops._native_multi_head_attention(*given, None, False)
    assert not {event.name for event in profile.events()} & {"aten::addmm", "aten::mm", "aten::bmm"}


@pytest.mark.filterwarnings("ignore:.*nested")
@pytest.mark.parametrize("activation", ["relu", "gelu"])
def test_the_encoder_on_its_fast_path(activation):
    x = torch.randn(3, 9, 24)
    for norm_first, padding in itertools.product((False, True), (None, PADDING)):
        layer = nn.TransformerEncoderLayer(
            24, 4, 40, 0, activation, batch_first=True, norm_first=norm_first
        )
        encoder = nn.TransformerEncoder(layer, 2).eval()
        theirs, ours, counts = in_inference(lambda e=encoder, p=padding: e(x, None, p))
        torch.testing.assert_close(ours, theirs)
        assert counts["attention"] == counts["addmm_activation"] == (2, 0)
        assert counts["layer_norm"][0] >= 4
