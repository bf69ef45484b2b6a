"""The right values where ATen gives others. docs/differences.md lists the same cases."""

import cmath
import math

import manual
import pytest
import support
import torch
from calls import arity
from torch import bfloat16, complex64, complex128, float16, float32, float64, int32, int64, uint8

import myops

inf, nan = math.inf, math.nan
TRUNC, FLOOR = {"rounding_mode": "trunc"}, {"rounding_mode": "floor"}

# A list is a tensor filled with its element; anything else stays a Python number.
ELEMENTWISE = [
    ("div", int32, ([-(2**31)], [-1]), TRUNC, -(2**31)),
    ("div", int64, ([-(2**63)], [-1]), FLOOR, -(2**63)),
    ("div", int64, ([-(2**63)], -1), TRUNC, -(2**63)),
    ("fmod", int32, ([-(2**31)], [-1]), {}, 0),
    ("remainder", int64, ([-(2**63)], [-1]), {}, 0),
    ("fmod", float32, ([2.0**100], [3 * 2.0**-40]), {}, 2.0**-40),
    ("remainder", float64, ([-(2.0**1000)], [3 * 2.0**-400]), {}, 2 * 2.0**-400),
    ("sigmoid", complex64, ([-500 + 1j],), {}, 0),
    ("tanh", complex64, ([500 + 0j],), {}, 1),
    ("abs", complex128, ([3 * 2.0**1000 + 4j * 2.0**1000],), {}, 5 * 2.0**1000),
    ("div", complex128, ([2.0**1023 * (1 + 1j)], [2.0**1023 * (1 + 1j)]), {}, 1),
    ("addcmul", float32, ([0.0], [2.0**100], [2.0**-100]), {"value": 2.0**100}, 2.0**100),
    ("round", float32, ([2.0**120],), {"decimals": 10}, 2.0**120),
    ("div", bfloat16, ([131], [0.75]), FLOOR, 174),
    ("add", float16, ([-60000], 70000), {}, 10000),
    ("sub", bfloat16, ([0.30078125], 0.3), {}, 0.00078125),
    ("mul", float16, ([1024], 2.0**-26), {}, 2.0**-16),
    ("mul", float32, ([2.0**-100], 2.0**200), {}, 2.0**100),
    ("clamp", uint8, ([9], -5), {}, 9),
    ("remainder", uint8, ([200], 300), {}, 200),
    ("bitwise_left_shift", uint8, ([1], 256), {}, 0),
    ("pow", float32, ([-inf], 0.5), {}, inf),
    ("pow", float64, ([-0.0], 0.5), {}, 0.0),
    ("pow", float32, ([-0.0], -0.5), {}, inf),
    ("remainder", float32, ([-6.0], [3.0]), {}, 0.0),
    ("remainder", float64, ([6.0], -3.0), {}, -0.0),
    ("add", complex64, ([1 + 2j], [complex(inf, 3)]), {}, complex(inf, 5)),
    ("mul", complex64, ([complex(inf, 3)], 2), {}, complex(inf, 6)),
    ("add", float16, ([-49152], [40960]), {"alpha": 2}, 32768),
    ("sqrt", float32, ([19],), {}, math.sqrt(19)),
    ("sinh", float32, ([89.25],), {}, math.sinh(89.25)),
    ("cosh", float32, ([89.25],), {}, math.cosh(89.25)),
    ("add", uint8, ([200], 300), {}, 244),
    ("mul", torch.int8, ([100], [100]), {}, 16),
    ("lshift", float32, ([3.0], 2), {}, 12),
    ("rshift", float64, ([1.0], [-0.5]), {}, math.sqrt(2)),
    ("maximum", float32, ([0.0], [-0.0]), {}, 0.0),
    ("minimum", float32, ([0.0], [-0.0]), {}, -0.0),
    ("lerp", float32, ([-(2.0**127)], [2.0**127], 0.25), {}, -(2.0**126)),
    ("lerp", complex128, ([-(2.0**1023)], [2.0**1023], 0.25), {}, -(2.0**1022)),
    ("remainder", torch.int8, ([5], 256), {}, 5),
    ("fmod", torch.int8, ([-5], 256), {}, -5),
]


@pytest.mark.parametrize("name, dtype, given, options, right", ELEMENTWISE, ids=str)
def test_elementwise(device, name, dtype, given, options, right):
    given = [
        torch.full((131,), x[0], dtype=dtype, device=device) if isinstance(x, list) else x
        for x in given
    ]
    result = getattr(myops, name)(*given, **options).cpu()
    expected = torch.full_like(result, right)
    if name in ("sinh", "cosh", "rshift"):
        support.assert_right(name, result, *given)
        torch.testing.assert_close(result, expected)
    else:
        support.assert_same(result, expected)


@pytest.mark.parametrize(
    "name",
    [
        "exp",
        "sqrt",
        "sin",
        "cos",
        "tan",
        "sinh",
        "cosh",
        "tanh",
        "asin",
        "acos",
        "atan",
        "log",
        "log10",
    ],
)
@pytest.mark.parametrize("dtype", [complex64, complex128], ids=str)
def test_complex_special_values_follow_annex_g(device, name, dtype):
    parts = (0.0, -0.0, 0.5, -2.0, inf, -inf, nan)
    checked = 0
    for z in (complex(re, im) for re in parts for im in parts):
        try:
            right = getattr(cmath, name)(z)
        except ValueError:  # Python raises where C signals "invalid"
            continue
        zero = {"tanh": z.real, "tan": z.imag}.get(name)
        if zero == 0 and cmath.isnan(z):  # C17 keeps this zero; older Pythons follow C99
            right = z
        got = getattr(myops, name)(torch.tensor([z], dtype=dtype, device=device)).item()
        for own, wanted in ((got.real, right.real), (got.imag, right.imag)):
            if cmath.isnan(z):  # the standard leaves these signs open
                own, wanted = abs(own), abs(wanted)
            assert own == pytest.approx(wanted, rel=1e-6, nan_ok=True), (z, got, right)
            if cmath.isfinite(z):
                assert math.copysign(1, own) == math.copysign(1, wanted), (z, got, right)
        checked += 1
    assert checked > 30


