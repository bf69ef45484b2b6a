"""Mixtures of experts from transformers, on packed weights."""

import copy
import io
import pickle

import pytest
import support
import torch
import transformers
from optimized import names_in, natively
from packed_models import FORMATS, formats_in, packed_copy
from transformers import AutoModelForCausalLM

import myops
from myops._library import control

SIZES = {
    "hidden_size": 72,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "vocab_size": 1000,
    "num_experts_per_tok": 3,
    "initializer_range": 0.1,
}
# With a gate that is fused; one of another width; a transposed stack with biases and a gate of its
# own; no gate.
MODELS = {
    "mixtral": {"intermediate_size": 192, "num_local_experts": 20},
    "qwen2_moe": {"moe_intermediate_size": 50, "shared_expert_intermediate_size": 64},
    "gpt_oss": {"intermediate_size": 64, "num_local_experts": 20},
    "nemotron_h": {
        "layers_block_type": ["attention", "moe"],
        "n_routed_experts": 20,
        "moe_intermediate_size": 40,
        "moe_shared_expert_intermediate_size": 32,
    },
}
TOKENS = torch.arange(24).view(2, 12) * 41
TOLERANCES = {None: 1e-5, "int16": 3e-4, "int8": 0.03, "int4": 0.2}


def make(name, **sizes):
    config = transformers.AutoConfig.for_model(name, **SIZES | MODELS[name] | sizes)
    model = AutoModelForCausalLM.from_config(config, experts_implementation="eager")
    for key, parameter in model.requires_grad_(False).named_parameters():
        parameter += torch.randn_like(parameter) / 9 * ("bias" in key or not parameter.any())
    return model.eval()


def experts_of(model):
    return next(module for module in model.modules() if hasattr(module, "has_gate"))


def routed(tokens, dtype=torch.float32):
    """Expert 0 gets no token, and expert 1 gets all."""
    choices = 2 + torch.rand(tokens, 18).argsort()[:, :3]
    choices[:, 1] = 1
    return torch.randn(tokens, 72, dtype=dtype), choices, torch.rand(tokens, 3, dtype=dtype)


def error(got, expected):
    return float((got - expected).double().norm() / expected.double().norm())


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("weights", FORMATS)
@pytest.mark.parametrize("name", MODELS)
def test_an_experts_layer(name, weights):
    plain = experts_of(make(name))
    packed, given = packed_copy(plain, weights=weights), routed(300)
    assert {*formats_in(packed).values()} == {weights or "float32"}
    got = packed(*given)
    assert error(got, plain(*given)) < TOLERANCES[weights]
    assert names_in(packed, *given) == ["experts_in", "experts_out"]
    for threads, rows in ((1, 1), (2, 1), (3, 2), (5, 17), (1, 290)):
        with support.threads(threads), myops.use(include="silu"):  # ATen's follows a value's place
            part, whole = packed(*(tensor[9:][:rows] for tensor in given)), packed(*given)
        assert name == "gpt_oss" or torch.equal(part, whole[9:][:rows])
        assert error(part, got[9:][:rows]) < TOLERANCES[weights] / 9
    assert packed(*routed(0)).shape == (0, 72)


@pytest.mark.parametrize("weights", FORMATS)
@pytest.mark.parametrize("name", ["mixtral", "gpt_oss"])
def test_other_implementations_and_gradients_read_the_panels(name, weights):
    packed, plain = (
        packed_copy(experts := experts_of(make(name)), weights=weights),
        copy.deepcopy(experts),
    )
    plain.load_state_dict({key: values + 0 for key, values in packed.named_parameters()})
    x, choices, scores = routed(40)

    def results(layer):
        y = layer(x.requires_grad_(), choices, scores.requires_grad_())
        return y.detach(), *torch.autograd.grad(y.square().sum(), (x, scores))

    for implementation in ("myops", "grouped_mm", "eager"):
        packed.config._experts_implementation = implementation
        assert max(map(error, results(packed), results(plain))) < (0.04 if weights else 1e-5)
        assert "unpack_weight" not in names_in(results, packed)
    with pytest.raises(RuntimeError, match="cannot train down_proj"):
        packed.down_proj.requires_grad_()
        packed(x, choices, scores).sum().backward()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64], ids=str)
def test_other_dtypes(dtype):
    plain, given = experts_of(make("mixtral")).to(dtype), routed(30, dtype)
    expected = copy.deepcopy(plain).double()(given[0].double(), given[1], given[2].double())
    got = packed_copy(plain)(*given)
    assert got.dtype == dtype and error(got, expected) < 4 * torch.finfo(dtype).eps


def test_each_expert_has_its_own_balance_and_an_idle_one_is_not_read():
    plain, given = experts_of(make("mixtral")), routed(50)
    scales = torch.where(torch.rand(60, 192) < 0.03, 1000, 1)[:20]
    plain.gate_up_proj[:, 192:] *= scales[:, :, None]
    plain.down_proj /= scales[:, None]
    packed = packed_copy(plain, weights="int8")
    packed.down_proj.panels[:64].view(torch.uint8).zero_()
    assert error(packed(*given), plain(*given)) < 0.02
    with pytest.raises(RuntimeError, match=r"experts_out: .*damaged"):
        packed(given[0], given[1] * 0, given[2])


