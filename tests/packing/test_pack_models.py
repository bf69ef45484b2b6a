"""A packed model among its ties, its parents and torch's tools, and what `describe` says of it."""

import copy
import io
import warnings

import pytest
import safetensors.torch
import support
import torch
from packed_models import (
    FORMATS,
    TOKENS,
    Conv1D,
    Tied,
    assert_close,
    formats_in,
    packed_copy,
    packed_names,
    table_format,
)
from torch import nn

import myops
from myops.packing import PackedWeight


def holding(model):
    """All that can keep a parameter in use."""
    torch.compiler.reset()
    compiled = torch.compile(model, backend="eager")
    return model(TOKENS), model.head.weight.T, compiled, compiled(TOKENS)


def assert_saved_with_its_tie(model, fresh, tmp_path):
    safetensors.torch.save_model(model, tmp_path / "file")
    assert len(safetensors.torch.load_file(tmp_path / "file")) == len(model.state_dict()) - 1
    safetensors.torch.load_model(fresh, tmp_path / "file")
    assert fresh.embed.weight is fresh.head.weight and torch.equal(fresh(TOKENS), model(TOKENS))


@pytest.mark.parametrize("weights", FORMATS)
def test_a_tie_to_a_weight_in_use_holds(weights, tmp_path):
    model, fresh = Tied(), Tied()
    held = holding(model)
    myops.pack(model.head, weights), myops.pack(fresh.head, weights)
    assert model.embed.weight is model.head.weight
    assert formats_in(model) == {"embed.weight": table_format(weights)}
    assert torch.equal(held[2](TOKENS), model(TOKENS))
    assert_saved_with_its_tie(model, fresh, tmp_path)


@pytest.mark.parametrize("weights", FORMATS)
def test_a_tie_that_is_made_after_packing(weights, tmp_path):
    models = Tied(), Tied()
    for model in models:
        model.head = myops.pack(nn.Linear(33, 90, bias=False), weights)
        model.embed.weight = model.head.weight
    assert_saved_with_its_tie(*models, tmp_path)


@pytest.mark.parametrize("weights", [None, "int8"])
@pytest.mark.parametrize("swaps", [False, True])
def test_a_model_in_use_is_converted_whole(weights, swaps, monkeypatch):
    model = myops.pack(Tied(), weights)
    expected = packed_copy(model).to(torch.bfloat16)
    weight, held = model.head.weight, holding(model)
    weight.note = "kept"
    if swaps:  # under which torch refuses for any plain parameter in use
        monkeypatch.setattr(torch.__future__, "_swap_module_params_on_conversion", True)
        model = model.head
    model.to("cpu").bfloat16()
    assert {own.dtype for own in model.parameters()} == {torch.bfloat16}
    assert torch.equal(weight, expected.head.weight) and weight.note == "kept"
    assert weight.requires_grad and any(own is weight for own in model.parameters())
    assert held[1].dtype == torch.float32


@pytest.mark.parametrize("weights", FORMATS)
@pytest.mark.parametrize("way", ["assign", "floats", "to_empty"])
def test_a_model_is_packed_on_the_meta_device(weights, way):
    plain = Tied()
    source = packed_copy(plain, weights=weights)
    with torch.device("meta"):
        model = myops.pack(Tied(), weights)
    assert myops.describe(model) == myops.describe(source)
    if way == "to_empty":
        model.to_empty(device="cpu")
    model.load_state_dict(
        (plain if way == "floats" else source).state_dict(), assign=way != "to_empty"
    )
    assert model.embed.weight is model.head.weight and formats_in(model) == formats_in(source)
    assert torch.equal(model(TOKENS), source(TOKENS))


def test_a_model_comes_back_from_the_meta_device():
    model = myops.pack(Tied(), "int8")
    state, expected = copy.deepcopy(model.state_dict()), model(TOKENS)
    model.to("meta").load_state_dict(state, assign=True)
    assert torch.equal(model(TOKENS), expected)


