"""The operators on quantized weights, and their format as docs/quantization.md gives it."""

import hashlib
import random
import struct

import numpy as np
import pytest
import support
import torch

from myops._library import control, ops

pytestmark = [pytest.mark.cpu_kernels, pytest.mark.parametrize("bits", [8, 4])]

DTYPES = (torch.float32, torch.bfloat16, torch.float16)
HADAMARD = np.array([[(-1) ** (i & j).bit_count() for j in range(64)] for i in range(64)])
LEVELS = np.array([round(u * (5.76 + 0.035 * u * u)) for u in range(-8, 8)])


def decoded(saved):
    data = saved.numpy().tobytes()
    magic, version, bits, n, k, *checksum = struct.unpack_from("<4sIqqqQQ", data)
    words = np.frombuffer(data[:32] + bytes(16) + data[48:], "<u4").astype(np.uint64)
    assert (magic, version, checksum) == (b"myqw", 1, [words.sum(), words.cumsum().sum()])
    lines = iter(np.frombuffer(data, np.uint8)[64:].reshape(-1, 16, 4))
    size, panels = 8 * bits, []
    for _ in range(0, n, 16):
        groups = []
        for number, first in enumerate(range(0, k, size)):
            if number % 2 == 0:
                scales = (next(lines).ravel().view("<u2").astype("<u4") << 16).view("<f4")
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
    return torch.from_numpy(np.vstack(panels)[:n])


def error(got, expected):
    return float((got.double() - expected).norm() / expected.double().norm())


def test_the_format_and_its_error(bits):
    for n, k in ((1, 37), (17, 64), (40, 203), (16, 129), (300, 1)):
        weight = torch.randn(k, n).T if n % 2 else torch.randn(n, k)
        saved = ops.quantize_weight(weight, bits)
        assert saved.shape == ops.quantize_weight(weight.to("meta"), bits).shape
        assert control.describe_quantized(saved) == [bits, n, k]
        values = decoded(saved)
        assert error(values, weight) < (0.007 if bits == 8 else 0.095)
        rows = torch.randint(n, (2, 3))
        for dtype in DTYPES:
            assert torch.equal(
                ops.unpack_weight(saved, n, k, None, dtype), values.float().to(dtype)
            )
            assert torch.equal(
                ops.unpack_weight(saved, n, k, rows, dtype), values.float().to(dtype)[rows]
            )


def test_every_processor_writes_the_bytes_of_version_1(bits):
    weight = (torch.arange(21 * 150).view(21, 150) ** 2 % 251 - 125) / 64
    for dtype in DTYPES:
        digest = hashlib.sha256(ops.quantize_weight(weight.to(dtype), bits).numpy()).hexdigest()
        assert digest[:16] == {8: "fef9adde5fba7424", 4: "05756a88cc3d91b3"}[bits]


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
    x, saved = torch.randn(450, 333), ops.quantize_weight(torch.randn(200, 333), bits)
    x[7, 5], x[8, 300] = float("nan"), float("inf")
    whole = ops.packed_linear(x, saved, None, 200)
    assert whole.isnan().all(1).nonzero().tolist() == [[7], [8]] and whole[9:].isfinite().all()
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
    x, saved = (
        torch.randn(3, 70).bfloat16().requires_grad_(),
        ops.quantize_weight(torch.randn(9, 70), bits),
    )
    ops.packed_linear(x, saved, None, 9).sum().backward()
    assert error(x.grad, decoded(saved).sum(0).expand(3, 70)) < 0.01
    torch.library.opcheck(ops.packed_linear.default, (x, saved, None, 9))


@pytest.mark.parametrize("rows", [1, 13, 100])
def test_merged_layers_give_the_bits_of_single_ones(bits, rows):
    x, sizes = torch.randn(rows, 520), [130, 130, 70]
    biases = [torch.randn(260)[::2], None, torch.randn(70)]
    kinds = [ops.pack_weight, lambda own: ops.quantize_weight(own, bits)]
    for chosen in ([0, 0, 0], [1, 1, 1], [1, 0, 1]):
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
