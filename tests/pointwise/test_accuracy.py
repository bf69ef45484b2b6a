"""The error bounds, on seeded samples and on the worst inputs that benchmarks/accuracy.py found."""

import json
import math
from pathlib import Path

import manual
import mpmath
import numpy as np
import pytest
import support
import torch
from calls import arity

import myops
from myops.testing import exact, inputs
from myops.testing.subjects import subjects

WORST = json.loads(Path(__file__).with_name("worst_inputs.json").read_text())
BITS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def any_bits(count, dtype):
    return torch.randint(-(2**63), 2**63 - 1, (count,)).to(BITS[dtype.itemsize]).view(dtype)


def spread(dtype):
    count = 4000 // support.target.thin
    near = torch.randn(3, count, dtype=torch.float64) * torch.tensor([[0.5], [5], [200]])
    return torch.cat(
        [
            any_bits(count, dtype),
            near.flatten().to(dtype),
            torch.tensor(inputs.special_values(dtype), dtype=dtype),
        ]
    )


@pytest.mark.parametrize("dtype", inputs.FLOATS, ids=str)
@pytest.mark.parametrize("name", support.UNARY)
def test_unary(device, name, dtype):
    if dtype.itemsize == 2:
        x = torch.arange(0, 65536, support.target.thin).short().view(dtype)
    else:
        worst = [float.fromhex(text) for text in WORST.get(f"{name} {dtype}", [])]
        x = torch.cat([spread(dtype), torch.tensor(worst, dtype=dtype)])
    support.assert_right(name, getattr(myops, name)(x.to(device)), x)


