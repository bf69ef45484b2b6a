"""The operators on quantized weights, and their format as the manual gives it."""

import hashlib
import itertools
import random
import struct

import numpy as np
import pytest
import support
import torch

from myops._library import control, ops

pytestmark = [pytest.mark.cpu_kernels, pytest.mark.parametrize("bits", [16, 8, 4])]

DTYPES = (torch.float32, torch.bfloat16, torch.float16)
HADAMARD = np.array([[(-1) ** (i & j).bit_count() for j in range(64)] for i in range(64)])
LEVELS = np.array([round(u * (5.76 + 0.035 * u * u)) for u in range(-8, 8)])


def bfloat16s(data):
    return (data.ravel().view("<u2").astype("<u4") << 16).view("<f4")


def decoded(saved):
    data = saved.numpy().tobytes()
    magic, version, bits, n, k, *checksum, is_balanced, is_table = struct.unpack_from(
        "<4sIqqqQQ??", data
    )
    words = np.frombuffer(data[:32] + bytes(16) + data[48:], "<u4").astype(np.uint64)
    assert (magic, version, checksum) == (b"myqw", 2, [words.sum(), words.cumsum().sum()])
    body, balance = np.split(np.frombuffer(data, np.uint8)[64:], [-2 * (k + -k % 64)])
    balance = bfloat16s(balance)[:k]
    assert is_balanced or (balance == 1).all()
    values = (decoded_table if is_table else decoded_pairs if bits == 16 else decoded_panels)(
        body, bits, n, k
    )
    return torch.from_numpy(values.astype(float) * balance)


