"""pack_weight, unpack_weight and packed_linear."""

import random
import struct

import pytest
import support
import torch
from torch.nn import functional

from myops.testing import inputs

ops = torch.ops.myops

ACTIVATIONS = {
    "none": lambda x: x,
    "relu": torch.relu,
    "relu6": functional.relu6,
    "hardswish": functional.hardswish,
    "hardsigmoid": functional.hardsigmoid,
    "leaky_relu": functional.leaky_relu,
    "leaky_relu:-1.5e-1": lambda x: functional.leaky_relu(x, -0.15),
    "gelu": lambda x: x * torch.erfc(-x * 0.5**0.5) / 2,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}
SIDES = (0, 1, 2, 7, 15, 16, 17, 63, 64, 65, 130, 257)
LAYOUTS = ("contiguous", "permuted", *inputs.LAYOUTS)

pytestmark = pytest.mark.cpu_kernels


@pytest.mark.parametrize("dtype", inputs.FLOATS, ids=str)
def test_unpacking_gives_every_bit_back(dtype):
    rng = random.Random(str(dtype))
    for _ in range(40):
        n, k = rng.choice(SIDES), rng.choice(SIDES)
        weight = inputs.tensor(rng, (n, k), dtype, rng.choice(LAYOUTS))
        packed = ops.pack_weight(weight)
        assert packed.nbytes <= n * (k + 1) * dtype.itemsize + 320
        assert torch.equal(
            packed.view(torch.uint8), ops.pack_weight(weight.clone()).view(torch.uint8)
        )
        packed = packed.clone()
        support.assert_same(ops.unpack_weight(packed, n, k), weight)
        rows = torch.randint(max(n, 1), (2, 3 * (n > 0)), dtype=torch.int32)
        support.assert_same(ops.unpack_weight(packed, n, k, rows), weight[rows])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("activation", ["gelu", "gelu_tanh", "silu", "sigmoid", "tanh"])
def test_a_tile_of_any_number_of_vectors_is_activated_once(activation, dtype):
    right = ACTIVATIONS[activation](torch.tensor(0.75, dtype=dtype))
    for n in (1, 6, 16, 36, 48):
        packed, zeros = ops.pack_weight(torch.ones(n, 3, dtype=dtype)), torch.zeros(2 * n).to(dtype)
        for rows in range(1, 18):
            x = torch.full((rows, 3), 0.25, dtype=dtype)
            for bias in (zeros[:n], zeros[::2]):
                result = ops.packed_linear(x, packed, bias, n, activation)
                torch.testing.assert_close(result, right.expand(rows, n))
                geometry = [n, 3, 1, 1], [1, 1], [0, 0], [1, 1], False, [0, 0], 1, False
                image = x.T.reshape(1, 3, rows, 1)
                result = ops.packed_convolution(image, packed, bias, *geometry, activation)
                torch.testing.assert_close(result, right.expand(1, n, rows, 1))


@pytest.mark.parametrize("dtype", inputs.FLOATS, ids=str)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_epilogue_rounds_once(activation, dtype):
    rng = random.Random(f"{activation} {dtype}")
    for _ in range(12):
        leading = rng.choice([(), (1,), (5,), (2, 7), (3, 1, 15), (0, 2)])
        n, k = rng.choice(SIDES), rng.choice((*SIDES, 4200))
        # Eighths make the sums exact, so that only the epilogue rounds.
        x, weight, bias, residual = (
            inputs.tensor(rng, shape, dtype, rng.choice(LAYOUTS))
            for shape in ((*leading, k), (n, k), (n,), rng.choice([(*leading, n), (n,), ()]))
        )
        for own in (x, weight, bias, residual):
            torch.empty(0, dtype=dtype).set_(own.untyped_storage()).random_(-4, 5).div_(8)
        bias, residual = rng.choice([bias, None]), rng.choice([residual, None])
        result = ops.packed_linear(x, ops.pack_weight(weight), bias, n, activation, residual)
        sums = x.double() @ weight.double().T + (0 if bias is None else bias.double())
        expected = ACTIVATIONS[activation](sums) + (0 if residual is None else residual.double())
        wide = torch.promote_types(dtype, torch.float32)
        error = (result.double() - expected).abs()
        allowed = expected.abs() * torch.finfo(dtype).eps / 2 + torch.finfo(dtype).tiny
        assert result.dtype == dtype and result.shape == expected.shape
        assert (error <= allowed + 4 * torch.finfo(wide).eps * (sums.abs() + 1)).all()


