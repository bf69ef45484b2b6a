"""The order of summation: rows that do not depend on their batch, and sums that do not drift."""

import random

import pytest
import support
import torch

import myops
from myops import policy
from myops.testing import inputs

ops = torch.ops.myops
ROWS = (1, 2, 3, 4, 5, 7, 12, 13, 17, 37, 49, 100)


def random_shape(rng):
    k = rng.choice((1, 5, 31, 48, 127, 129, 200, 257, 1100, 4096, 4097, 8500))
    return k, rng.choice((1, 3, 8, 16, 33, 48, 70, 200))


def in_some_layout(rng, matrix):
    return rng.choice([matrix, matrix.T.contiguous().T, matrix.repeat_interleave(2, 1)[:, ::2]])


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", [*inputs.FLOATS, *inputs.COMPLEX], ids=str)
def test_no_row_of_a_plain_product_depends_on_its_batch(dtype):
    rng = random.Random(str(dtype))
    # A 16-bit result would hide most differences.
    wide = [torch.float32] * (dtype.itemsize == 2)
    with myops.use(batch_invariant=True):
        for _ in range(0, 30, support.target.thin):
            k, n = random_shape(rng)
            x, bias = torch.randn(130, k, dtype=dtype), torch.randn(n, dtype=dtype)
            weight = torch.randn(k, n, dtype=dtype)
            whole = myops.addmm(bias, x, weight, *wide)
            for rows in ROWS:
                first = rng.randrange(130 - rows)
                a, b = in_some_layout(rng, x[first : first + rows]), in_some_layout(rng, weight)
                with support.threads(rng.choice((1, 3))):
                    assert torch.equal(myops.addmm(bias, a, b, *wide), whole[first : first + rows])
            stacked = myops.baddbmm(bias, x.view(10, 13, k), weight.repeat(10, 1, 1), *wide)
            assert torch.equal(stacked.flatten(0, 1), whole)
            column = (x @ weight)[:, 0]
            assert torch.equal(x @ weight[:, 0], column) and x[3] @ weight[:, 0] == column[3]
            terms = torch.randn(3, 40, k, dtype=dtype), torch.randn(3, k, n, dtype=dtype)
            alone = torch.addbmm(bias, terms[0][:, :1].contiguous(), terms[1])
            assert torch.equal(alone, torch.addbmm(bias, *terms)[:1])


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", inputs.FLOATS, ids=str)
def test_a_packed_weight_gives_the_same_bits_for_any_rows(dtype):
    rng = random.Random(str(dtype))
    for _ in range(0, 30, support.target.thin):
        k, n = random_shape(rng)
        x, weight, bias = (torch.randn(shape, dtype=dtype) for shape in ((450, k), (n, k), (n,)))
        with myops.use(batch_invariant=True):
            whole = torch.addmm(bias, x, weight.T)
        packed = ops.pack_weight(weight)
        for rows in (*ROWS, 450):
            with support.threads(rng.choice((1, 3))):
                result = ops.packed_linear(in_some_layout(rng, x[-rows:]), packed, bias, n)
            assert torch.equal(result, whole[-rows:])


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", inputs.FLOATS, ids=str)
@pytest.mark.parametrize("k", [1, 128, 300, 8300])  # within a run, then over runs and segments
def test_panels_read_side_by_side_give_the_bits_of_a_large_batch(dtype, k):
    n = 150  # whole slices, then a whole panel and a narrow one
    shapes = ((20, k), (n, k), (n,))
    x, weight, bias = (torch.randn(shape, dtype=dtype) for shape in shapes)
    packed = ops.pack_weight(weight)
    whole = ops.packed_linear(x, packed, bias, n)
    for rows in (1, 2, 3):
        for threads in (1, 2):
            with support.threads(threads):
                assert torch.equal(ops.packed_linear(x[:rows], packed, bias, n), whole[:rows])


def test_batch_invariance_leaves_no_product_to_aten_and_ends_with_its_block():
    square = torch.ones(4, 4, dtype=torch.bfloat16)

    def reason():
        amx = ["myops:avx512", "amx_bf16"]
        return policy.reason_to_leave(ops.mm.default, (square, square), features=amx)

    with myops.use(batch_invariant=True):
        assert reason() is None
        with myops.use():
            assert reason()
        assert reason() is None
    assert reason()


def assert_no_drift(result, term, k):
    epsilon = torch.finfo(result.dtype).eps
    exact = term.to(torch.complex128) * k  # of powers of two, or nearly so in float32
    assert ((result.cpu().to(exact.dtype) - exact).abs() <= 100 * epsilon * exact.abs()).all()


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64], ids=str)
@pytest.mark.parametrize("invariant", [False, True])
@pytest.mark.parametrize("m, n", [(1, 1), (1, 9), (4, 16), (9, 1), (18, 17)])
def test_long_sums_do_not_drift(device, m, n, invariant, dtype):
    k = 2**13 if support.target.emulation else 2**20 if m * n < 100 else 2**18
    term = torch.tensor(0.1, dtype=dtype)
    a, b = torch.ones(m, k, dtype=dtype, device=device), term.to(device).expand(k, n)
    with myops.use(include=(), batch_invariant=invariant):
        for second in (b, b.contiguous(), b.T.contiguous().T):
            assert_no_drift(myops.mm(a, second), term, k)
            assert_no_drift(myops.mm(a.T.contiguous().T, second), term, k)
        if not dtype.is_complex:  # on CUDA, the one way to the tiles that cuBLAS does not take
            assert_no_drift(myops.match(a * 0, b.T), term * term, k)


