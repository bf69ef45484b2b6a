"""Products over shapes that cross every block boundary, in every layout."""

import random

import pytest
import support
import torch
from calls import Call, check

import myops
from myops.testing import inputs
from myops.testing.subjects import subjects

# Around the sizes of vectors, tiles, packed blocks and the few-row kernels.
EDGES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 129)
LONG = (255, 256, 257, 390, 513, 1030, 4100)


def operands(rng, name, dtype, sizes):
    terms = subjects()[name].signature.replace("?", "").split(",")
    layouts = ("contiguous", "permuted", *inputs.LAYOUTS)
    return [
        inputs.tensor(rng, [sizes[letter] for letter in term], dtype, rng.choice(layouts))
        for term in terms
    ]


def random_sizes(rng):
    sizes = {letter: rng.choice(EDGES) for letter in "mnk"} | {"b": rng.choice((1, 2, 3))}
    if rng.random() < 0.6:
        sizes[rng.choice("mnk")] = rng.choice(LONG)
    while sizes["b"] * sizes["m"] * sizes["n"] * sizes["k"] > 1_500_000:
        letter = rng.choice([letter for letter in "mnk" if 1 < sizes[letter] < 255])
        sizes[letter] //= 2
    return sizes


@pytest.mark.parametrize("dtype", support.NUMBERS, ids=str)
@pytest.mark.parametrize("name", ["addmm", "mm", "addmv", "addbmm", "baddbmm", "addr", "match"])
def test_block_boundaries(device, name, dtype):
    rng = random.Random(f"{name} {dtype}")
    for _ in range(0, 24 if name == "addmm" else 8, support.target.thin):
        options = {"beta": rng.choice((0, 1, 2)), "alpha": rng.choice((1, 3))}
        call = Call(
            name, operands(rng, name, dtype, random_sizes(rng)), options if "add" in name else {}
        )
        assert check(call) == (name != "match" or not dtype.is_complex)


@pytest.mark.parametrize(
    "dtype", [*inputs.FLOATS, torch.complex64, torch.int32, torch.int64], ids=str
)
@pytest.mark.parametrize(
    "m, k, n", [(900, 530, 270), (410, 1100, 1400), (3, 9000, 700), (700, 300, 5)]
)
def test_several_blocks_each_way_with_any_thread_count(dtype, m, k, n):
    # Sums of small integers are exact in any order.
    a, b = torch.randint(-2, 3, (m, k)).double(), torch.randint(-2, 3, (k, n)).double()
    expected = (a @ b).to(dtype)
    a, b = a.to(dtype), b.to(dtype)
    for count in (1, 3):
        with support.threads(count):
            assert torch.equal(myops.mm(a, b), expected)
            assert torch.equal(myops.mm(a.T.contiguous().T, b.T.contiguous().T), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.complex128], ids=str)
@pytest.mark.parametrize(
    "m, k, n", [(1, 700, 900), (5, 700, 900), (14, 600, 999), (70, 600, 300), (500, 1300, 130)]
)
def test_the_thread_count_changes_no_bit(dtype, m, k, n):
    a, b = torch.randn(m, k, dtype=dtype), torch.randn(k, n, dtype=dtype)
    for second in (b, b.T.contiguous().T):
        results = []
        for count in (1, 2, 3, 7):
            with support.threads(count):
                results.append(myops.mm(a, second))
        assert all(torch.equal(result, results[0]) for result in results)


@pytest.mark.parametrize("name", ["addmm", "addmv", "addbmm", "baddbmm", "addr"])
@pytest.mark.parametrize("size", [2, 40])
def test_a_zero_coefficient_reads_nothing(device, name, size):
    terms = subjects()[name].signature.replace("?", "").split(",")
    added, a, b = (torch.ones([size] * len(term), device=device) for term in terms)
    function = getattr(myops, name)
    support.assert_same(function(added * torch.nan, a, b, beta=0), function(added * 0, a, b))
    support.assert_same(function(added, a * torch.nan, b, alpha=0, beta=2), added * 2)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", ["mm", "bmm", "addmm", "baddbmm"])
