"""No bit depends on the plan: on the threads, which then share packed operands, or on the caches.

tests/other_cpus/check_plans.cpp counts the work of those plans.
"""

import pytest
import support
import torch
from convolutions import channels_last

from myops._library import control, ops

pytestmark = pytest.mark.cpu_kernels

DTYPES = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)


def assert_the_same_by_any_plan(call):
    with support.threads(1):
        expected = call()
    for threads in (7, 48):
        with support.threads(threads):
            torch.testing.assert_close(call(), expected, rtol=0, atol=0, equal_nan=True)
    with support.processor("intel", l1_bytes=64 << 10, l2_bytes=2 << 20), support.threads(5):
        torch.testing.assert_close(call(), expected, rtol=0, atol=0, equal_nan=True)


@DTYPES
@pytest.mark.parametrize("bits", [None, 8, 4])
@pytest.mark.parametrize("rows, features", [(1, 3000), (5, 700), (40, 300), (230, 130)])
def test_linear_layers(dtype, bits, rows, features):
    def pack(weight):
        return ops.quantize_weight(weight, bits) if bits else ops.pack_weight(weight)

    x, bias = torch.randn(rows, 777).to(dtype), torch.randn(features).to(dtype)
    x[0, 700] = 2.0**-130  # which the bfloat16 kernel would flush
    weights = [pack(torch.randn(features, 777).to(dtype)) for _ in range(5)]
    assert_the_same_by_any_plan(
        lambda: (
            ops.packed_linear(x, weights[0], bias, features, "gelu"),
            control.merged_linear(x, weights, [bias] * 5, [features] * 5),
            control.merged_linear(x, weights[:2], [bias, None], [features] * 2, "silu"),
        )
    )


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.bfloat16, torch.complex64, torch.int64], ids=str
)
def test_products(dtype):
    a, b = (torch.randn(3, 150, 301) * 9).to(dtype), (torch.randn(3, 301, 170) * 9).to(dtype)
    assert_the_same_by_any_plan(
        lambda: (
            ops.mm(a[0], b[0]),
            ops.mm(a[0].T.contiguous().T, b[0].T.contiguous().T),
            ops.bmm(a, b),
            ops.addbmm(b[0, 0], a, b),
        )
    )


@DTYPES
@pytest.mark.parametrize("layout", [torch.Tensor.contiguous, channels_last])
@pytest.mark.parametrize("groups, transposed", [(1, False), (1, True), (2, False), (96, False)])
def test_convolutions(dtype, layout, groups, transposed):
    x = layout(torch.randn(1, 96, 14, 14).to(dtype))
    weight, wide = layout(torch.randn(96, 96 // groups, 3, 3).to(dtype)), torch.randn(96)
    panels = ops.pack_weight(weight.movedim(1, -1).flatten(1))
    geometry = [1], [1], [1], transposed, [0], groups

    def results():
        yield ops.convolution(x, weight, None, *geometry)
        yield ops.convolution_backward(x, x, weight, None, *geometry, [True, True, False])[:2]
        yield ops.packed_convolution(x, panels, None, weight.shape, *geometry, False, "silu", x)
        if groups == 1 and not transposed:
            rest = False, "relu", x, wide
            yield control.folded_convolution(x, panels, wide, weight.shape, *geometry, *rest)

    assert_the_same_by_any_plan(lambda: list(results()))


@DTYPES
@pytest.mark.parametrize("keys", [300, 1300])
def test_a_few_queries_whose_blocks_of_keys_are_tasks(dtype, keys):
    query = torch.randn(1, 6, 2, 64).to(dtype) * 3
    key, value = torch.randn(2, 1, 2, keys, 64).to(dtype)
    mask = torch.zeros(2, keys, dtype=dtype)
    mask[0, :140] = mask[:, 128:256] = -torch.inf
    value[0, 0, 200] = value[0, 1, 290] = key[0, 0, 3] = torch.nan
    attend = ops._scaled_dot_product_flash_attention_for_cpu
    assert_the_same_by_any_plan(
        lambda: (
            attend(query, key, value, attn_mask=mask),
            attend(query, key[..., 4:, :], key[..., 4:, :]),
        )
    )