def test_bad_choices():
    packed, (x, choices, scores) = packed_copy(experts_of(make("mixtral"))), routed(5)
    elsewhere = packed(x, choices.where(choices != 1, 20), scores)
    torch.testing.assert_close(elsewhere, packed(x, choices, scores * (choices != 1)))
    for message, given in [
        ("expert 21 is out of range", (x, choices * 0 + 21, scores)),
        ("expert -1 is out of range", (x, choices * 0 - 1, scores)),
        ("5 tokens, but choices for 4", (x, choices[1:], scores)),
        ("a floating-point score for each", (x, choices, scores[:, 1:])),
        ("packed from 384 x 72", (x[:, 1:], choices, scores)),
    ]:
        with pytest.raises((RuntimeError, IndexError), match=f"experts_.*{message}"):
            packed(*given)
    with pytest.raises(RuntimeError, match="offsets must rise"):
        offsets = torch.full((20,), 6).int()
        control.packed_grouped_mm(x, packed.gate_up_proj.panels, 20, 384, offsets, False)


def test_a_model_shrinks_and_a_sequence_is_alone():
    plain = make("mixtral")
    packed = myops.pack(copy.deepcopy(plain), "int8")
    formats = formats_in(packed)
    assert {name for name in formats if formats[name] != "int8"} == {
        f"model.layers.{layer}.mlp.gate.weight" for layer in range(2)
    }
    assert myops.describe(packed).bytes < 0.3 * myops.describe(plain).bytes
    assert plain.config._experts_implementation == "eager"
    block, x = packed.model.layers[0].mlp, torch.randn(1, 33, 72)
    assert torch.equal(block(x[:, 5:6]), block(x)[:, 5:6])


@pytest.mark.parametrize("name, weights", zip(MODELS, ["int8", "int4"] * 2, strict=True))
def test_each_way_to_save(name, weights, tmp_path):
    (plain := make(name)).save_pretrained(tmp_path / "floats")
    packed, load = myops.pack(copy.deepcopy(plain), weights), AutoModelForCausalLM.from_pretrained
    packed.save_pretrained(tmp_path / "bytes")
    with torch.device("meta"):
        empty = myops.pack(experts_of(copy.deepcopy(plain)).to("meta"), weights)
    empty.load_state_dict(experts_of(packed).state_dict(), assign=True)
    assert torch.equal(empty(*(given := routed(4))), experts_of(packed)(*given))
    plain.load_state_dict(make(name).state_dict())
    myops.pack(plain, weights).load_state_dict(packed.state_dict())
    for other in (
        load(tmp_path / "floats", quantization_config=myops.QuantizationConfig(weights)),
        load(tmp_path / "bytes"),
        pickle.loads(pickle.dumps(packed)),
        plain,
    ):
        assert formats_in(other) == formats_in(packed)
        with torch.no_grad():
            assert torch.equal(other(TOKENS).logits, packed(TOKENS).logits)
            assert "experts_in" in names_in(other, TOKENS)


def test_a_write_to_one_expert_arrives_and_is_saved(tmp_path):
    packed = myops.pack(make("gpt_oss"), "int8")
    weight = experts_of(packed).down_proj
    expected = weight.unpack()
    expected[3] += 1e-4
    with pytest.warns(UserWarning, match="experts.down_proj, which now holds floats"):
        weight[3] += 1e-4
    packed.save_pretrained(tmp_path)
    loaded = AutoModelForCausalLM.from_pretrained(tmp_path)
    assert formats_in(loaded) == formats_in(packed)
    assert torch.equal(experts_of(loaded).down_proj.unpack(), expected)
    assert torch.equal(pickle.loads(pickle.dumps(weight)).unpack(), expected)


@pytest.mark.slow
@pytest.mark.parametrize("name, weights", [("mixtral", "int8"), ("gpt_oss", None)])
def test_optimize_compile_and_export(name, weights):
    plain = make(name, num_hidden_layers=1)
    fast, packed = myops.optimize(plain, weights), packed_copy(plain, weights=weights)
    for tokens in (TOKENS, TOKENS + 1, TOKENS + 2, TOKENS + 3, TOKENS[:1, :1], TOKENS.T):
        with natively():
            got = fast(tokens, use_cache=False).logits
        assert error(got, packed(tokens).logits) < (0.01 if weights else 1e-5)
    assert "experts_in" in names_in(fast, TOKENS, use_cache=False)
    experts, given = experts_of(packed), routed(9)
    torch.export.save(torch.export.export(experts, given), file := io.BytesIO())
    compiled = torch.compile(experts, backend="myops", fullgraph=True)
    for other in (compiled, torch.export.load(io.BytesIO(file.getvalue())).module()):
        assert error(other(*given), experts(*given)) < 1e-5