def test_out_dtype_keeps_the_wide_sum(device, name, dtype):
    batch = (2,) * name.startswith("b")
    a = torch.ones(*batch, 20, 2049, dtype=dtype, device=device)
    given = [a.new_ones(())] * ("add" in name) + [a, a.mT]
    expected = torch.full((*batch, 20, 20), 2049.0 + ("add" in name))
    support.assert_same(getattr(myops, name)(*given, torch.float32), expected)
    out = torch.empty(0, device=device)
    getattr(myops, name)(*given, torch.float32, out=out)
    support.assert_same(out, expected)


def test_subnormal_bfloat16_factors_count(device):
    a = torch.full((40, 64), 2.0**-130, dtype=torch.bfloat16, device=device)
    b = torch.full((64, 40), 2.0**100, dtype=torch.bfloat16, device=device)
    assert (myops.mm(a, b) == 2.0**-24).all()


@pytest.mark.parametrize("dtype", [*inputs.FLOATS, torch.int32], ids=str)
def test_match_of_equal_rows_is_zero(device, dtype):
    rows = (torch.randn(70, 3, 43, device=device) * 10).to(dtype)
    distances = myops.match(rows, rows.flatten(1), gain=2)
    assert not distances.diagonal().any()
    support.assert_right("match", distances, rows, rows, gain=2)


