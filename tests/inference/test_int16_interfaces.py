"""int16 through optimize, the compile backend, transformers and the command line."""

import copy
import subprocess
import sys

import pytest
import torch
import transformers
from int16 import error
from optimized import natively
from packed_models import formats_in
from torch import nn

import myops
import myops.compile
from myops._library import control

pytestmark = pytest.mark.slow


def uses_integers():
    a = torch.randn(64, 64)
    return not torch.equal(control.int16_mm(a, a), myops.mm(a, a))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix, self.project = nn.Conv1d(128, 128, 3, padding=1), nn.Linear(128, 384)

    def forward(self, x):
        x = self.project(self.mix(x.mT).mT)
        return nn.functional.scaled_dot_product_attention(
            *x.unflatten(2, (3, 2, 64)).permute(2, 0, 3, 1, 4)
        )


def test_the_backends_option():
    model, x = Block(), torch.randn(2, 256, 128, requires_grad=True)
    precise, incoming = copy.deepcopy(model).double(), torch.randn(2, 2, 256, 64)
    expected = precise(x.double())
    exact = expected, *torch.autograd.grad(expected, (x, precise.project.weight), incoming.double())
    for precision in ("int16", None):
        torch.compiler.reset()
        y = torch.compile(model, backend="myops", options={"precision": precision})(x)
        found = y, *torch.autograd.grad(y, (x, model.project.weight), incoming)
        for got, wanted in zip(found, exact, strict=True):
            assert error(got.detach(), wanted.detach()) < 4e-4
            assert (error(got.detach(), wanted.detach()) > 1e-5) == bool(
                precision and uses_integers()
            )
    with pytest.raises(Exception, match="precision must be None"):
        torch.compile(model, backend="myops", options={"precision": "int8"})(x)


@pytest.mark.parametrize("precision", [None, "int16"])
def test_a_package_of_a_trainable_model(precision, tmp_path):
    model, x = Block(), torch.randn(2, 256, 128)
    package = torch._inductor.aoti_compile_and_package(
        torch.export.export(model, (x,)),
        package_path=str(tmp_path / "model.pt2"),
        inductor_configs=myops.compile.inductor_configs({"precision": precision}),
    )
    found = error(torch._inductor.aoti_load_package(package)(x), model(x).detach())
    assert found < 4e-4 and (found > 1e-5) == bool(precision and uses_integers())
    assert all(parameter.requires_grad for parameter in model.parameters())


class Attention(nn.Module):
    """Its attention shows by itself, beside a layer that decides its precision."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(64, 64)

    def forward(self, x):
        return nn.functional.scaled_dot_product_attention(x, x.flip(2), x.flip(3)), self.layer(x)


@pytest.mark.parametrize("weights", [None, "int16", "int8"])
def test_optimize_rounds_attention_only_with_quantized_weights(weights):
    model, x = Attention().eval(), torch.randn(1, 2, 256, 64)
    fast, expected = myops.optimize(model, weights), copy.deepcopy(model).double()(x.double())[0]
    with natively():
        first, *replayed = (fast(x)[0] for _ in range(4))
    assert all(torch.equal(again, first) for again in replayed)
    assert error(first, expected) < 2e-4
    assert (error(first, expected) > 1e-5) == bool(weights and uses_integers())
    assert not control.switches()[1]


def test_an_encoder_that_skips_its_padding():
    sizes = dict(hidden_size=64, intermediate_size=128, num_hidden_layers=1, num_attention_heads=2)
    model = transformers.BertModel(transformers.BertConfig(**sizes, vocab_size=1000)).eval()
    tokens, mask = (
        torch.randint(1000, (3, 300)),
        torch.arange(300) < torch.tensor([[300], [140], [9]]),
    )
    with natively():
        got = myops.optimize(model, "int16", skip_padding=True)(tokens, mask).last_hidden_state
    with torch.no_grad():
        assert 1e-6 < error(got[mask], model(tokens, mask).last_hidden_state[mask]) < 1e-4


def test_a_model_with_convolutions_is_saved_and_loaded(tmp_path):
    sizes = dict(embedding_size=64, hidden_sizes=[64, 128], depths=[1, 1], layer_type="basic")
    plain, x = (
        transformers.ResNetModel(transformers.ResNetConfig(**sizes)).eval(),
        torch.randn(2, 3, 40, 40),
    )
    plain.save_pretrained(tmp_path / "plain")
    config = myops.QuantizationConfig("int16")
    model = transformers.AutoModel.from_pretrained(tmp_path / "plain", quantization_config=config)
    model.save_pretrained(tmp_path / "int16")
    again = transformers.AutoModel.from_pretrained(tmp_path / "int16")
    assert list(formats_in(again).values()).count("int16") == 5
    assert formats_in(again) == formats_in(model)
    with torch.no_grad(), natively():
        got, expected = again(x).last_hidden_state, plain(x).last_hidden_state
        assert torch.equal(got, model(x).last_hidden_state) and error(got, expected) < 5e-4
        assert error(myops.optimize(again)(x).last_hidden_state, expected) < 5e-4


def test_the_command_line(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import torch; print(torch.ops._myops.switches()[1])"
    )
    command = [sys.executable, "-m", "myops", "run", "--precision", "int16", script]
    assert subprocess.check_output(command, text=True, cwd=tmp_path) == "True\n"
