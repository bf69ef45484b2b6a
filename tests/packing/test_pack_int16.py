"""weights="int16": what it has beyond the other formats."""

import copy
import io
import itertools
import pickle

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


def convolutions():
    return nn.ModuleDict(
        {
            "line": nn.Conv1d(80, 64, 3, 2, 1),
            "plane": nn.Conv2d(33, 70, (3, 5), padding=(1, 3), dilation=(2, 1)),
            "point": nn.Conv2d(130, 64, 1).to(memory_format=torch.channels_last),
            "last": nn.Conv2d(32, 64, 3, padding=1).to(memory_format=torch.channels_last),
            "volume": nn.Conv3d(16, 64, 2),
        }
    ).requires_grad_(False)


def input_for(layer):
    return torch.randn(3, layer.in_channels, *[9] * len(layer.kernel_size))


@pytest.mark.parametrize("ratio", [1, 1000])
def test_convolutions(ratio):
    plain = convolutions()
    for layer in plain.values():
        layer.weight[:, 3] /= ratio
    packed = myops.pack(copy.deepcopy(plain), "int16")
    assert set(formats_in(packed).values()) == {"int16"}
    for name, layer in plain.items():
        x = input_for(layer)
        x[:, 3] *= ratio
        precise, got = copy.deepcopy(layer).double(), packed[name](x.requires_grad_())
        expected = precise(x.double())
        assert got.stride() == layer(x).stride()
        assert 3e-5 < error(got.detach(), expected.detach()) < USUAL_ERROR
        assert torch.equal(packed[name](x[1]), got[1])
        assert torch.equal(packed[name](x.movedim(1, -1).contiguous().movedim(-1, 1)), got)
        assert error(*(torch.autograd.grad(y.sum(), x)[0] for y in (got, expected))) < USUAL_ERROR


def test_which_convolutions_keep_their_values():
    model = nn.Sequential(
        nn.ConvTranspose2d(64, 64, 3), nn.Conv2d(128, 128, 3, groups=128), nn.Conv2d(3, 64, 3)
    )
    packed = myops.pack(nn.ModuleList([copy.deepcopy(model), nn.Linear(512, 512)]), "int16")
    assert all(torch.equal(a.weight, b.weight) for a, b in zip(packed[0], model, strict=True))
    with pytest.raises(RuntimeError, match="a quantized weight needs one group"):
        saved = ops.quantize_weight(torch.ones(4, 2), 16)
        ops.packed_convolution(
            torch.ones(1, 4, 3), saved, None, [4, 2, 1], [1], [0], [1], False, [0], 2
        )


def test_a_convolutions_weight_serves_other_calls_but_no_other_layer():
    layer = myops.pack(nn.Conv2d(64, 64, (1, 4)), "int16").requires_grad_(False)
    x, values = torch.randn(1, 128, 5, 5), layer.weight.unpack()
    for call in (
        lambda weight: nn.functional.conv_transpose2d(x[:, :64], weight),
        lambda weight: nn.functional.conv2d(x, weight, None, (1, 1), (0, 0), (1, 1), 2),
    ):
        torch.testing.assert_close(call(layer.weight), call(values))
    for other in (nn.Conv2d(64, 64, (4, 1)), nn.Conv2d(256, 64, 1), nn.Linear(256, 64)):
        with pytest.raises(RuntimeError, match=r"saved as a weight of \(64, 64, 1, 4\)"):
            myops.pack(other, "int16").load_state_dict(layer.state_dict())


def test_convolutions_are_saved_converted_and_written():
    packed = myops.pack(convolutions(), "int16")
    torch.save(packed.state_dict(), file := io.BytesIO())
    copies = [pickle.loads(pickle.dumps(packed)), copy.deepcopy(packed)]
    for device, assign in (("cpu", False), ("cpu", True), ("meta", True)):
        with torch.device(device):
            copies.append(myops.pack(convolutions(), "int16"))
        copies[-1].load_state_dict(torch.load(io.BytesIO(file.getvalue())), assign=assign)
    for other, (name, layer) in itertools.product(copies, packed.items()):
        x = input_for(layer)
        assert other[name].weight.stride() == layer.weight.stride()
        assert other[name].weight.matrix.bits == 16 and torch.equal(other[name](x), layer(x))
    turned = copy.deepcopy(packed.plane).to(memory_format=torch.channels_last)
    assert turned.weight.is_contiguous(memory_format=torch.channels_last)
    assert turned.weight.matrix.bits == 16 and torch.equal(turned.weight, packed.plane.weight)
    with pytest.raises(RuntimeError, match="cannot load weight: it was saved as"):
        packed.last.load_state_dict(packed.line.state_dict())
    expected = packed.line.weight.unpack() + 1e-7
    with pytest.warns(UserWarning, match="floats were written to the int16 weight"):
        packed.line.weight += 1e-7
    assert torch.equal(packed.line.weight, expected)
