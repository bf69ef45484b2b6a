"""precision="int16" for plain products and convolutions."""

import copy
import itertools
import random

import pytest
import support
import torch
from int16 import (
    BOUND,
    USUAL_ERROR,
    assert_same_specials,
    error,
    gains,
    group_norms,
    in_int16,
    tf32,
)
from torch import nn

import myops
from myops import policy
from myops._library import control, ops
from myops.testing import compare

pytestmark = pytest.mark.cpu_kernels


def assert_rounded(got, exact, most=USUAL_ERROR):
    """In integers, where this processor can gain from them."""
    assert (3e-5 if gains() else 0) < error(got, exact) < (most if gains() else 1e-6)


def layouts(matrix):
    yield from (matrix, matrix.T.contiguous().T)
    yield matrix.repeat_interleave(2, 1)[:, ::2]


def test_the_bound_holds_in_the_harness():
    def product(a, b):
        with in_int16():
            return a @ b

    compare(
        product,
        torch.mm,
        "mk,kn",
        sizes={"m": [33, 70], "k": [64, 129, 700], "n": [32, 100]},
        dtypes=[torch.float32],
        ulps=BOUND * 2**24,
        sums=group_norms,
        meta=False,
        gradients=False,
        trials=10,
    )


def test_the_worst_case_stays_within_the_bound():
    """Every rounding goes the same way, and meets a term of the same sign."""
    a = torch.full((40, 256), 0.49 / 32767).index_fill(1, torch.tensor([0, 128]), 1)
    for other in (torch.ones(256, 40), a.T, -torch.ones(256, 40)):
        with in_int16():
            got = a @ other
        assert ((got - a.double() @ other.double()).abs() <= BOUND * group_norms(a, other)).all()


@pytest.mark.parametrize("k", [64, 127, 128, 20_001])
def test_no_sum_overflows(k):
    rows = torch.stack([torch.ones(k), (torch.arange(k) % 64 == 0).float(), torch.rand(k)] * 6)
    rows = torch.cat([rows, -rows])
    with in_int16():
        got = rows @ rows.T
    torch.testing.assert_close(got.double(), rows.double() @ rows.double().T, rtol=1e-3, atol=0)