@pytest.mark.slow
@pytest.mark.memory
def test_loading_into_the_meta_device_never_holds_the_floats(tmp_path):
    make = "torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(8)))"
    torch.save(myops.pack(eval(make), "int8").state_dict(), tmp_path / "file")
    support.python(f"""
        import resource, torch, myops
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        with torch.device("meta"):
            model = myops.pack({make}, "int8")
        before = peak()
        model.load_state_dict(torch.load("{tmp_path}/file", mmap=True), assign=True)
        assert model(torch.ones(2048)).isfinite().all()
        assert peak() - before < 85 << 10, "more than 33 MiB of bytes, and their mapped file"
    """)


def test_a_tool_rebuilds_a_parameter():
    weight, values = myops.pack(nn.Linear(64, 48), "int8").weight, torch.randn(5, 3)
    plain, packed = (type(weight)(own, requires_grad=False) for own in (values, weight))
    assert type(plain) is nn.Parameter and torch.equal(plain, values)
    assert isinstance(packed, nn.Parameter) and packed.matrix == weight.matrix
    assert weight.requires_grad and not plain.requires_grad and not packed.requires_grad


@pytest.mark.parametrize(
    "pack",
    [
        lambda encoder: myops.pack(encoder, exclude="layers.0"),
        lambda encoder: myops.pack(encoder.layers[1]),
        lambda encoder: myops.pack(encoder.layers[1].linear2),
        lambda encoder: myops.pack(encoder.layers[1].self_attn.out_proj),
    ],
)
def test_an_encoder_that_is_packed_in_part(pack):
    plain = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 48, batch_first=True), 2).eval()
    pack(packed := copy.deepcopy(plain))
    x, is_padding = torch.randn(3, 6, 32), torch.arange(6) >= torch.tensor([[6], [2], [4]])
    with torch.no_grad():
        assert_close(*(own(x, None, is_padding)[~is_padding] for own in (packed, plain)))


@pytest.mark.parametrize("layout", [torch.strided, torch.jagged], ids=str)
def test_a_nested_input(layout):
    plain, parts = nn.Linear(8, 5), [torch.randn(2, 8), torch.randn(4, 8)]
    with torch.no_grad():
        result = packed_copy(plain)(torch.nested.nested_tensor(parts, layout=layout))
        assert_close(result.unbind(), list(map(plain, parts)))


@pytest.mark.parametrize("weights", [None, "int8"])
@pytest.mark.parametrize(
    "dtype, autocast, size",
    [(torch.float16, torch.bfloat16, 1e5), (torch.bfloat16, torch.float16, 1)],
)
@pytest.mark.parametrize(
    "make, shape",
    [
        (lambda: nn.Linear(64, 48), (3, 64)),
        (lambda: Conv1D(48, 64), (3, 64)),
        (lambda: nn.Conv1d(8, 16, 3), (2, 8, 9)),
    ],
)
def test_autocast_keeps_its_range_and_precision(make, shape, dtype, autocast, size, weights):
    layer, x = packed_copy(make().to(dtype), weights=weights), torch.randn(shape) * size
    expected = copy.deepcopy(layer).float()(x.to(autocast).float())
    with torch.autocast("cpu", autocast):
        result = layer(x)
    assert result.dtype == autocast
    assert (result - expected).norm() < torch.finfo(autocast).eps / 2 * expected.norm()


def test_a_narrow_layer_stays_in_floats():
    scales, layer = torch.tensor([60, 1e5, 1, 1]), nn.Linear(4, 1)
    layer.weight.data, x = 1 / scales[None], torch.rand(9, 4) * scales
    assert_close(packed_copy(layer, weights="int8")(x), layer(x))
    sizes = [(32, 16), (31, 64), (64, 15)]
    model = myops.pack(nn.ModuleList(nn.Linear(*size) for size in sizes), "int4")
    assert list(formats_in(model).values()) == ["int4", "float32", "float32"]


