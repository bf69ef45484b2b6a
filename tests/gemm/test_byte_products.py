"""_int_mm and _weight_int8pack_mm."""

import itertools

import pytest
import support
import torch

import myops
from myops import policy

ops = torch.ops.myops
pytestmark = pytest.mark.cpu_kernels

SIZES = [
    (1, 20, 7),
    (3, 1, 70),
    (4, 131, 1),
    (5, 65, 33),
    (12, 64, 130),
    (40, 301, 75),
    (2, 9000, 5),
    (14, 9000, 20),
    (2, 0, 3),
    (0, 3, 2),
]


def random_bytes(*shape):
    return torch.randint(-128, 128, shape, dtype=torch.int8)


def layouts(matrix):
    return matrix, matrix.T.contiguous().T, matrix.repeat_interleave(2, 1)[:, ::2]


@pytest.mark.parametrize("m, k, n", SIZES)
def test_integers_are_exact(m, k, n):
    a, b = random_bytes(m, k), random_bytes(k, n)
    a[:1], b[:, :1] = -128, -128
    expected = a.int() @ b.int()
    for pair in itertools.product(layouts(a), layouts(b)):
        support.assert_same(ops._int_mm(*pair), expected)
    assert torch.equal(ops._int_mm(a, b, out=torch.empty(n, m, dtype=torch.int32).T), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("m, k, n", SIZES)
def test_floats_are_rounded_once(m, k, n, dtype):
    x, weight, scales = (
        torch.randn(m, k).to(dtype),
        random_bytes(n, k),
        (torch.rand(2 * n) / 99).to(dtype)[::2],
    )
    expected = x.double() @ weight.double().T * scales
    for pair in zip(layouts(x), layouts(weight), strict=True):
        got = ops._weight_int8pack_mm(*pair, scales)
        assert got.dtype == dtype
        torch.testing.assert_close(
            got.double(), expected, rtol=torch.finfo(dtype).eps / 2, atol=1e-6 * k
        )


def test_enable_takes_the_depth_that_kills_aten_and_keeps_a_rows_bits():
    x, weight = torch.randn(30, 20).bfloat16(), random_bytes(9, 20)
    myops.stats(reset=True)
    with myops.use(include=["weight_int8pack_mm", "int_mm"], batch_invariant=True):
        assert torch.equal(torch._int_mm(weight, weight.T), weight.int() @ weight.int().T)
        got = torch._weight_int8pack_mm(x, weight, torch.ones(9).bfloat16())
        given = torch.randn(30, 500), random_bytes(9, 500), torch.rand(9)
        assert torch.equal(
            torch._weight_int8pack_mm(*given)[:2],
            torch._weight_int8pack_mm(given[0][:2], *given[1:]),
        )
    torch.testing.assert_close(got, (x.float() @ weight.float().T).bfloat16())
    assert myops.stats() == {"int_mm": (1, 0), "weight_int8pack_mm": (3, 0)}


def test_onednn_keeps_integers_where_it_has_vnni():
    a = random_bytes(64, 64)
    for features, is_left in ((["myops:avx512"], False), (["myops:avx512", "avx512_vnni"], True)):
        assert (
            bool(policy.reason_to_leave(ops._int_mm.default, (a, a), features=features)) == is_left
        )


def test_bad_arguments():
    x, weight = torch.ones(2, 3), random_bytes(4, 3)
    for message, call in [
        ("int_mm: .*cannot be multiplied", lambda: ops._int_mm(weight, weight)),
        ("int_mm: .*Char", lambda: ops._int_mm(weight, weight.T.int())),
        ("int8pack_mm: .*scales of size", lambda: ops._weight_int8pack_mm(x, weight, x[0])),
        ("int8pack_mm: .*scales to have", lambda: ops._weight_int8pack_mm(x, weight, weight[:, 0])),
    ]:
        with pytest.raises(RuntimeError, match=message):
            call()


def test_enable_keeps_the_sums_of_strided_bytes_exact():
    k = 18572
    a, b = (torch.full(shape, 127, dtype=torch.int8) for shape in ((6, 2 * k), (k, 80)))
    for left in (a[:3, :k], a[::2, ::2], a[::2, :1].expand(3, k)):
        for right in (b[:, :40], b[:, ::2], b[0, 0].expand(k, 40)):
            with myops.use():
                result = torch._int_mm(left, right)
            assert result.eq(127 * 127 * k).all()


def test_enable_keeps_overlapping_rows_from_aten():
    square, line = random_bytes(88, 88), random_bytes(1000)
    for rows in (line[:88].expand(40, 88), line.unfold(0, 88, 4), line[:88, None].T):
        with myops.use():
            results = torch._int_mm(rows, square), torch._int_mm(square, rows.T)
        assert torch.equal(results[0], rows.int() @ square.int())
        assert torch.equal(results[1], square.int() @ rows.int().T)