def decoded_table(body, bits, n, k):
    row_bytes = k * bits // 8 + 2 * -(-k // 64)
    assert len(body) == n * row_bytes + -n * row_bytes % 64
    rows = body[: n * row_bytes].reshape(n, row_bytes)
    levels, scales = (part.copy() for part in np.hsplit(rows, [k * bits // 8]))
    return levels.view(f"<i{bits // 8}") * bfloat16s(scales).reshape(n, -1).repeat(64, 1)[:, :k]


def decoded_pairs(body, _, n, k):
    panels = []
    for lines in body.reshape(-(-n // 16), -1, 16, 4):
        groups = np.split(lines, range(65, len(lines), 65))
        levels = [np.hstack(group[1:].view("<i2")).astype(np.int64) for group in groups]
        assert all((own**2).sum(1).max() < 2**31 for own in levels)
        scaled = [
            own.astype("f4") * group[0].view("<f4")
            for own, group in zip(levels, groups, strict=True)
        ]
        panels.append(np.hstack(scaled))
    return np.vstack(panels)[:n, :k]


def decoded_panels(body, bits, n, k):
    lines = iter(body.reshape(-1, 16, 4))
    size, panels = 8 * bits, []
    for _ in range(0, n, 16):
        groups = []
        for number, first in enumerate(range(0, k, size)):
            if number % 2 == 0:
                scales = bfloat16s(next(lines))
            count = min(size, k - first)
            own = [next(lines).astype(int) for _ in range(0, count, 32 // bits)]
            parts = [
                [line - 128] if bits == 8 else [LEVELS[line & 15], LEVELS[line >> 4]]
                for line in own
            ]
            levels = np.hstack([part for line in parts for part in line])[:, :count]
            levels = levels @ HADAMARD if count == 64 else levels
            groups.append(levels * scales.reshape(2, 16, 1)[number % 2])
        panels.append(np.hstack(groups))
    assert next(lines, None) is None
    return np.vstack(panels)[:n]


def error(got, expected):
    return float((got.double() - expected).norm() / expected.double().norm())


def test_the_format_and_its_error(bits):
    sizes = (1, 37), (17, 64), (40, 203), (16, 129), (300, 1)
    for (n, k), spread, is_table in itertools.product(sizes, (0, 2), {False, bits != 4}):
        weight = torch.randn(k, n).T if n % 2 else torch.randn(n, k)
        weight *= (torch.randn(k) * spread * (n >= 16)).exp()
        saved = ops.quantize_weight(weight, bits, is_table)
        assert saved.shape == ops.quantize_weight(weight.to("meta"), bits, is_table).shape
        assert control.describe_quantized(saved) == [bits, n, k, is_table]
        values = decoded(saved)
        assert error(values, weight) < {16: 1e-4, 8: 0.007, 4: 0.095}[bits]
        rows = torch.randint(n, (2, 3))
        for dtype in DTYPES:
            assert torch.equal(
                ops.unpack_weight(saved, n, k, None, dtype), values.float().to(dtype)
            )
            assert torch.equal(
                ops.unpack_weight(saved, n, k, rows, dtype), values.float().to(dtype)[rows]
            )


def test_every_processor_writes_the_bytes_of_version_2(bits):
    weight = (torch.arange(21 * 150).view(21, 150) ** 2 % 251 - 125) / 64
    uneven = weight * 2.0 ** -(torch.arange(150) % 7)
    for dtype in DTYPES:
        saved = [
            ops.quantize_weight(values.to(dtype), bits, is_table)
            for values in (weight, uneven)
            for is_table in (False, bits != 4)
        ]
        digest = hashlib.sha256(torch.cat(saved).numpy()).hexdigest()
        assert (
            digest[:16]
            == {16: "4ae86b2689ff34a3", 8: "a19a1f37ac2971c8", 4: "205313435d1cbb3b"}[bits]
        )


def outliers(n, k, ratio, count):
    """Some features are `ratio` times larger, with weights that much smaller."""
    scales = torch.ones(k).index_fill(0, torch.randperm(k)[:count], ratio)
    return torch.randn(40, k) * scales, torch.randn(n, k) / scales


def error_of_layer(x, weight, bits):
    got = ops.packed_linear(x, ops.quantize_weight(weight, bits), None, len(weight))
    return error(got, x.double() @ weight.double().T)


USUAL_ERROR = {16: 1.3e-4, 8: 0.0115, 4: 0.085}


@pytest.mark.parametrize("ratio", [20, 1000, 1e9, 1e-3])
def test_features_of_unlike_scale(bits, ratio):
    """The few large weights stay four times the others."""
    for n, k, count in ((64, 256, 7), (16, 100, 1), (300, 4096, 1), (48, 512, 256)):
        found = error_of_layer(*outliers(n, k, ratio, count), bits)
        assert found < USUAL_ERROR[bits] * (1 if ratio > 1 else 1.6)


@pytest.mark.parametrize("size", [0, 1e-44, 1e-30, 1e-6])
def test_dead_features_cost_nothing(bits, size):
    x, weight = outliers(512, 256, 1000, 7)
    weight[:, 3::5] *= size
    weight[::3] = torch.randn(171, 256) * size  # dead rows know nothing of the scales
    weight[:, 1] = size * (torch.arange(512) == 4)
    x[:, 8] = 1e3 if size else 1e30
    assert error_of_layer(x, weight, bits) < USUAL_ERROR[bits]
    assert size or not ops.unpack_weight(ops.quantize_weight(weight, bits), 512, 256)[:, 8].any()


@pytest.mark.parametrize("ignored", [0, 1e-3, 0.1])
def test_rows_that_read_what_the_others_ignore(bits, ignored):
    for rows, size, step in itertools.product((1, 16, 64), (1, 0.1, 1e-3), (2, 64)):
        x, weight = torch.randn(2, 256, 256)
        weight[rows:, ::step] *= ignored
        weight[:rows] *= size
        got = ops.packed_linear(x, ops.quantize_weight(weight, bits), None, 256)
        for part in (slice(rows), slice(rows, None)):
            assert error(got[:, part], x.double() @ weight[part].double().T) < 2 * USUAL_ERROR[bits]


def test_a_few_large_rows_do_not_spoil_the_others(bits):
    x, weight = outliers(200, 256, 1000, 7)
    weight[:2] *= 1e4
    got = ops.packed_linear(x, ops.quantize_weight(weight, bits), None, 200)
    assert error(got[:, 2:], x.double() @ weight[2:].double().T) < USUAL_ERROR[bits]


def test_products_of_any_size_and_layout(bits):
    rng = random.Random(bits)
    for trial in range(60 // support.target.thin):
        m, n, k = (
            rng.choice(own)
            for own in ((1, 2, 5, 7, 13, 31, 200), (1, 15, 50, 64, 150), (40, 64, 97, 400))
        )
        dtype, activation = DTYPES[trial % 3], rng.choice(["none", "relu", "gelu"])
        saved = ops.quantize_weight(torch.randn(n, k) / k**0.5, bits)
        x = torch.randn(k, m).to(dtype).T if trial % 4 == 0 else torch.randn(m, k).to(dtype)
        bias, residual = (
            torch.randn(rng.choice([(n,), (m, 1), (m, n)])).to(dtype) for _ in range(2)
        )
        expected = x.double() @ decoded(saved).T + bias
        if activation != "none":
            expected = getattr(torch.nn.functional, activation)(expected)
        with support.threads(1 + trial % 3):
            got = ops.packed_linear(x, saved, bias, n, activation, residual)
        assert got.dtype == dtype
        torch.testing.assert_close(
            got.double(), expected + residual, atol=0.04, rtol=torch.finfo(dtype).eps
        )


def test_a_row_depends_on_neither_its_batch_nor_the_threads(bits):
    x, saved = torch.randn(450, 333), ops.quantize_weight(outliers(200, 333, 9, 9)[1], bits)
    x[7, 5], x[8, 300] = float("nan"), float("inf")
    whole = ops.packed_linear(x, saved, None, 200)
    assert whole[7].isnan().all() and (whole[8].isinf() if bits == 16 else whole[8].isnan()).all()
    assert whole[:7].isfinite().all() and whole[9:].isfinite().all()
    for threads, rows in ((1, 1), (2, 3), (3, 17), (2, 100), (5, 441)):
        with support.threads(threads):
            assert torch.equal(ops.packed_linear(x[9:][:rows], saved, None, 200), whole[9:][:rows])


@pytest.mark.parametrize("k", [60, 64, 20_000])
def test_no_sum_saturates(bits, k):
    """Each row's levels are all extreme: the first kind as it is, the second when rotated."""
    rows = torch.stack([torch.ones(k), (torch.arange(k) % 64 == 0).float()])
    rows = torch.cat([rows, -rows])
    got = ops.packed_linear(rows, ops.quantize_weight(rows, bits), None, 4)
    torch.testing.assert_close(got, rows @ rows.T, rtol=0.02, atol=0)


@pytest.mark.parametrize("of_input, of_weight", [(1e37, 1e-30), (1e-30, 1e29), (1e-10, 1e-10)])
def test_the_range_of_float32(bits, of_input, of_weight):
    x, saved = (
        torch.randn(3, 200) * of_input,
        ops.quantize_weight(torch.randn(20, 200) * of_weight, bits),
    )
    assert error(ops.packed_linear(x, saved, None, 20), x.double() @ decoded(saved).T) < 0.012


def test_zeros_and_empty_sizes(bits):
    for m, n, k in ((2, 3, 70), (0, 3, 5), (2, 0, 5), (2, 3, 0)):
        saved, bias = ops.quantize_weight(torch.zeros(n, k), bits), torch.randn(n)
        assert torch.equal(ops.unpack_weight(saved, n, k), torch.zeros(n, k))
        for x in (torch.zeros(m, k), torch.randn(m, k)):
            assert torch.equal(ops.packed_linear(x, saved, bias, n), bias.expand(m, n))


def test_an_inputs_gradient(bits):
    rng = random.Random(bits)
    packers = [
        lambda weight: ops.quantize_weight(weight, bits),
        lambda weight: ops.quantize_weight(weight, 8, True),
        lambda weight: ops.pack_weight(weight, bits == 8),
    ]
    for trial in range(54 // support.target.thin):
        m, n, k = map(rng.choice, ((1, 7, 150, 900), (1, 9, 130, 1500), (1, 70, 128, 333)))
        dtype = DTYPES[trial % 3]
        saved = rng.choice(packers)((torch.randn(n, k) * torch.rand(k) / n**0.5).to(dtype))
        x, g = torch.randn(m, k).to(dtype).requires_grad_(), torch.randn(n, m).to(dtype).T
        values, y = (
            ops.unpack_weight(saved, n, k, None, dtype),
            ops.packed_linear(x, saved, None, n),
        )
        assert error(y.detach(), x.detach().double() @ values.double().T) < 0.03
        with support.threads(1 + trial % 5):
            (got,) = torch.autograd.grad(y, x, g)
        eps = torch.finfo(dtype).eps
        torch.testing.assert_close(got.double(), g.double() @ values.double(), atol=1e-5, rtol=eps)
        assert torch.equal(control.packed_linear_backward(g[-1:], saved, k), got[-1:])
    torch.library.opcheck(ops.packed_linear.default, (x, saved, None, n))


@pytest.mark.parametrize("rows", [1, 13, 100])
def test_merged_layers_give_the_bits_of_single_ones(bits, rows):
    x, sizes = torch.randn(rows, 520), [130, 130, 70]
    biases = [torch.randn(260)[::2], None, torch.randn(70)]
    kinds = [
        ops.pack_weight,
        lambda weight: ops.quantize_weight(weight, bits),
        lambda weight: ops.quantize_weight(weight * torch.rand(520), bits),  # with a balance
        lambda weight: ops.quantize_weight(weight * torch.rand(520), 8, True),
    ]
    for chosen in ([0, 0, 0], [1, 1, 1], [1, 0, 1], [1, 1, 2], [2, 1, 1], [2, 2, 2], [3, 3, 1]):
        weights = [kinds[kind](torch.randn(n, 520)) for kind, n in zip(chosen, sizes, strict=True)]
        layers = list(zip(weights, biases, sizes, strict=True))
        single = [ops.packed_linear(x, *own) for own in layers]
        gated = ops.packed_linear(x, *layers[0], "silu") * single[1]
        for threads in (1, 2, 3):
            with support.threads(threads):
                assert torch.equal(
                    control.merged_linear(x, weights, biases, sizes), torch.cat(single, 1)
                )
                assert torch.equal(
                    control.merged_linear(x, weights[:2], biases[:2], sizes[:2], "silu"), gated
                )


def test_bad_arguments(bits):
    x = torch.ones(2, 5)
    saved = ops.quantize_weight(x, bits)
    for message, call in [
        ("quantize_weight: .*not finite", lambda: ops.quantize_weight(x / 0, bits)),
        ("quantize_weight: .*above 2", lambda: ops.quantize_weight(x * 1e31, bits)),
        ("quantize_weight: bits must be", lambda: ops.quantize_weight(x, bits + 1)),
        ("quantize_weight: .*not Double", lambda: ops.quantize_weight(x.double(), bits)),
        (
            "quantize_weight: .*too large",
            lambda: ops.quantize_weight(x[0, 0].expand(1 << 60, 1), bits),
        ),
        ("packed_linear: .*not Double", lambda: ops.packed_linear(x.double(), saved, None, 2)),
        ("packed_linear: .*from 2 x 5", lambda: ops.packed_linear(x, saved, None, 3)),
        ("packed_linear: .*cut short", lambda: ops.packed_linear(x, saved[:-1], None, 2)),
        ("packed_linear: .*no quantized", lambda: ops.packed_linear(x, saved[1:], None, 2)),
        (
            "unpack_weight: .*out of range",
            lambda: ops.unpack_weight(saved, 2, 5, torch.tensor([2])),
        ),
        ("merged_linear: .*for each", lambda: control.merged_linear(x, [saved], [], [2])),
        (
            "merged_linear: .*two layers",
            lambda: control.merged_linear(x, [saved], [None], [2], "relu"),
        ),
    ]:
        with pytest.raises((RuntimeError, ValueError, IndexError), match=message):
            call()