def test_a_refused_gradient_names_the_layer():
    model = myops.pack(Tied()).block
    with pytest.raises(RuntimeError, match=r"cannot train block\.2: .*exclude=\['block\.2'\]"):
        model(torch.ones(33)).sum().backward()


def test_describe():
    model = nn.ModuleDict(
        {
            "tied": Tied(),
            "narrow": nn.Linear(8, 8),
            "left": nn.Linear(64, 64).half(),
            "normed": nn.utils.parametrizations.weight_norm(nn.Linear(4, 4)),
            "lazy": nn.LazyLinear(3),
            "table": nn.EmbeddingBag(9, 3),
        }
    )
    assert myops.describe(model).packed_bytes == 0
    myops.pack(model, "int4", exclude="left")
    model.tied.block[2].weight.data += 1
    model.later = nn.Linear(3, 3)
    found = myops.describe(model)
    entries = {own.name.removesuffix(".weight"): own for own in found.entries}
    for name, is_packed, kind, cause in [
        ("tied.embed", True, "int8", None),
        ("tied.block.0", True, "int4", None),
        ("tied.block.2", True, "float32", "floats were written"),
        ("narrow", True, "float32", "too narrow"),
        ("left", False, "float16", "excluded"),
        ("normed.parametrizations.weight.original1", False, "float32", "parametrized"),
        ("lazy", False, "float32", "UninitializedParameter"),
        ("table", False, "float32", "the table is small"),
        ("later", False, "float32", "has not seen"),
    ]:
        entry = entries[name]
        assert (entry.is_packed, entry.format) == (is_packed, kind)
        assert cause in entry.reason if cause else entry.reason is None
        assert f"{entry.bytes:,}" in next(own for own in str(found).splitlines() if name in own)
    assert entries["tied.embed"].tied == ("tied.head.weight",)
    assert entries["tied.block.0"].bytes == model.state_dict()["tied.block.0.weight"].nbytes
    assert entries["left"].bytes == 64 * 64 * 2
    assert found.bytes == sum(own.bytes for own in found.entries) > found.packed_bytes > 0


@pytest.mark.parametrize(
    "large, weights, name",
    [
        (nn.LSTM(64, 64), "int8", "weight_hh_l0"),
        (nn.EmbeddingBag(500, 64), None, "1.weight"),
        (nn.Conv2d(64, 128, 3), "int4", "convolutions are not quantized"),
    ],
)
def test_a_warning_names_most_of_the_bytes(large, weights, name):
    model = nn.Sequential(nn.Linear(64, 32), large)
    with pytest.warns(UserWarning, match=f"9.% of the model's bytes are not .*{name}"):
        packed_copy(model, weights=weights)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        packed_copy(model, weights=weights, exclude="1")


def released_model():
    model = nn.Sequential(
        nn.Embedding(16, 32), nn.Linear(32, 4), nn.Linear(4, 32), nn.Linear(32, 16, bias=False)
    )
    model[3].weight = model[0].weight
    return model


@pytest.mark.parametrize("weights", [None, "int8", "int4"])
def test_files_of_format_version_1_load(weights):
    """They hold `released_model`, with its narrow layers quantized too."""
    path = support.TESTS / "released" / f"{weights or 'float32'}.pt"
    saved, tokens = torch.load(path, weights_only=False), torch.arange(6).view(2, 3)
    fresh = myops.pack(released_model(), weights)
    fresh.load_state_dict(saved["state"])
    torch.save(fresh, again := io.BytesIO())
    again = torch.load(io.BytesIO(again.getvalue()), weights_only=False)
    for model in (fresh, again, saved["model"]):
        assert packed_names(model) == set("0123") and model[0].weight is model[3].weight
        assert_close(model(tokens), saved["output"])
        model.load_state_dict(saved["state"])
        torch.testing.assert_close(model.state_dict(), saved["state"], rtol=0, atol=0)
    program = torch.export.load(path.with_suffix(".pt2")).module()
    assert all(isinstance(own, PackedWeight) for own in program.parameters() if own.dim() == 2)
    assert_close(program(tokens), saved["output"])