@pytest.mark.slow
@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("m, depth, n", [(2, 1, 2), (4, 4, 4), (1, 64, 40), (20, 2, 60)])
def test_the_sums_of_the_other_products_do_not_drift(m, depth, n, dtype):
    k, term = 2**18, torch.tensor(0.1, dtype=dtype)
    a, b = torch.ones(k // depth, m, depth, dtype=dtype), term.expand(k // depth, depth, n)
    assert_no_drift(myops.addbmm(term, a, b.contiguous(), beta=0), term, k)
    a, b = torch.ones(m, k, dtype=dtype), term.expand(n, k)
    assert_no_drift(ops.packed_linear(a, ops.pack_weight(b), None, n), term, k)
    added = torch.zeros(m, n, dtype=dtype).to_sparse()
    assert_no_drift(myops.sspaddmm(added, a.to_sparse(), b.T.contiguous()).to_dense(), term, k)


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("m", [1, 4, 30])
def test_terms_too_small_for_the_total_still_count(m):
    k = 2**16
    b = torch.full((k, 20), 2.0**-24)
    b[0] = 1
    for second in (b, b.T.contiguous().T):
        assert_no_drift(myops.mm(torch.ones(m, k), second), b[:, 0].double().sum(), 1)


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("m", [1, 30])
@pytest.mark.parametrize("value", [torch.inf, -torch.inf, torch.nan, 3e38])
def test_a_long_sum_keeps_infinities(m, value):
    b = torch.ones(9000, 20)
    b[[5, 5000]] = value
    support.assert_same(myops.mm(torch.ones(m, 9000), b), torch.full((m, 20), value) * 2)


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", inputs.COMPLEX, ids=str)
def test_the_layout_of_a_complex_bias_changes_no_bit(dtype):
    added, a, b = (torch.randn(shape, dtype=dtype) for shape in ((20, 30), (20, 9), (9, 30)))
    with myops.use(batch_invariant=True):
        results = [torch.addmm(own, a, b, beta=0.3) for own in (added, added.T.contiguous().T)]
    assert torch.equal(*results)


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("k", [64, 65])
def test_a_sum_that_underflows_has_one_sign_in_any_batch(dtype, k):
    a, b = torch.full((70, k), 1e-30, dtype=dtype), torch.full((k, 70), -1e-30, dtype=dtype)
    with myops.use(batch_invariant=True):
        signs = torch.cat([(a[:rows] @ b).signbit() for rows in (1, 5, 70)])
    assert len(signs.unique()) == 1  # which is minus only with fused multiply-adds


def rich_in_subnormals(rows, cols, dtype):
    """As gelu leaves them. Each eighth row has nothing else."""
    x, small = torch.randn(2, rows, cols, dtype=dtype)
    x = torch.where(torch.rand(rows, cols) < 0.1, small * torch.finfo(dtype).tiny / 8, x)
    x[::8] = small[::8] * torch.finfo(dtype).tiny / 8
    return x


def row_by_row(a, b):
    """One row is too little work for its subnormals to be sought."""
    return torch.cat([myops.mm(row, b) for row in a.split(1)])


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize("hindrance", [None, "large", "small", "inf", "nan"])
def test_sparing_the_processor_subnormal_factors_changes_no_bit(dtype, hindrance, on_intel):
    a, b = rich_in_subnormals(100, 1100, dtype), torch.randn(1100, 150, dtype=dtype)
    limits = torch.finfo(dtype)
    if hindrance == "large":
        a[71, 900] = limits.max / 2**22
    elif hindrance == "small":
        a[71], a[71, 900], b[900, 140] = 0, 2**20, limits.tiny * 1.5
    elif hindrance:
        a[71, 900] = b[3, 70] = float(hindrance)
    with myops.use(batch_invariant=True):
        expected = row_by_row(a, b)
        assert expected[8].count_nonzero() > 140
        for threads in (1, 3):
            with support.threads(threads):
                for result in (
                    myops.mm(a, b),
                    myops.mm(a.T.contiguous().T, b.T.contiguous().T),
                    myops.mm(b.T, a.T).T,
                    myops.bmm(a.view(2, 50, -1), b.repeat(2, 1, 1)).flatten(0, 1),
                    ops.packed_linear(a, ops.pack_weight(b.T), None, 150),
                ):
                    support.assert_same(result.contiguous(), expected)


@pytest.mark.cpu_kernels
def test_subnormal_factors_in_further_products(on_intel):
    a, b = rich_in_subnormals(120, 1100, torch.float32), torch.randn(1100, 150)
    with myops.use(batch_invariant=True):
        with support.flushing_to_zero():
            assert torch.equal(myops.mm(a, b), row_by_row(a, b))
        terms = a.view(120, 4, 275).transpose(0, 1), b.view(4, 275, 150)
        assert torch.equal(myops.addbmm(b[0], *terms, beta=0), row_by_row(a, b))
    wide = torch.randn(1100, 3000)
    torch.testing.assert_close(
        myops.mm(a[1:4], wide), (a[1:4].double() @ wide.double()).float(), atol=1e-3, rtol=0
    )