def test_any_size_layout_and_thread_count():
    rng = random.Random(0)
    for _ in range(20 // support.target.thin):
        m, n, k = map(rng.choice, ((32, 45, 200, 700), (32, 50, 129, 400), (64, 65, 300, 2500)))
        a, b, bias = torch.randn(m, k), torch.randn(k, n), torch.randn(rng.choice([(n,), (m, n)]))
        alpha = rng.choice([1, -0.5])
        with in_int16():
            first = torch.addmm(bias, a, b, alpha=alpha)
            for left, right in itertools.product(layouts(a), layouts(b)):
                with support.threads(rng.randint(1, 5)):
                    assert torch.equal(torch.addmm(bias, left, right, alpha=alpha), first)
            assert torch.equal(
                torch.addmm(bias[..., :32, :] if bias.dim() > 1 else bias, a[:32], b, alpha=alpha),
                first[:32],
            )
        assert_rounded(first, bias + alpha * a.double() @ b.double())
        assert error(first, bias + alpha * a.double() @ b.double()) < error(
            tf32(a) @ tf32(b), a.double() @ b.double()
        )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_16_bit_floats(dtype):
    a, b = torch.randn(70, 333).to(dtype), torch.randn(333, 90).to(dtype)
    exact = a.double() @ b.double()
    with support.processor("amd"), myops.use(precision="int16"):
        results = [left @ right for left, right in itertools.product(layouts(a), layouts(b))]
    assert all(torch.equal(got, results[0]) for got in results)
    assert error(results[0], exact) < 1.2 * error(exact.to(dtype), exact)
    has_pairs = dtype == torch.bfloat16 and control.cpu_capability() == "avx512_bf16"
    changed = (results[0] != exact.to(dtype)).float().mean()
    assert (changed > 0.01) == (gains() and not has_pairs)


@pytest.mark.parametrize("ratio", [10, 30, 1000, 1e12, 1e-3])
def test_operands_of_unlike_scale(ratio):
    for count in (1, 7, 128):
        scales = torch.ones(256).index_fill(0, torch.randperm(256)[:count], ratio)
        a, b = torch.randn(50, 256) * scales, torch.randn(256, 80) / scales[:, None]
        for left, right in zip(layouts(a), layouts(b), strict=True):
            with in_int16():
                assert error(left @ right, a.double() @ b.double()) < 8e-4


@pytest.mark.parametrize("columns", [[21], range(16, 32), range(0, 128, 3)], ids=len)
@pytest.mark.parametrize("ratio", [1e3, 1e6])
def test_a_few_columns_of_unlike_scale(ratio, columns):
    a, b = torch.randn(50, 128), torch.randn(128, 128)
    a[:, :6] /= ratio
    b[:6, list(columns)] *= ratio
    with in_int16():
        assert error(a @ b, a.double() @ b.double()) < 8e-4


def test_a_convolution_whose_format_follows_the_threads():
    layer = nn.Conv3d(64, 65, 1, padding=(1, 1, 0)).requires_grad_(False)
    x, results = torch.randn(3, 64, 8, 8, 8).to(memory_format=torch.channels_last_3d), []
    for threads in (1, 2):
        with in_int16(), support.threads(threads):
            results.append(
                ops.convolution(x, layer.weight, layer.bias, [1], [1, 1, 0], [1], False, [0], 1)
            )
    assert torch.equal(*results)


def test_small_features_pass_a_selection():
    a = torch.randn(40, 128) * torch.ones(128).index_fill(0, torch.tensor([5]), 1e5)
    with in_int16():
        torch.testing.assert_close(a @ torch.eye(128), a, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("is_in_a", [True, False])
def test_values_that_are_not_finite(is_in_a):
    a, b = torch.randn(40, 300), torch.randn(70, 300)
    a[9], b[8], a[:, 200], b[:, 201] = 0, 0, 1e-30, 1e-30
    with in_int16():
        before = a @ b.T
    bad = a if is_in_a else b
    bad[1, 5], bad[2, 200:202], bad[3, 299] = torch.nan, torch.inf, -torch.inf
    bad[4, 7], bad[4, 9], bad[5] = torch.inf, -torch.inf, torch.inf
    with in_int16():
        got = a @ b.T
    expected = (a.double() @ b.double().T).float()
    assert_same_specials(got, expected)
    assert error(got.nan_to_num(0, 0, 0), expected.nan_to_num(0, 0, 0)) < USUAL_ERROR
    assert not is_in_a or torch.equal(got[6:], before[6:])


@pytest.mark.parametrize(
    "of_a, of_b", [(1e37, 1e-30), (1e-38, 1e36), (1e-18, 1e-18), (1e18, 1e18), (1e-43, 1e30)]
)
def test_the_range_of_float32(of_a, of_b):
    a, b = torch.randn(40, 200) * of_a, torch.randn(200, 40) * of_b
    for left, right in ((a, b), (b.T, a.T)):
        with in_int16():
            got = left @ right
        assert error(got, left.double() @ right.double()) < max(USUAL_ERROR, 1e-45 / of_a)


def test_zeros_stay_zeros():
    a, b = torch.randn(40, 300), torch.randn(300, 40)
    a[3], b[:, 4], a[5, :128] = 0, 0, 0
    with in_int16():
        got = a @ b
    assert not got[3].any() and not got[:, 4].any()
    assert_rounded(got[5:], a[5:].double() @ b.double())


def test_nothing_changes_unless_it_is_asked_for_and_pays():
    a, b = torch.randn(2, 300, 300)
    calls = [
        lambda: a[:8] @ b,
        lambda: a[:, :16] @ b[:16],
        lambda: a.double() @ b.double(),
        lambda: a.view(3, 100, 300) @ b[:, :192].reshape(3, 300, 64),  # as in attention
        lambda: ops.packed_linear(a, ops.pack_weight(b), None, 300),
    ]
    with support.processor("amd"):
        with myops.use():
            expected, plain = [call() for call in calls], a @ b
        with myops.use(precision="int16"):
            assert all(torch.equal(call(), own) for call, own in zip(calls, expected, strict=True))
            assert_rounded(
                torch.stack([a, b]) @ torch.stack([b, a]),
                torch.stack([a, b]).double() @ torch.stack([b, a]).double(),
            )
            with myops.use():
                assert torch.equal(ops.mm(a, b), plain) or not gains()
    assert error(ops.mm(a, b), a.double() @ b.double()) < 1e-6
    with pytest.raises(ValueError, match='precision must be None or "int16"'):
        myops.enable(precision="int8")
    assert not control.switches()[1]


@pytest.mark.parametrize(
    "features, options, reason",
    [(["intel"], {}, "gains nothing"), (["amd"], {"batch_invariant": True}, "batch_invariant")],
)
def test_explain_says_where_floats_are_used(features, options, reason):
    a = torch.randn(100, 100)
    myops.stats(reset=True)
    with support.processor(*features), myops.use("mm", precision="int16", **options):
        got = a @ a
    assert error(got, a.double() @ a.double()) < 1e-6
    ((name, dtype, why),) = myops.explain()
    assert (name, dtype) == ("mm", "float32") and "computed in floats" in why and reason in why
    assert myops.stats() == {"mm": (1, 0)}


def test_large_products_stay_with_us_on_intel():
    a = torch.empty(2048, 2048, device="meta")
    intel = ["intel", "mkl", "mkl_tuned", "myops:avx512"]
    for features, precision, falls_back in (
        ([*intel, "avx512_vnni"], None, True),
        ([*intel, "avx512_vnni"], "int16", False),
        (intel, "int16", True),
    ):
        reason = policy.reason_to_leave(
            ops.mm.default, (a, a), device="cpu", features=features, precision=precision
        )
        assert bool(reason) == falls_back


@pytest.mark.parametrize(
    "make, size",
    [
        (lambda: nn.Linear(200, 96), (3, 40, 200)),
        (lambda: nn.Conv2d(128, 128, (3, 2), padding=1), (2, 128, 9, 11)),
        (
            lambda: nn.Conv2d(128, 128, (2, 3), padding=1).to(memory_format=torch.channels_last),
            (2, 128, 20, 17),
        ),
        (lambda: nn.Conv1d(128, 160, 3, 2), (2, 128, 301)),
    ],
)
def test_forward_and_backward(make, size):
    layer, x = make(), torch.randn(size, requires_grad=True)
    precise, wide = copy.deepcopy(layer).double(), x.double()
    expected = precise(wide)
    incoming = torch.randn(expected.shape)
    exact = expected, *torch.autograd.grad(expected, (wide, precise.weight), incoming.double())
    with in_int16():
        y = layer(x)
        found = y, *torch.autograd.grad(y, (x, layer.weight), incoming)
    for got, wanted in zip(found, exact, strict=True):
        assert_rounded(got.detach(), wanted.detach())


@pytest.mark.parametrize("bits", [16, 8, 4])
def test_the_gradient_of_a_quantized_layers_input(bits):
    saved, incoming = ops.quantize_weight(torch.randn(300, 200), bits), torch.randn(50, 300)
    incoming[3, 4] = torch.inf
    exact = incoming.double() @ ops.unpack_weight(saved, 300, 200).double()
    with in_int16():
        got = control.packed_linear_backward(incoming, saved, 200)
        assert torch.equal(control.packed_linear_backward(incoming[-1:], saved, 200), got[-1:])
    assert_same_specials(got, exact)
    assert_rounded(got[4:], exact[4:])