def nearest_to_quarter_turns(dtype):
    """Per binade, the values nearest to a multiple of pi/2, by continued fractions."""
    bits, found = 1 - int(math.log2(torch.finfo(dtype).eps)), []
    with mpmath.workprec(400):
        for exponent in range(1, 64):
            spacing = mpmath.ldexp(1, exponent - bits)
            rest, before, steps = mpmath.pi / 2 / spacing, 0, 1
            while steps < 2**bits:
                found.append(float(steps * spacing))
                whole = int(rest)
                rest, before, steps = 1 / (rest - whole), steps, whole * steps + before
    multiples = torch.arange(1, 200, dtype=torch.float64) * math.pi / 2
    return torch.cat([torch.tensor(found, dtype=torch.float64), multiples]).to(dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_next_to_a_zero_or_a_pole(device, name, dtype):
    x = nearest_to_quarter_turns(dtype)
    support.assert_right(name, getattr(myops, name)(x.to(device)), x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("name", ["sin", "cos", "tan", "exp", "sinh", "cosh", "tanh"])
def test_complex_angles_next_to_a_zero_or_a_pole(device, name, dtype):
    x = nearest_to_quarter_turns(dtype)[:: support.target.thin]
    z = torch.complex(x, torch.tensor([[0], [1e-20]], dtype=dtype))
    z = torch.cat([z, z * 1j])
    support.assert_right(name, getattr(myops, name)(z.to(device)), z)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("name", support.UNARY)
def test_next_to_the_joins_of_tables_and_reductions(device, name, dtype):
    steps = torch.arange(1, 65, dtype=torch.float64)
    joins = torch.outer(
        steps, steps.new_tensor([1 / 32, 1 / 2, math.log(2) / 16, math.pi / 16, math.sqrt(2) / 16])
    )
    bits = torch.cat([joins, -joins]).to(dtype).view(BITS[dtype.itemsize])
    x = torch.cat([bits - 1, bits, bits + 1]).view(dtype).flatten()[:: support.target.thin]
    support.assert_right(name, getattr(myops, name)(x.to(device)), x)


@pytest.mark.parametrize("dtype", inputs.FLOATS, ids=str)
@pytest.mark.parametrize(
    "name",
    [
        name
        for name in support.POINTWISE
        if arity(name) == 2 and torch.float32 in manual.DTYPES[name]
    ],
)
def test_binary(device, name, dtype):
    x, y = spread(dtype), spread(dtype)
    specials = torch.tensor(inputs.special_values(dtype), dtype=dtype)
    for a, b in (
        (x, y),
        (x.abs(), y[torch.randperm(len(y))]),
        (x, y.round()),
        (specials[:, None], specials),
    ):
        support.assert_right(name, getattr(myops, name)(a.to(device), b.to(device)), a, b)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("exponent", [0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.7])
def test_the_shortcuts_of_pow(device, dtype, exponent):
    x = spread(dtype)
    support.assert_right("pow", myops.pow(x.to(device), exponent), x, exponent)


@pytest.mark.parametrize("dtype", inputs.COMPLEX, ids=str)
@pytest.mark.parametrize(
    "name", [name for name in support.UNARY if torch.complex64 in manual.DTYPES[name]]
)
def test_complex(device, name, dtype):
    parts = torch.randn(2, 3000, dtype=torch.float64) * 10 ** torch.empty(2, 3000).uniform_(
        -12, 2.5
    )
    z = torch.complex(*parts).to(dtype)
    support.assert_right(name, getattr(myops, name)(z.to(device)), z)


def assert_right_roots(x):
    for shift in (0, 128 // x.itemsize):  # with AVX-512 the method alternates every two vectors
        shifted = x.roll(shift)
        assert torch.equal(myops.sqrt(shifted), torch.from_numpy(np.sqrt(shifted.numpy())))


def test_every_float32_mantissa_has_the_right_square_root():
    assert_right_roots(torch.arange(0x3F800000, 0x40800000, dtype=torch.int32).view(torch.float32))


def test_float64_roots_next_to_a_tie():
    """The squares of odd 54-bit numbers that a small offset makes representable."""
    squares = []
    for offset in range(-4001, 4000, 8):
        root = 1
        for bit in range(3, 55):
            root += ((root * root + offset) >> bit & 1) << (bit - 1)
        squares += [float(own * own + offset) for own in (root, 2**54 - root)]
    x = torch.tensor(squares, dtype=torch.float64)
    assert_right_roots(
        torch.cat([x * 2.0**scale * 2.0**scale for scale in (-560, -520, -500, -54, 0, 450)])
    )


@pytest.mark.parametrize(
    "name",
    ["exp", "exp2", "expm1", "log", "log2", "sqrt", "sinh", "cosh", "tanh", "asin", "acos", "atan"],
)
def test_complex_near_the_ends_of_the_range(device, name):
    sizes = (
        0.0,
        5e-324,
        1e-300,
        1e-100,
        0.785,
        1.0,
        3.0,
        500.0,
        710.0,
        1e12,
        1e100,
        1e200,
        1.7e308,
    )
    parts = torch.tensor([sign * size for size in sizes for sign in (1, -1)], dtype=torch.float64)
    z = torch.complex(*torch.meshgrid(parts, parts, indexing="ij")).flatten()
    support.assert_right(name, getattr(myops, name)(z.to(device)), z)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_lerp(device, dtype):
    start, end = spread(dtype), spread(dtype).flip(0)
    start, end = (t.nan_to_num(1, 2, 3) for t in (start, end))
    given = [start, end, torch.rand(len(start), dtype=dtype)]
    support.assert_right("lerp", myops.lerp(*(t.to(device) for t in given)), *given)
    for weight, expected in ((0, start), (1, end)):
        assert torch.equal(myops.lerp(start.to(device), end.to(device), weight).cpu(), expected)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize(
    "name",
    [*support.UNARY, "logsigmoid", "pow", "atan2", "div", "fmod", "remainder", "lshift", "rshift"],
)
def test_flush_to_zero_spares_normal_results(name, dtype):
    """Of normal inputs, from the ends of the range and from where results get there."""
    info = torch.finfo(dtype)
    low = info.tiny * 2 ** torch.linspace(0, 70, 3000, dtype=torch.float64)
    edge = -math.log(info.tiny)
    tails = torch.cat(
        [torch.linspace(0.7, 1, 800) * size for size in (edge, edge / math.log(2), edge**0.5)]
    )
    x = torch.cat([low, 1 / low, low.sqrt(), low ** (1 / 3), tails])
    x = torch.cat([x, -x]).to(dtype)
    others = (
        [[]]
        if arity(name) == 1
        else [[x.roll(7)], [(torch.randn(len(x)) * 2).to(dtype)], [x.flip(0)]]
    )
    for given in ([x, *other] for other in others):
        with support.flushing_to_zero():
            result = subjects()[name].ours(*given)
        is_normal = ~(np.abs(exact.evaluate(name, dtype, *given)) < info.tiny * (1 + info.eps))
        wrong = support.excess_errors(name, result, given, {}) & is_normal
        assert not wrong.any(), [t[wrong][:3].tolist() for t in (*given, result)]
