"""The operators that the passes call between linear layers, against their parts."""

import itertools

import pytest
import support
import torch

from myops._library import control, ops

pytestmark = pytest.mark.cpu_kernels


def layer(features, inputs, bits, dtype, is_balanced=False):
    weight = torch.randn(features, inputs).sign() * (1 + torch.rand(features, inputs))
    weight = (weight * torch.rand(inputs) if is_balanced else weight).to(dtype)
    return ops.quantize_weight(weight, bits) if bits else ops.pack_weight(weight)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("bits", [0, 8, 4])
@pytest.mark.parametrize("is_balanced", [False, True])
def test_a_quantized_result_gives_the_same_bits(is_balanced, bits, dtype):
    for rows, width, threads in itertools.product((1, 5, 37, 400), (33, 200, 1088), (1, 3)):
        x = torch.randn(rows, 96, dtype=dtype)
        first, gate = (layer(width, 96, own, dtype) for own in (8, 0))
        reader, other = layer(48, width, bits, dtype, is_balanced), layer(48, width, 8, dtype)
        for weights, options in (
            ([first], {"activation": "gelu"}),
            ([gate, first], {"gate": "silu"}),
        ):
            arguments = x, weights, [None] * len(weights), [width] * len(weights)
            plain = control.merged_linear(*arguments, **options)
            with support.threads(threads):
                vector = control.merged_linear(*arguments, **options, reader=reader)
                assert torch.equal(vector[-plain.numel() :].view_as(plain), plain)
                following = [reader, other], [None, None], [48, 48]
                # With zeros for floats, only the quantized rows can give the result.
                zeros = control.merged_linear(torch.zeros_like(plain), *following, quantized=vector)
                got = control.merged_linear(plain, *following, quantized=vector)
            assert torch.equal(got, control.merged_linear(plain, *following))
            served = 96 if bits == 8 and not is_balanced else 48 if bits else 0
            assert torch.equal(zeros[:, :served], got[:, :served]) and not zeros[:, served:].any()


def test_a_gate_allows_no_other_activation():
    x, weights = torch.randn(2, 8), [layer(4, 8, 0, torch.float32)] * 2
    with pytest.raises(RuntimeError, match="there can be no other"):
        control.merged_linear(x, weights, [None] * 2, [4, 4], gate="silu", activation="gelu")


@pytest.mark.parametrize("centres", [False, True])
def test_a_fused_norm(centres):
    for rows, width in itertools.product((1, 70), (40, 384, 5000)):
        x, addend = torch.randn(2, rows, width)
        scale, weight, bias = torch.randn(3, width)
        reader, bias = layer(16, width, 8, x.dtype, centres), bias if centres else None
        with support.threads(3):
            vector = control.fused_norm(x, addend, scale, weight, bias, 1e-5, centres, reader)
        total, result = vector[-2 * x.numel() :].view(2, rows, width)
        torch.testing.assert_close(total, x + addend * scale)
        expected = (
            ops.native_layer_norm(total, [width], weight, bias, 1e-5)[0]
            if centres
            else ops.rms_norm(total, [width], weight, 1e-5)
        )
        assert torch.equal(result, expected)
        got = control.merged_linear(torch.zeros_like(x), [reader], [None], [16], quantized=vector)
        assert torch.equal(got, ops.packed_linear(result, reader, None, 16))


@pytest.mark.parametrize("rows", [1, 5, 70, 500])
def test_a_norm_quantizes_for_each_reader(rows):
    x, kinds = torch.randn(rows, 200), [(8, False), (8, True), (4, True)]
    for chosen in itertools.product(kinds, repeat=3):
        readers = [layer(80, 200, bits, x.dtype, is_balanced) for bits, is_balanced in chosen]
        vector = control.fused_norm(x, None, None, None, None, 1e-5, False, *readers)
        result = vector[-x.numel() :].view_as(x)
        for count, gate in ((3, None), (2, "silu")):
            layers = readers[:count], [None] * count, [80] * count, gate
            with support.threads(count):
                got = control.merged_linear(torch.zeros_like(x), *layers, quantized=vector)
            assert torch.equal(got, control.merged_linear(result, *layers))


def test_ragged_attention():
    shown = torch.rand(6, 40) < torch.tensor([[0.0], [0.1], [0.5], [1.0], [0.9], [0.0]])
    shown[5, 30:] = True
    query, key, value = (torch.randn(6, heads, 40, 24) for heads in (4, 2, 2))
    mask = torch.randn(6, 4, 40, 40).masked_fill(~shown[:, None, None], -torch.inf)
    expected = torch.nn.functional.scaled_dot_product_attention(
        query, key, value, mask, enable_gqa=True
    )

    def packed(tensor):
        return tensor.transpose(1, 2)[shown].transpose(0, 1)[None]

    starts = torch.cat([torch.zeros(1).long(), shown.sum(1).cumsum(0)])
    operands, positions = (
        [*map(packed, (query, key, value)), mask],
        shown.nonzero()[:, 1].contiguous(),
    )
    with support.threads(2):
        got = control.ragged_attention(*operands, starts, positions, None)
    torch.testing.assert_close(got, packed(expected))
    for bad in ((starts + 1, positions), (starts, positions + 40), (starts, positions.flip(0))):
        with pytest.raises(RuntimeError, match="do not describe the tokens"):
            control.ragged_attention(*operands, *bad, None)