def test_addbmm_sums_wide(device):
    ones = torch.ones(512, 1, 1, dtype=bfloat16, device=device)
    assert myops.addbmm(ones[0] * 0, ones, ones).item() == 512


def test_a_product_coefficient_is_not_narrowed(device):
    a = torch.full((2, 2), 1024, dtype=float16, device=device)
    assert myops.addmv(a[0] * 0, a, a[0], alpha=2**-26).tolist() == [2**-5] * 2


@pytest.mark.parametrize("size", [3, 70])
def test_out_may_be_a_factor(device, size):
    a, b = (torch.randint(-5, 5, (size, size), device=device).float() for _ in range(2))
    expected = a @ b
    assert torch.equal(myops.addmm(torch.zeros_like(a), a, b, out=a), expected)


def test_an_overlapping_input_is_read_first(device):
    x = torch.tensor([[2.0, 4, 8], [5, 10, 15]], device=device)
    assert myops.div_(x, x[:, :1]).tolist() == [[1, 2, 4], [1, 2, 3]]


def test_an_empty_sum_keeps_the_shape_rule(device):
    ones = torch.ones(3, 0, device=device)
    assert myops.addmv(ones.new_full((1,), 2), ones, ones[0], beta=3).tolist() == [6, 6, 6]


def test_a_refused_cat_leaves_out_alone(device):
    x, y = torch.ones(2, device=device), torch.zeros(3, device=device)
    with pytest.raises(RuntimeError, match="single memory location"):
        myops.cat([x, y], out=x)
    assert x.tolist() == [1, 1]


def test_meta_has_the_real_strides():
    x = torch.rand(3, 4)
    assert myops.pow(2, x.to("meta").T).stride() == myops.pow(2, x.T).stride()


def test_match_does_not_cancel(device):
    m1 = torch.full((30, 2), 4096.0, device=device)
    m2 = m1 + torch.tensor([1.0, 0], device=device)
    assert (myops.match(m1, m2) == 1).all()


def test_a_long_inner_product_does_not_drift(device):
    ones = torch.ones(1 << 20, device=device)
    assert myops.dot(ones, ones * 0.1).item() == pytest.approx(104857.6, rel=1e-6)


@pytest.mark.parametrize(
    "name, dtype, a, b, options",
    [
        ("remainder", torch.int8, [-5], 256, {}),
        ("remainder", int32, [-5], 2**32, {}),
        ("remainder", uint8, [5], -7, {}),
        ("div", uint8, [6], -2, FLOOR),
        ("div", torch.int8, 1000, [2], TRUNC),
    ],
)
def test_a_result_that_does_not_fit_is_refused(name, dtype, a, b, options):
    a, b = (torch.tensor(x, dtype=dtype) if isinstance(x, list) else x for x in (a, b))
    with pytest.raises(RuntimeError, match=r"cannot be converted to type .* without overflow"):
        getattr(myops, name)(a, b, **options)


@pytest.mark.parametrize(
    "name", [name for name in support.POINTWISE if torch.bool in manual.DTYPES[name]]
)
def test_any_nonzero_byte_is_true(device, name):
    stored = torch.tensor([0, 1, 2, 128, 255], dtype=uint8, device=device)[
        torch.randint(5, (2, 131))
    ]
    odd, plain, function = stored.view(torch.bool), stored != 0, getattr(myops, name)
    others = [[]] if arity(name) == 1 else [[1], [(1, slice(1))], [(1, 4)]]
    for indices in others:
        got, expected = (function(t[0], *(t[i] for i in indices)) for t in (odd, plain))
        assert torch.equal(
            *(t.view(uint8) if t.dtype == torch.bool else t.nan_to_num() for t in (got, expected))
        )
    if name.startswith(("bitwise", "add", "mul")):
        for other in (True, torch.ones(131, dtype=int32, device=device)):
            support.assert_same(function(odd[0], other), function(plain[0], other))


SIGNED = [complex(re, im) for re in (4.0, -4.0, 0.0, -0.0) for im in (2.0, -2.0, 0.0, -0.0)]


@pytest.mark.parametrize("dtype", [complex64, complex128], ids=str)
@pytest.mark.parametrize("name", ["mul", "div", "add", "sub"])
def test_zeros_with_a_real_operand_have_atens_signs(device, name, dtype):
    z = torch.tensor(SIGNED, dtype=dtype)
    reals = [torch.full((len(z),), value, dtype=dtype.to_real()) for value in (-2.0, 5.0)]
    for real in (-1.0, 2.0, *reals, reals[0][0], reals[1][0]):
        for given in ((z, real), (real, z[:8].repeat(2))):
            expected = torch.view_as_real(getattr(torch, name)(*given))
            moved = (x.to(device) if torch.is_tensor(x) else x for x in given)
            got = torch.view_as_real(getattr(myops, name)(*moved)).cpu()
            torch.testing.assert_close(got, expected)
            assert torch.equal(got.signbit(), expected.signbit()), given


def test_a_negated_square_has_atens_root():
    with myops.use():
        assert (-1 * torch.tensor([4 + 0j])).sqrt().item() == 2j
        assert (torch.tensor([4 + 0j]).conj() - 5).sqrt().item() == 1j