@pytest.mark.parametrize("activation", ["relu", "gelu", "gelu_tanh", "silu"])
def test_an_activations_limits(activation):
    x = torch.tensor([[-torch.inf], [-3e38], [3e38], [torch.inf], [torch.nan]])
    result = ops.packed_linear(x, ops.pack_weight(torch.ones(1, 1)), None, 1, activation)
    torch.testing.assert_close(result, x.relu(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("activation", ["relu6", "hardswish", "hardsigmoid", "leaky_relu"])
def test_a_piecewise_activations_limits(activation):
    x = torch.tensor([-torch.inf, -3e38, -3, 0, 3, 6, 1e30, torch.inf, torch.nan])[:, None]
    result = ops.packed_linear(x, ops.pack_weight(torch.ones(1, 1)), None, 1, activation)
    torch.testing.assert_close(
        result, ACTIVATIONS[activation](x), rtol=2e-7, atol=0, equal_nan=True
    )


@pytest.mark.parametrize(
    "activation", ["leaky_relu:", "leaky_relu:0.1x", "leaky_relu:nan", "relu:1"]
)
def test_a_slope_must_be_a_number(activation):
    with pytest.raises(ValueError, match="packed_linear: activation must be"):
        ops.packed_linear(torch.ones(1), ops.pack_weight(torch.ones(1, 1)), None, 1, activation)


def test_gelu_keeps_its_tail():
    result = ops.packed_linear(
        torch.tensor([-6.5]), ops.pack_weight(torch.ones(1, 1)), None, 1, "gelu"
    )
    assert result.item() == pytest.approx(-2.6104e-10, rel=1e-4, abs=0)


@pytest.mark.parametrize("side", [0, 1])
def test_subnormal_bfloat16_factors_count(side):
    factors = [torch.full((9, 64), 2.0**100, dtype=torch.bfloat16) for _ in range(2)]
    factors[side].fill_(2.0**-130)
    assert (ops.packed_linear(factors[0], ops.pack_weight(factors[1]), None, 9) == 2.0**-24).all()


def test_another_processors_layout_is_still_right():
    weight, x = torch.randn(50, 9), torch.randn(4, 9)
    header = ops.pack_weight(weight).view(torch.uint8)[:64]
    header[6:8] = torch.tensor(list(struct.pack("H", 24)))
    panels = [panel.T.flatten() for panel in weight.split(24)]
    foreign = torch.cat([header.view(torch.float32), *panels, torch.zeros(64)])
    assert torch.equal(ops.unpack_weight(foreign, 50, 9), weight)
    expected = ops.packed_linear(x, ops.pack_weight(weight), None, 50)
    assert torch.equal(ops.packed_linear(x, foreign, None, 50), expected)


def test_the_header_names_the_format():
    x = torch.randn(3, 70)
    saved = ops.quantize_weight(x, 8)
    for dtype in (torch.int8, torch.float8_e4m3fn):
        assert torch.equal(
            ops.unpack_weight(saved.view(dtype), 3, 70), ops.unpack_weight(saved, 3, 70)
        )
    for disguised in (saved.view(torch.float32), ops.pack_weight(x).view(torch.uint8)):
        with pytest.raises(RuntimeError, match="packed_linear: the weight is damaged"):
            ops.packed_linear(x, disguised, None, 3)


def test_no_damage_to_the_header_kills_the_process():
    weight, x, refused = torch.randn(70, 9), torch.randn(4, 9), 0
    for byte in range(32):
        for value in (0, 1, 77, 255):
            packed = ops.pack_weight(weight)
            packed.view(torch.uint8)[byte] = value
            try:
                assert ops.packed_linear(x, packed, None, 70).shape == (4, 70)
            except RuntimeError as error:
                refused += str(error).startswith("myops.packed_linear: ")
    assert refused > 60


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda x, w: ops.pack_weight(x[0]), "pack_weight: weight must be a matrix"),
        (lambda x, w: ops.pack_weight(x.int()), "pack_weight: not implemented for 'Int'"),
        (lambda x, w: ops.pack_weight(x[:1, :1].expand(2**30, 2**30)), "is too large"),
        (lambda x, w: ops.packed_linear(x, x, None, 5), "not a result of myops.pack_weight"),
        (lambda x, w: ops.packed_linear(x, w[:-1], None, 5), "damaged or cut short"),
        (lambda x, w: ops.packed_linear(x, w, None, 6), "it was packed from 5 x 3"),
        (lambda x, w: ops.packed_linear(x[:, :2], w, None, 5), "it was packed from 5 x 3"),
        (lambda x, w: ops.packed_linear(x.double(), w, None, 5), "input and weight"),
        (lambda x, w: ops.packed_linear(x[0, 0], w, None, 5), "at least one dimension"),
        (lambda x, w: ops.packed_linear(x, w, x[0], 5), "packed_linear: "),
        (lambda x, w: ops.packed_linear(x, w, x[0, 0].half(), 5), "input and bias"),
        (lambda x, w: ops.packed_linear(x, w, None, 5, "swish"), "activation must be"),
        (lambda x, w: ops.packed_linear(x, w, None, 5, "none", x), "packed_linear: "),
        (lambda x, w: ops.unpack_weight(w, 5, 3, torch.tensor([5])), "index 5 is out"),
        (lambda x, w: ops.unpack_weight(w, 5, 3, x), "rows must be int32 or int64"),
    ],
)
def test_errors(call, message):
    with pytest.raises((RuntimeError, ValueError, IndexError), match=message):
        call(torch.ones(2, 3), ops.pack_weight(torch.ones(5, 3)))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_derivatives(activation):
    packed = ops.pack_weight(torch.randn(4, 3).double())
    given = [torch.randn(shape).double().requires_grad_() for shape in ((2, 2, 3), (4,), (2, 4))]

    def layer(x, bias, residual):
        return ops.packed_linear(x, packed, bias, 4, activation, residual)

    assert torch.autograd.gradcheck(layer, given, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(layer, given)


def test_opcheck():
    weight = torch.randn(20, 7)
    packed, x = ops.pack_weight(weight), torch.randn(2, 3, 7, requires_grad=True)
    torch.library.opcheck(ops.pack_weight.default, (weight,))
    torch.library.opcheck(ops.unpack_weight.default, (packed, 20, 7, torch.tensor([3, 4])))
    torch.library.opcheck(ops.packed_linear.default, (x, packed, torch.randn(20), 20, "silu"))