@pytest.mark.parametrize("large", [2**31, -(2**31) - 1, 2**62 + 12345])
@pytest.mark.parametrize("side", [0, 1])
def test_one_large_int64_among_small_ones(device, large, side):
    factors = [torch.randint(-(2**31), 2**31, shape) for shape in ((45, 300), (300, 45))]
    factors[side][-1, -1] = large
    assert torch.equal(
        myops.mm(*(factor.to(device) for factor in factors)).cpu(), torch.mm(*factors)
    )


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize(
    "first, second, k",
    [
        (2**15 - 1, 1, 70), (2**15, 1, 70), (-(2**15), -1, 70), (-(2**15) - 1, 1, 70),
        (-(2**15), -(2**15), 70), (-(2**12), -(2**12), 127), (-(2**12), -(2**12), 128),
        (-(2**12), 2**12 - 1, 129),
    ],
)  # fmt: skip
def test_integers_at_the_limits_of_16_bit_factors_and_32_bit_sums(device, dtype, first, second, k):
    a, b = torch.full((2, 33, k), first, dtype=dtype), torch.full((2, k, 35), second, dtype=dtype)
    added = torch.full((33, 35), torch.iinfo(dtype).max // 3, dtype=dtype)
    for name, given in (("addmm", (a[0], b[0])), ("addbmm", (a, b)), ("baddbmm", (b.mT, a.mT))):
        own = added.T if name == "baddbmm" else added
        result = getattr(myops, name)(*(t.to(device) for t in (own, *given)), alpha=-3)
        assert torch.equal(result.cpu(), getattr(torch, name)(own, *given, alpha=-3))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("layout", ["contiguous", "permuted", *inputs.LAYOUTS])
@pytest.mark.parametrize("side", [0, 1])
def test_one_integer_beyond_16_bits_is_found_in_any_layout(dtype, layout, side):
    rng = random.Random(layout)
    factors = [inputs.tensor(rng, shape, dtype, layout) for shape in ((2, 41, 75), (2, 75, 43))]
    for factor in factors:
        torch.empty(0, dtype=dtype).set_(factor.untyped_storage()).random_(-100, 100)
    factors[side][-1, -1, -1] = 2**16 + 1
    assert torch.equal(myops.bmm(*factors), torch.bmm(*factors))


def test_a_subnormal_bfloat16_changes_no_other_row():
    a, b = torch.randn(50, 700, dtype=torch.bfloat16), torch.randn(700, 90, dtype=torch.bfloat16)
    before = myops.mm(a, b, torch.float32)
    a[0, ::100] = 2.0**-130
    assert torch.equal(myops.mm(a, b, torch.float32)[1:], before[1:])


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", support.NUMBERS, ids=str)
def test_many_small_matrices_write_nothing_but_their_results(dtype):
    rng = random.Random(str(dtype))
    for _ in range(0, 40, support.target.thin):
        m, k, n = (rng.randint(1, rng.choice((4, 9, 50))) for _ in range(3))
        count = rng.choice((1, 3, 30_000 // (m * k + k * n + m * n)))
        a, b = torch.randint(2, (count, m, k)), torch.randint(2, (count, k, n))
        added = torch.randint(2, rng.choice([(count, m, n), (m, n), (n,), (count, 1, n)]))
        expected = torch.baddbmm(added, a, b).to(dtype)
        a, b, added = a.to(dtype), b.to(dtype), added.to(dtype)
        b = rng.choice([b, b.mT.contiguous().mT])
        room = torch.full((count * m * n + 20,), 7, dtype=dtype)
        out = room[:-20].view(count, m, n)
        with support.threads(rng.choice((1, 3))):
            assert torch.equal(myops.baddbmm(added, a, b, out=out), expected)
            assert torch.equal(myops.baddbmm_(out.copy_(added), a, b), expected)
            assert torch.equal(myops.bmm(a, b, out=out), expected - added)
        assert (room[-20:] == 7).all()


@pytest.mark.parametrize(
    "dtype", [torch.int8, torch.float16, torch.float32, torch.complex128], ids=str
)
@pytest.mark.parametrize(
    "batches, m, k, n",
    [
        (1, 1, 9001, 40),
        (3, 1, 600, 8),
        (2, 1, 33, 104),
        (1, 1, 5000, 33),
        (1, 3, 9001, 2),
        (700, 2, 3, 4),
    ],
)
def test_few_results_of_long_sums(device, dtype, batches, m, k, n):
    a, b = (torch.randint(-1, 2, (batches, *shape)) for shape in ((m, k), (k, n)))
    given = [own.to(device, dtype) for own in (a, b)]
    support.assert_same(myops.bmm(*given) + 0, (a @ b).to(dtype))
    summed = myops.addbmm(given[0].new_zeros(()), *given)
    support.assert_same(summed + 0, (a @ b).sum(0).to(dtype))


@pytest.mark.parametrize("dtype", support.NUMBERS, ids=str)
@pytest.mark.parametrize("m, k, n", [(200, 3, 2100), (411, 16, 70), (13, 60, 130), (130, 128, 200)])
def test_shallow_products_across_wide_slices(device, dtype, m, k, n):
    rng = random.Random(f"{dtype} {k}")
    for name, beta in (("addmm", 1), ("addmm", 0), ("baddbmm", 2)):
        sizes = {"b": 2, "m": m, "k": k, "n": n}
        given = [
            t.copy_(torch.randint(2, t.shape))
            for t in map(torch.clone, operands(rng, name, dtype, sizes))
        ]
        self, a, b = (t.cdouble() for t in given)
        right = beta * self + a @ b
        right = (
            right
            if dtype.is_complex
            else right.real
            if support.is_inexact(dtype)
            else right.real.long()
        )
        result = getattr(myops, name)(*(t.to(device) for t in given), beta=beta)
        assert torch.equal(result.cpu(), right.to(dtype))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16], ids=str)
@pytest.mark.parametrize("k", [63, 64, 1000, 4096, 9001, 150_000])
def test_narrow_integer_sums_wrap(device, dtype, k):
    matrix, vector = (torch.randint(1 << 16, size).to(device, dtype) for size in ((11, k), (k,)))
    right = (matrix.long() * vector.long()).sum(1).to(dtype)
    assert torch.equal(myops.mv(matrix, vector), right)
    assert torch.equal(myops.mv(matrix.T.contiguous().T[:9], vector), right[:9])
    assert (
        myops.dot(matrix[3], vector) == right[3] == myops.dot(matrix.T.contiguous()[:, 3], vector)
    )


@pytest.mark.parametrize("dtype", inputs.FLOATS, ids=str)
@pytest.mark.parametrize("width", [5, 32, 100, 384, 4200])
def test_match_of_a_few_queries(device, dtype, width):
    stored = (torch.randn(203, width) + 50).to(device, dtype)
    for count in (1, 2, 5, 8, 12):
        distances = myops.match(stored[:count], stored, 0.5)
        support.assert_right("match", distances, stored[:count], stored, gain=0.5)
        assert not distances.diagonal().any()
        support.assert_right("match", myops.match(stored, stored[:count]), stored, stored[:count])
