"""Convolutions with int16 and int8 weights."""

import copy
import io
import itertools
import pickle

import pytest
import support
import torch
import transformers
from int16 import USUAL_ERROR, error
from torch import nn

import myops

ops = torch.ops.myops
ERRORS = {"int16": USUAL_ERROR, "int8": 0.013}

pytestmark = [pytest.mark.cpu_kernels, pytest.mark.parametrize("weights", ERRORS)]


def convolutions():
    return nn.ModuleDict(
        {
            "line": nn.Conv1d(80, 64, 3, 2, 1),
            "plane": nn.Conv2d(33, 70, (3, 5), padding=(1, 3), dilation=(2, 1)),
            "point": nn.Conv2d(130, 64, 1).to(memory_format=torch.channels_last),
            "last": nn.Conv2d(32, 64, 3, padding=1).to(memory_format=torch.channels_last),
            "strided": nn.Conv2d(128, 80, 3, 2, 1),
            "dilated": nn.Conv1d(256, 64, 3, dilation=2, padding=3),
            "square": nn.Conv2d(128, 256, 3, padding=1),
            "volume": nn.Conv3d(16, 64, 2),
        }
    ).requires_grad_(False)


def input_for(layer):
    return torch.randn(3, layer.in_channels, *[9] * len(layer.kernel_size))


@pytest.mark.parametrize("ratio", [1, 1000])
def test_convolutions(weights, ratio):
    plain = convolutions()
    for layer in plain.values():
        layer.weight[:, 3] /= ratio
    packed = myops.pack(copy.deepcopy(plain), weights)
    assert all(layer.weight.matrix.format.name == weights for layer in packed.values())
    for name, layer in plain.items():
        x = input_for(layer)
        x[:, 3] *= ratio
        precise, got = copy.deepcopy(layer).double(), packed[name](x.requires_grad_())
        expected = precise(x.double())
        assert got.stride() == layer(x).stride()
        assert ERRORS[weights] / 5 < error(got.detach(), expected.detach()) < ERRORS[weights]
        assert torch.equal(packed[name](x[1]), got[1])
        assert torch.equal(packed[name](x.movedim(1, -1).contiguous().movedim(-1, 1)), got)
        assert (
            error(*(torch.autograd.grad(y.sum(), x)[0] for y in (got, expected))) < ERRORS[weights]
        )


def test_which_convolutions_keep_their_values(weights):
    model = nn.Sequential(
        nn.ConvTranspose2d(64, 64, 3), nn.Conv2d(128, 128, 3, groups=128), nn.Conv2d(3, 64, 7)
    )
    packed = myops.pack(nn.ModuleList([copy.deepcopy(model), nn.Linear(512, 512)]), weights)
    assert all(torch.equal(a.weight, b.weight) for a, b in zip(packed[0], model, strict=True))
    with pytest.raises(RuntimeError, match="a quantized weight needs one group"):
        saved = ops.quantize_weight(torch.ones(4, 2), int(weights[3:]))
        ops.packed_convolution(
            torch.ones(1, 4, 3), saved, None, [4, 2, 1], [1], [0], [1], False, [0], 2
        )


def test_a_convolutions_weight_serves_other_calls_but_no_other_layer(weights):
    layer = myops.pack(nn.Conv2d(64, 64, (1, 4)), weights).requires_grad_(False)
    x, values = torch.randn(1, 128, 5, 5), layer.weight.unpack()
    for call in (
        lambda weight: nn.functional.conv_transpose2d(x[:, :64], weight),
        lambda weight: nn.functional.conv2d(x, weight, None, (1, 1), (0, 0), (1, 1), 2),
    ):
        torch.testing.assert_close(call(layer.weight), call(values))
    for other in (nn.Conv2d(64, 64, (4, 1)), nn.Conv2d(256, 64, 1), nn.Linear(256, 64)):
        with pytest.raises(RuntimeError, match=r"saved as a weight of \(64, 64, 1, 4\)"):
            myops.pack(other, weights).load_state_dict(layer.state_dict())


