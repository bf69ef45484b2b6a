"""myops.describe(model, reference=..., inputs=...)"""

import copy

import pytest
import torch
from packed_models import TOKENS, Tied
from torch import nn

import myops


class Fragile(nn.Module):
    """Most of `second`'s result cancels, so the output magnifies its error. `idle` never runs."""

    def __init__(self):
        super().__init__()
        self.first, self.second, self.idle = (nn.Linear(64, 64, bias=False) for _ in range(3))
        self.register_buffer("twin", self.second.weight.detach().T * 0.95)
        self.dropout = nn.Dropout()

    def forward(self, x, gain=1):
        x = self.dropout(self.first(x)).relu_()
        return {"values": (self.second(x) - x @ self.twin) * gain, "best": x.argmax()}


def error(got, expected):
    return float((got - expected).detach().norm() / expected.detach().norm())


def test_the_worst_layer_is_the_one_to_exclude():
    plain, x = Fragile(), torch.randn(50, 64)
    packed = myops.pack(copy.deepcopy(plain), "int8")
    found = myops.describe(packed, reference=plain, inputs={"x": x, "gain": 2})
    assert plain.training and packed.dropout.training and not plain.first._forward_hooks
    assert type(plain.second.weight) is nn.Parameter
    second, first, idle = found.worst
    assert [second.name, first.name] == ["second.weight", "first.weight"]
    assert (idle.error, idle.output_error) == (None, 0)
    expected = plain.eval()(x)["values"]
    assert found.error == pytest.approx(error(packed.eval()(x)["values"], expected), rel=1e-3)
    assert first.error == pytest.approx(error(packed.first(x), plain.first(x)), rel=1e-3)
    assert second.error < 0.015 and second.output_error > 0.1
    without = myops.pack(copy.deepcopy(plain), "int8", exclude="second")
    assert first.output_error == pytest.approx(error(without(x)["values"], expected), rel=1e-3)
    assert f"{second.output_error:.2%}" in str(found) and f"{found.error:.2%}" in str(found)


def test_ties_another_dtype_and_a_model_without_loss():
    plain = Tied()
    found = myops.describe(myops.pack(copy.deepcopy(plain), "int4").bfloat16(), plain, TOKENS)
    assert found.worst[-1].name == "embed.weight" and 0.03 < found.error < 0.3
    exact = myops.describe(myops.pack(copy.deepcopy(plain)), plain, (TOKENS,))
    assert exact.error < 1e-6 and not exact.worst


def test_a_shared_layer_a_mask_and_a_compiled_model():
    layer, x = nn.Linear(64, 64), torch.randn(20, 64)
    plain, weight = nn.Sequential(layer, nn.ReLU(), layer, nn.Threshold(-9, -1e30)), layer.weight
    layer.bias.data[0] = -99
    packed = myops.pack(copy.deepcopy(plain), "int4")
    found = myops.describe(torch.compile(packed, backend="eager"), plain, x)
    assert layer.weight is weight and type(weight) is nn.Parameter
    expected = error(packed(x)[:, 1:], plain(x)[:, 1:])
    assert [found.error, found.worst[0].output_error] == pytest.approx([expected] * 2, rel=1e-3)


def test_bad_arguments():
    packed = myops.pack(Tied(), "int8")
    for message, given in [
        ("give both", (Tied(),)),
        ("give both", (None, TOKENS)),
        ("has no embed.weight of size", (Fragile(), TOKENS)),
        ("is quantized too", (packed, TOKENS)),
    ]:
        with pytest.raises((TypeError, ValueError), match=f"myops.describe: .*{message}"):
            myops.describe(packed, *given)
