"""weights="int16": what it has beyond the other formats."""

import copy

import pytest
import torch
from int16 import BOUND, USUAL_ERROR, assert_same_specials, error, group_norms
from packed_models import formats_in
from torch import nn

import myops
from myops._library import ops
from myops.testing import compare

pytestmark = pytest.mark.cpu_kernels


def test_the_bound_holds_in_the_harness():
    """Under 16 output features a weight has no balance."""
    compare(
        lambda x, weight: ops.packed_linear(x, ops.quantize_weight(weight, 16), None, len(weight)),
        nn.functional.linear,
        examples=[
            ((torch.randn(m, k), torch.randn(15, k)), {}) for m, k in ((1, 40), (7, 129), (50, 700))
        ],
        dtypes=[torch.float32],
        ulps=BOUND * 2**24,
        sums=lambda x, weight: group_norms(x, weight.T),
        meta=False,
        gradients=False,
        batch_invariant=[0],
    )


@pytest.mark.parametrize("rows", [7, 11, 60])
def test_inputs_that_are_not_finite_give_what_floats_give(rows):
    x, weight = torch.randn(rows, 301), torch.randn(70, 301)
    weight[:, 7], weight[3] = 0, 0
    x[0, 5], x[1, 300], x[2, 7], x[3, 10:12], x[4] = (
        torch.nan,
        -torch.inf,
        torch.inf,
        torch.inf,
        torch.inf,
    )
    x[5, 0], x[5, 200] = torch.inf, torch.inf
    saved = ops.quantize_weight(weight, 16)
    expected = x.double() @ ops.unpack_weight(saved, 70, 301).double().T
    got = ops.packed_linear(x, saved, None, 70)
    assert_same_specials(got, expected)
    assert_same_specials(ops.packed_linear(x[3], saved, None, 70), expected[3])
    assert error(got[6:], expected[6:]) < USUAL_ERROR


@pytest.mark.parametrize("of_input, of_weight", [(1e37, 1e-37), (1e-38, 1e29), (1e20, 1e-40)])
def test_the_ends_of_the_range(of_input, of_weight):
    x, weight = torch.randn(9, 200) * of_input, torch.randn(20, 200) * of_weight
    got = ops.packed_linear(x, ops.quantize_weight(weight, 16), None, 20)
    assert error(got, x.double() @ weight.double().T) < USUAL_ERROR


def test_halves_of_a_group_are_balanced():
    scales = torch.tensor([1.0, 1000.0]).repeat_interleave(64).repeat(2)
    x, weight = torch.randn(9, 256) * scales, torch.randn(64, 256) / scales
    got = ops.packed_linear(x, ops.quantize_weight(weight, 16), None, 64)
    assert error(got, x.double() @ weight.double().T) < 2 * USUAL_ERROR


def test_tables_have_16_bits():
    tokens = torch.randint(1000, (5, 7))
    for table in (
        nn.Embedding(1000, 203),
        *(nn.EmbeddingBag(1000, 70, mode=m) for m in ("sum", "max")),
    ):
        packed = myops.pack(copy.deepcopy(table), "int16")
        assert formats_in(packed) == {"weight": "int16"}
        assert myops.describe(packed).bytes < 0.53 * table.weight.nbytes
        assert 0 < error(packed(tokens).detach(), table(tokens).detach()) < 4e-5


def test_a_table_of_tiny_values():
    values = torch.randn(20, 70) * 1e-32
    assert error(ops.unpack_weight(ops.quantize_weight(values, 16, True), 20, 70), values) < 4e-5
