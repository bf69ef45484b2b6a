"""Kernels with a quick way for some values or lengths give what their general way would."""

import itertools

import pytest
import support
import torch
from torch import inf, nan

import myops
from myops.testing import inputs


@pytest.mark.parametrize(
    "dtype", [torch.int8, torch.bfloat16, torch.float32, torch.complex128], ids=str
)
def test_overlapping_vectors_change_each_element_once(device, dtype):
    lengths = [*range(1, 20), 31, 32, 33, 47, 63, 64, 65, 95, 96, 97, 129, 383, 384, 385, 450]
    for length, start in itertools.product(lengths, (0, 1, 5)):
        whole = torch.randint(9, (3, length + 7), device=device).to(dtype)
        expected, rows = whole.clone(), whole[:, start : start + length]
        row, column = rows[0].clone(), rows[:, :1].clone()
        expected[:, start : start + length] = -(2 * rows + row) - column
        myops.sub_(myops.neg_(myops.add_(myops.add_(rows, rows), row)), column)
        assert torch.equal(whole, expected)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16], ids=str)
@pytest.mark.parametrize("name", ["bitwise_left_shift", "bitwise_right_shift"])
def test_narrow_shifts_by_every_count(device, name, dtype):
    values = torch.arange(0, 1 << 16, 97).to(dtype)
    counts = torch.tensor([*range(-2, 19), 32, 64, 127, -128]).to(dtype)
    x, by = torch.cartesian_prod(values, counts).T.contiguous()
    assert torch.equal(
        getattr(myops, name)(x.to(device), by.to(device)).cpu(), getattr(torch, name)(x, by)
    )


@pytest.mark.parametrize("bits", [3, 30, 49, 50, 51, 53, 62])
def test_int64_division_on_both_sides_of_what_a_double_holds(device, bits):
    b = torch.randint(1, 1 << bits, (4096,)) >> torch.randint(bits, (4096,)) | 1
    a = torch.randint(1 << bits, (4096,)) // b * b + torch.randint(-1, 2, (4096,))
    a, b = (t * (torch.randint(2, t.shape) * 2 - 1) for t in (a, b))
    for mode, rest in (("trunc", "fmod"), ("floor", "remainder")):
        quotients = myops.div(a.to(device), b.to(device), rounding_mode=mode)
        assert torch.equal(quotients.cpu(), torch.div(a, b, rounding_mode=mode))
        assert torch.equal(
            getattr(myops, rest)(a.to(device), b.to(device)).cpu(), getattr(torch, rest)(a, b)
        )


def over_the_range(dtype, count=4096):
    octaves = torch.randint(-125, 125, (count,)) // torch.randint(1, 4, (count,))
    return torch.randn(count, dtype=dtype) * 2.0**octaves * (torch.rand(count) > 0.1)


@pytest.mark.parametrize("value", [1, -3e-4, 2.0**-90, 1e30])
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64], ids=str)
@pytest.mark.parametrize("name", ["addcmul", "addcdiv"])
def test_a_term_that_leaves_float32s_range(device, name, dtype, value):
    given = [over_the_range(dtype).to(device) for _ in range(3)]
    given[2][given[2] == 0] = 1
    result = getattr(myops, name)(*given, value=value)
    support.assert_right(name, result, *given, value=value)


def test_complex64_keeps_zeros_signs_and_infinities(device):
    parts = torch.tensor([0.0, -0.0, 1.5, -2, inf, nan])
    values = torch.view_as_complex(torch.cartesian_prod(parts, parts))
    places = torch.cartesian_prod(*[torch.arange(len(values))] * 3).T
    given = [values[place].to(device) for place in places]
    for call in (myops.addcmul, myops.lerp, lambda z, *_: myops.pow(z, 3)):
        support.assert_same(call(*given), call(*(z.cdouble() for z in given)).cfloat())


@pytest.mark.parametrize("dtype", inputs.FLOATS, ids=str)
def test_whole_shifts_of_floats_are_exact(device, dtype):
    x = over_the_range(torch.float32).to(device, dtype)
    for count in (0, 3, -20, 125, -125):
        support.assert_same(myops.lshift(x, count), (x.double() * 2.0**count).to(dtype))


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("share", [0.001, 0.2, 1])
def test_gelus_tail_returns_to_its_places(share):
    x = torch.where(torch.rand(5003) < share, -6 - 9 * torch.rand(5003), torch.randn(5003))
    alone = torch.cat([torch.ops.myops.gelu(element) for element in x.split(1)])
    support.assert_same(torch.ops.myops.gelu(x), alone)
    support.assert_same(torch.ops.myops.gelu_(x), alone)


def test_rounding_integers_in_place_still_counts_as_a_write(device):
    x = torch.arange(9, device=device)
    assert myops.floor_(x) is x and x._version == 1 and x.tolist() == list(range(9))


@pytest.mark.parametrize(
    "bits", [0x7F800001, 0x7FC00000, 0x7FF0000000000001, 0x7FF8 << 48], ids=hex
)
@pytest.mark.parametrize("name", ["exp", "exp2", "expm1", "sigmoid", "sin", "cos", "tan"])
def test_a_nan_does_not_hide_a_large_neighbour(device, name, bits):
    integer, dtype = (torch.int32, torch.float32) if bits < 2**32 else (torch.int64, torch.float64)
    function = getattr(myops, name)
    for large, place in itertools.product((inf, -inf, 3e30, -1e4), (0, 8, 16, 40, 63)):
        x = torch.full((64,), bits, dtype=integer, device=device).view(dtype)
        x[place] = large
        result = function(x)
        support.assert_same(result[place], function(x[place]))
        assert torch.cat([result[:place], result[place + 1 :]]).isnan().all()