def test_convolutions_are_saved_converted_and_written(weights):
    packed = myops.pack(convolutions(), weights)
    torch.save(packed.state_dict(), file := io.BytesIO())
    copies = [pickle.loads(pickle.dumps(packed)), copy.deepcopy(packed)]
    for device, assign in (("cpu", False), ("cpu", True), ("meta", True)):
        with torch.device(device):
            copies.append(myops.pack(convolutions(), weights))
        copies[-1].load_state_dict(torch.load(io.BytesIO(file.getvalue())), assign=assign)
    for other, (name, layer) in itertools.product(copies, packed.items()):
        x = input_for(layer)
        assert other[name].weight.stride() == layer.weight.stride()
        assert other[name].weight.matrix.bits == int(weights[3:]) and torch.equal(
            other[name](x), layer(x)
        )
    turned = copy.deepcopy(packed.plane).to(memory_format=torch.channels_last)
    assert turned.weight.is_contiguous(memory_format=torch.channels_last)
    assert turned.weight.matrix.bits == int(weights[3:]) and torch.equal(
        turned.weight, packed.plane.weight
    )
    with pytest.raises(RuntimeError, match="cannot load weight: it was saved as"):
        packed.last.load_state_dict(packed.line.state_dict())
    expected = packed.line.weight.unpack() + 1e-7
    with pytest.warns(UserWarning, match=f"floats were written to the {weights} weight"):
        packed.line.weight += 1e-7
    assert torch.equal(packed.line.weight, expected)


@pytest.mark.parametrize("channels, stride, side", [(128, 2, 9), (128, 1, 7), (48, 1, 30)])
def test_a_nan_reaches_only_its_windows(weights, channels, stride, side):
    plain = nn.Conv2d(channels, 128, 3, stride, 1).requires_grad_(False)
    packed, x = myops.pack(copy.deepcopy(plain), weights), torch.randn(2, channels, side, side)
    clean = packed(x)
    x[0, 5, 3, 4] = torch.nan
    with support.threads(3):
        got = packed(x)
    assert torch.equal(got.isnan(), plain(x).isnan()) and torch.equal(got[1], clean[1])


def test_an_input_of_one_sign_loses_no_more_than_another(weights):
    plain = nn.Conv2d(128, 128, 1, bias=False).requires_grad_(False)
    packed, x = myops.pack(copy.deepcopy(plain), weights), torch.randn(1, 128, 9, 9) + 5
    assert error(packed(x), plain(x)) < ERRORS[weights]


def test_a_weight_whose_balance_differs_from_tap_to_tap(weights):
    weight, x = torch.randn(64, 128, 2), torch.randn(1, 128, 40)
    weight[:, 3, 0] /= 50
    saved = ops.quantize_weight(weight.mT.flatten(1), int(weights[3:]))
    got = ops.packed_convolution(x, saved, None, weight.shape, [1], [0], [1], False, [0], 1)
    assert error(got, nn.functional.conv1d(x, weight)) < ERRORS[weights]


def test_a_checkpoint_with_floats_for_its_convolutions_keeps_them(weights):
    plain = nn.Sequential(nn.Conv1d(64, 64, 3), nn.Linear(64, 64))
    saved = myops.pack(copy.deepcopy(plain), weights, exclude="0").state_dict()
    loaded = myops.pack(copy.deepcopy(plain), weights)
    loaded.load_state_dict(saved)
    assert torch.equal(loaded[0].weight, plain[0].weight) and loaded[1].weight.matrix.bits


def test_transformers_saves_and_loads_them(weights, tmp_path):
    config = transformers.ResNetConfig(depths=[1], hidden_sizes=[256])
    transformers.ResNetModel(config).save_pretrained(tmp_path / "plain")
    load, x = transformers.AutoModel.from_pretrained, torch.randn(1, 3, 40, 40)
    model = load(tmp_path / "plain", quantization_config=myops.QuantizationConfig(weights))
    formats = [entry.format for entry in myops.describe(model).entries]
    assert formats.count(weights) == (4 if weights == "int16" else 1)  # three layers are shallow
    assert formats.count("int16") == (4 if weights == "int16" else 3)
    model.save_pretrained(tmp_path / "quantized")
    with torch.no_grad():
        got, right = model(x).pooler_output, load(tmp_path / "plain")(x).pooler_output
        assert torch.equal(load(tmp_path / "quantized")(x).pooler_output, got)
    assert 0 < error(got, right) < 2 * ERRORS[weights]
