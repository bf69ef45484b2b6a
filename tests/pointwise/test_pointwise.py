"""Properties of the elementwise engine at sizes that need several tiles."""

import random

import manual
import numpy as np
import pytest
import support
import torch
from calls import arity

import myops
from myops.testing import inputs
from myops.testing.subjects import subjects


@pytest.mark.parametrize("name", subjects())
def test_every_operator_passes_the_harness(device, name):
    subject = subjects()[name]
    if device != "cpu" and not subject.record.has_cuda_kernel:
        device = "cpu"
    assert {dtype for dtype in inputs.DTYPES if subject.takes(dtype)} == set(manual.DTYPES[name])
    for dtype in manual.DTYPES[name]:
        trials = max(2, 12 // support.target.thin)
        report = subject.check(
            dtype, device, support.target.has_cuda_kernels, trials=trials, check=False
        )
        assert report.passed, report.failures[0]


@pytest.mark.parametrize("name", support.POINTWISE)
def test_a_result_ignores_its_position_and_neighbours(device, name):
    subject, rng = subjects()[name], random.Random(name)
    function = getattr(myops, name)
    for dtype in manual.DTYPES[name]:
        is_inexact = support.is_inexact(dtype)
        domain = subject.domain(dtype)
        given = [
            inputs.tensor(rng, [131], dtype, domain=domain, special=is_inexact, device=device)
            for _ in range(arity(name))
        ]
        whole, order = function(*given), torch.randperm(131, device=device)
        support.assert_same(function(*(t[order] for t in given)), whole[order])
        support.assert_same(function(*(t[5::3] for t in given)), whole[5::3])
        support.assert_same(function(*(t[77:78] for t in given)), whole[77:78])


@pytest.mark.parametrize("name", [*support.UNARY, "pow"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_ordinary_values_give_the_same_bits_beside_a_nan(name, dtype):
    sizes = torch.logspace(-3, 3, 4096, dtype=dtype) * torch.empty(2, 1, 4096).uniform_(0.9, 1.1)
    given = list(torch.cat([sizes, -sizes], 1))[: arity(name)]
    alone = getattr(myops, name)(*given)
    given[0][:, ::2] = torch.nan
    support.assert_same(getattr(myops, name)(*given)[:, 1::2].clone(), alone[:, 1::2].clone())


@pytest.mark.parametrize("name", ["exp", "tanh", "sqrt", "pow", "add"])
@pytest.mark.parametrize("dtype", inputs.FLOATS, ids=str)
def test_a_result_ignores_size_and_threads(name, dtype):
    given = [(torch.rand(300_007) * 9).to(dtype) for _ in range(arity(name))]
    function = getattr(myops, name)
    pieces = torch.cat(
        [function(*parts) for parts in zip(*(t.split(999) for t in given), strict=True)]
    )
    for count in (1, 3):
        with support.threads(count):
            assert torch.equal(function(*given), pieces)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.complex128], ids=str)
@pytest.mark.parametrize("offset", [0, 1])
def test_results_too_large_for_the_caches(device, dtype, offset):
    size = 1 << 16 if support.target.emulation else 32 << 20  # emulated threads take too long
    count = size // dtype.itemsize + 77
    x, y = (torch.randint(10, (count,), dtype=torch.uint8).to(device, dtype) for _ in range(2))
    for other in (y, 3):
        memory = torch.ones(count + 300, dtype=dtype, device=device)
        expected = memory.clone()
        expected[offset : offset + count] = x * other
        myops.mul(x, other, out=memory[offset : offset + count])
        assert torch.equal(memory, expected)


@pytest.mark.parametrize(
    "shape", [(300, 517), (3, 70, 5, 67), (20001, 3), (2, 40001), (64, 256)], ids=str
)
@pytest.mark.parametrize("seed", range(8))
def test_layouts_and_dtypes_across_tiles(device, shape, seed):
    rng = random.Random(f"{shape} {seed}")
    dtypes = (*inputs.FLOATS, torch.complex64, torch.int8, torch.int64)
    first = rng.choice(dtypes)

    def make(dtype, sizes=shape, layouts=inputs.LAYOUTS):
        # Small whole numbers make every dtype's result exact.
        tensor = inputs.tensor(rng, sizes, dtype, rng.choice(layouts), device=device)
        stored = inputs.storage_bytes(tensor).view(dtype)
        stored.copy_(torch.randint(-9, 9, stored.shape))
        return tensor

    narrow = [1 if rng.random() < 0.25 else size for size in shape]
    a, b = make(first), make(rng.choice((first, rng.choice(dtypes))), narrow)
    expected = a * b
    out = make(rng.choice((expected.dtype, torch.complex128)), layouts=inputs.LAYOUTS[:5])
    with support.threads(2):
        assert torch.equal(myops.mul(a, b), expected)
        assert torch.equal(myops.mul(a, b, out=out), expected.to(out.dtype))


@pytest.mark.parametrize("divisor", [2, 3, -7, 10, 2**31, 2**62 + 1, -(2**63), 2**63 - 1, 1, -1])
def test_int64_division_by_a_number(device, divisor):
    edges = [0, 1, -1, 2**63 - 1, -(2**63) + 1, divisor, max(divisor - 1, -(2**63) + 1)]
    numbers = torch.randint(-(2**63) + 1, 2**63 - 1, (200,)).tolist() + edges
    x = torch.tensor(numbers, device=device)
    assert myops.remainder(x, divisor).tolist() == [n % divisor for n in numbers]
    assert myops.div(x, divisor, rounding_mode="floor").tolist() == [n // divisor for n in numbers]


@pytest.mark.parametrize("name", ["fmod", "remainder", "div"])
def test_a_late_zero_divisor_leaves_the_output_untouched(name):
    x, divisor = torch.arange(100_000), torch.full((100_000,), 7)
    divisor[-1] = 0
    options = {"rounding_mode": "floor"} if name == "div" else {}
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        getattr(myops, name + "_")(x, divisor, **options)
    assert torch.equal(x, torch.arange(100_000))


def test_int32_division_over_the_whole_range(device):
    count = 200_000 // support.target.thin
    a, b = torch.randint(-(2**31), 2**31, (2, count)) >> torch.randint(32, (2, count))
    b[b == 0] = -(2**31)
    near_multiples = (a // b * b + torch.randint(-1, 2, (count,))).clamp(-(2**31), 2**31 - 1)
    for x in (a, near_multiples, torch.full_like(a, -(2**31)), torch.full_like(a, 2**31 - 1)):
        given = [t.to(device, torch.int32) for t in (x, b)]
        assert torch.equal(myops.remainder(*given).cpu(), (x % b).int())
        assert torch.equal(
            myops.div(*given, rounding_mode="trunc").cpu(), x.div(b, rounding_mode="trunc").int()
        )


@pytest.mark.slow
def test_a_table_ignores_the_mode_of_its_first_use():
    support.python("""
        import torch, myops
        x = torch.full((1 << 14,), 2.0**-130, dtype=torch.bfloat16)
        torch.set_flush_denormal(True)
        myops.sin(x)
        torch.set_flush_denormal(False)
        assert (myops.sin(x).view(torch.int16) == x.view(torch.int16)).all()
    """)


@pytest.mark.parametrize("shape", [(), (3,)])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64, torch.uint8])
def test_a_negative_view_is_negated_before_it_is_promoted(device, dtype, shape):
    stored = torch.full(shape, 2, dtype=dtype, device=device)
    power = torch.full((3,), 0.5 - 1j, device=device)
    support.assert_same(myops.pow(stored._neg_view(), power), myops.pow(-stored, power))


@pytest.mark.parametrize("view", [torch.conj, torch._neg_view])
@pytest.mark.parametrize("dtype", [torch.float32, torch.int32])
def test_an_output_view_is_negated_after_the_result_is_promoted(device, dtype, view):
    x = torch.tensor([-1, 0, 2], dtype=dtype, device=device)
    out = view(torch.empty(3, dtype=torch.complex64, device=device))
    myops.mul(x, x, out=out)
    support.assert_same(out, torch.tensor([1, 0, 4], dtype=torch.complex64))


@pytest.mark.parametrize(
    "dtype", [torch.int8, torch.bfloat16, torch.float32, torch.complex64], ids=str
)
def test_rows_at_any_alignment(device, dtype):
    rng = random.Random(str(dtype))

    def view(rows, length):
        first, whole = rng.randrange(17), torch.randint(9, (rows, length + 16), device=device)
        whole = whole.to(dtype)
        return whole, whole[:, first : first + length]

    for _ in range(60):
        rows, length = rng.choice([1, 1, 3]), rng.choice([1, 5, 16, 37, 64])
        (whole, out), (_, a) = view(rows, length), view(rows, length)
        b = view(rng.choice([1, rows]), rng.choice([1, length]))[1]
        expected = whole.clone()
        expected.as_strided(out.shape, out.stride(), out.storage_offset()).copy_(a - b)
        myops.sub(a, b, out=out)
        assert torch.equal(whole, expected)


def test_a_faint_part_of_a_quotient_keeps_its_sign(device):
    top, bottom = torch.tensor([-1e-9 - 1e-37j, 1e-9], device=device).split(1)
    assert myops.div(top, bottom).imag.item() == pytest.approx(-1e-28, rel=1e-6, abs=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_remainder_is_exact_for_any_quotient(device, dtype):
    integers = {torch.float32: torch.int32, torch.float64: torch.int64}[dtype]
    limits = torch.iinfo(integers)
    a, b = torch.randint(limits.min, limits.max, (2, 4000), dtype=integers)
    a, b = (torch.cat([own, own >> 8, (own >> 6).abs()]).view(dtype) for own in (a, b))
    for divisors in (b, b.flip(0)):
        got = myops.fmod(a.to(device), divisors.to(device))
        support.assert_same(got, torch.from_numpy(np.fmod(a.numpy(), divisors.numpy())))
