"""The messages of refused calls. EXPECTTEST_ACCEPT=1 rewrites them."""

# ruff: noqa: E501
import pytest
import torch
from expecttest import assert_expected_inline
from torch import ones

import myops

INTEGERS = torch.tensor([1, 0])


def refusal(name, *arguments, **options):
    """Our message, after checking that ATen raises the same type."""
    with pytest.raises(Exception) as ours:
        getattr(myops, name)(*arguments, **options)
    if twin := getattr(torch.Tensor if name.endswith("_") else torch, name, None):
        with pytest.raises(ours.type):
            twin(*arguments, **options)
    return f"{ours.typename}: {ours.value}\n"


def test_products():
    messages = [
        refusal("mm", ones(2, 3), ones(4, 5)),
        refusal("mm", ones(2), ones(2, 2)),
        refusal("mm", ones(2, 2), ones(2, 2).double()),
        refusal("mm", ones(2, 2).bool(), ones(2, 2).bool()),
        refusal("mm", ones(2, 2), ones(2, 2), out=ones(2, 2).double()),
        refusal("addmm", ones(3), ones(2, 2), ones(2, 2)),
        refusal("addmm_", ones(2), ones(2, 2), ones(2, 2)),
        refusal("addmv", ones(2), ones(2, 3), ones(2)),
        refusal("addr", ones(2, 2), ones(2, 1), ones(2)),
        refusal("bmm", ones(2, 3, 4), ones(3, 4, 5)),
        refusal("addbmm", ones(1), ones(2, 3, 4), ones(4, 5)),
        refusal("match", ones(2, 3), ones(2, 2, 2)),
    ]
    assert_expected_inline(
        "".join(messages),
        """\
RuntimeError: myops.mm: self and mat2 shapes cannot be multiplied (2x3 and 4x5)
RuntimeError: myops.mm: self must be a matrix, but its size is [2]
RuntimeError: myops.mm: self and mat2 must have the same dtype, but got Float and Double
NotImplementedError: myops.mm: not implemented for 'Bool'
RuntimeError: myops.mm: Expected out tensor to have dtype float, but got double instead
RuntimeError: myops.addmm: self of size [3] cannot be expanded to the product's size [2, 2]
RuntimeError: myops.addmm: Bad in-place call: input tensor size [2] and output tensor size [2, 2] should match
RuntimeError: myops.addmv: mat and vec shapes cannot be multiplied (2x3 and 2)
RuntimeError: myops.addr: Expected 1-D vec1 and vec2, but their sizes are [2, 1] and [2]
RuntimeError: myops.bmm: self and mat2 shapes cannot be multiplied (2x3x4 and 3x4x5)
IndexError: myops.addbmm: batch2 must be a 3D tensor, but its size is [4, 5]
RuntimeError: myops.match: the rows of m1 have 3 elements, but those of m2 have 4
""",
    )


def test_elementwise():
    messages = [
        refusal("add", ones(2), ones(3)),
        refusal("add_", INTEGERS, 0.5),
        refusal("add", INTEGERS, INTEGERS, alpha=0.5),
        refusal("mul_", ones(1), ones(2)),
        refusal("div", INTEGERS, INTEGERS, rounding_mode="floor"),
        refusal("div", ones(2), 2, rounding_mode="up"),
        refusal("pow", INTEGERS, -1),
        refusal("bitwise_and", ones(2), ones(2)),
        refusal("clamp", ones(2)),
        refusal("exp_", ones(1).expand(2)),
    ]
    assert_expected_inline(
        "".join(messages),
        """\
RuntimeError: myops.add: The size of tensor a (2) must match the size of tensor b (3) at non-singleton dimension 0
RuntimeError: myops.add: result type Float can't be cast to the desired output type Long
RuntimeError: myops.add: For integral input tensors, argument alpha must not be a floating point number.
RuntimeError: myops.mul: output with shape [1] doesn't match the broadcast shape [2]
RuntimeError: myops.div: ZeroDivisionError: integer division by zero
RuntimeError: myops.div: div expected rounding_mode to be one of None, 'trunc', or 'floor' but found 'up'
RuntimeError: myops.pow: Integers to negative integer powers are not allowed.
NotImplementedError: myops.bitwise_and: not implemented for 'Float'
RuntimeError: myops.clamp: At least one of 'min' or 'max' must not be None
RuntimeError: myops.exp: unsupported operation: more than one element of the written-to tensor refers to a single memory location. Please clone() the tensor before performing the operation.
""",
    )


def test_the_others():
    messages = [
        refusal("cat", []),
        refusal("cat", [ones(2, 3), ones(3, 3)], 1),
        refusal("cat", [ones(2)], 1),
        refusal("fill_", ones(2), ones(2)),
        refusal("normal_", ones(2), 0, -1),
        refusal("empty", 2, -3),
    ]
    assert_expected_inline(
        "".join(messages),
        """\
ValueError: myops.cat: expected a non-empty list of Tensors
RuntimeError: myops.cat: Sizes of tensors must match except in dimension 1. Expected size 2 but got size 3 for tensor number 1 in the list.
IndexError: myops.cat: Dimension out of range (expected to be in range of [-1, 0], but got 1)
RuntimeError: myops.fill: fill_ only supports 0-dimension value tensor but got tensor with 1 dimensions.
RuntimeError: myops.normal: normal expects std >= 0.0, but found std -1
RuntimeError: myops.empty: Trying to create tensor with negative dimension -3: [2, -3]
""",
    )


@pytest.mark.parametrize("name", ["add", "mm", "match"])
def test_mixed_devices(name):
    with pytest.raises(
        RuntimeError, match=rf"myops\.{name}: Expected all tensors to be on the same device"
    ):
        getattr(myops, name)(ones(2, 2), ones(2, 2, device="meta"))


@pytest.mark.parametrize(
    "call", [myops.exp, myops.normal_, lambda x: myops.mm(x, x), lambda x: myops.cat([x])]
)
def test_a_freed_storage(call):
    x = ones(4, 4)
    x.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="its storage holds 0"):
        call(x)
