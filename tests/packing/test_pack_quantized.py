"""myops.pack(model, weights=...): what is quantized, and how it is saved."""

import copy
import io
import pickle

import pytest
import support
import torch
from packed_models import TOKENS, Conv1D, Tied, packed_copy, packed_names
from torch import nn

import myops


@pytest.fixture(params=["int8", "int4"])
def weights(request):
    return request.param


@pytest.fixture
def model(weights):
    return myops.pack(Tied(), weights).requires_grad_(False)


def bits_in(model):
    found = model.named_parameters(remove_duplicate=False)
    return {name: own.matrix.bits for name, own in found if hasattr(own, "matrix")}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("make", [lambda: nn.Linear(201, 75), lambda: Conv1D(75, 201)])
def test_a_layer_stays_near(make, dtype, weights):
    plain, x = make().to(dtype), torch.randn(2, 9, 201).to(dtype)
    layer = myops.pack(copy.deepcopy(plain), weights=weights)
    assert (layer.weight.shape, layer.weight.dtype) == (plain.weight.shape, dtype)
    expected = plain(x).float()
    assert (
        0 < (layer(x) - expected).norm() < (0.015 if weights == "int8" else 0.1) * expected.norm()
    )
    assert torch.equal(layer(x)[1, 3:4], layer(x[1, 3:4]))


def test_a_tied_embedding_keeps_8_bits_and_a_narrow_convolution_its_values(model, weights):
    assert model.embed.weight is model.head.weight
    assert torch.equal(model.embed(TOKENS), model.head.weight.unpack()[TOKENS])
    bits = int(weights[3:])
    assert list(bits_in(model).values()) == [8, bits, bits, 8]
    plain = nn.Conv2d(64, 32 if bits == 8 else 64, 3)
    assert torch.equal(packed_copy(plain, weights=weights).weight.unpack(), plain.weight)


def test_int4_has_more_bits_where_they_count_and_five_at_most():
    def block(hidden):
        sizes = {"q_proj": (256, 256), "k_proj": (256, 64), "v_proj": (256, 64)}
        sizes |= {"up": (256, hidden), "down": (hidden, 256)}
        return nn.ModuleDict({name: nn.Linear(*sides, bias=False) for name, sides in sizes.items()})

    for blocks, hidden, finer in ((2, 256, "v"), (2, 1024, "kv"), (48, 2048, "kv")):
        with torch.device("meta"):
            model = myops.pack(nn.Sequential(*(block(hidden) for _ in range(blocks))), "int4")
        expected = {f"{i}.{letter}_proj.weight" for i in range(blocks) for letter in finer}
        expected |= {f"{i}.down.weight" for i in (0, 1, 46, 47) if blocks == 48}
        assert {name for name, bits in bits_in(model).items() if bits == 8} == expected
        assert 8 * myops.describe(model).bytes <= 5 * sum(p.numel() for p in model.parameters())


def test_packing_again(model, weights):
    expected = model(TOKENS)
    myops.pack(myops.pack(model), weights)
    with pytest.warns(UserWarning, match=f"block.0, block.2: the weight is already {weights}"):
        myops.pack(model, {"int8": "int4", "int4": "int8"}[weights])
    assert torch.equal(model(TOKENS), expected)
    plain = Tied()
    in_steps = myops.pack(packed_copy(plain), weights)
    assert torch.equal(in_steps(TOKENS), myops.pack(plain, weights)(TOKENS))


def test_float64_is_skipped():
    with pytest.warns(UserWarning, match="skipped Linear: float64 is not quantized"):
        assert not packed_names(myops.pack(nn.Linear(3, 3).double(), "int8"))


@pytest.mark.parametrize("value", [float("nan"), float("inf"), -1e31])
def test_a_value_out_of_range_is_refused_by_name(weights, value):
    plain = Tied()
    plain.block[2].weight.data[3, 4] = value
    with pytest.raises(ValueError, match=r"myops.pack: .*block\.2: .*not finite"):
        myops.pack(plain, weights)
    assert not packed_names(plain)
    model = myops.pack(Tied(), weights)
    expected = model(TOKENS)
    with pytest.raises(ValueError, match=r"block\.2\.weight: .*not finite"):
        model.load_state_dict(plain.state_dict())
    assert torch.equal(model(TOKENS), expected)


@pytest.mark.parametrize("way", ["state_dict", "assign", "torch.save", "safetensors"])
def test_the_saved_form_loads(model, weights, way, tmp_path):
    other, saved, path = myops.pack(Tied(), weights), model.state_dict(), tmp_path / "file"
    bits, expected = bits_in(model), model(TOKENS)
    assert saved["block.0.weight"].dtype == torch.uint8
    if way == "safetensors":
        import safetensors.torch  # which the GPU checks do without

        safetensors.torch.save_model(model, path)
        safetensors.torch.load_model(other, path)
    else:
        if way == "torch.save":
            torch.save(saved, path)
            saved = torch.load(path, mmap=True)
        other.load_state_dict(saved, assign=way == "assign")
        if way != "assign":  # which shares the weights, as it shares the biases
            saved["block.0.weight"].zero_()
    assert other.embed.weight is other.head.weight and bits_in(other) == bits
    assert torch.equal(other(TOKENS), expected)


def test_plain_values_are_quantized_as_they_are_loaded(model, weights):
    plain = Tied()
    model.load_state_dict(plain.state_dict())
    assert torch.equal(model(TOKENS), packed_copy(plain, weights=weights)(TOKENS))
    with pytest.warns(UserWarning, match="now holds floats"):
        model.block[0].weight.data += 1
    model.load_state_dict(plain.state_dict())
    assert torch.equal(model(TOKENS), packed_copy(plain, weights=weights)(TOKENS))


def changed(saved, place, value=None):
    saved[place] = saved[place] ^ 1 if value is None else value
    return saved


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda saved: saved[:-64], "cut short"),
        (lambda saved: saved[:0], "cut short"),
        (lambda saved: saved.float(), "expected a vector of uint8"),
        (lambda saved: changed(saved, 0), "no quantized weight"),
        (lambda saved: changed(saved, 4, 3), "format version 3, but .* Upgrade"),
        (lambda saved: changed(saved, 8, 0), "damaged"),
        (lambda saved: changed(saved, 16), "damaged"),
        (lambda saved: changed(saved, 31, 127), "damaged"),
        (lambda saved: changed(saved, 4, 1), "damaged"),
        (lambda saved: changed(saved, 48), "checksum"),
        (lambda saved: changed(saved, 49), "damaged"),
        (lambda saved: changed(saved, -1), "checksum"),
        (lambda _: torch.ops.myops.quantize_weight(torch.ones(2, 2), 8), "saved as .*2, 2"),
    ],
)
def test_a_damaged_or_newer_file_changes_nothing(model, weights, damage, message):
    saved, expected = myops.pack(Tied(), weights).state_dict(), model(TOKENS)
    saved["block.2.weight"] = damage(saved["block.2.weight"])
    with pytest.raises(
        RuntimeError, match=rf"myops.pack: cannot load block\.2\.weight: .*{message}"
    ):
        model.load_state_dict(saved)
    assert torch.equal(model(TOKENS), expected)


def test_a_model_packed_otherwise_says_so(model):
    with pytest.raises(RuntimeError, match="with the same `weights`"):
        packed_copy(Tied()).load_state_dict(model.state_dict())


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda own: pickle.loads(pickle.dumps(own))])
def test_a_copy_has_the_same_bytes_and_its_own(model, clone):
    other, expected = clone(model), model(TOKENS)
    assert bits_in(other) == bits_in(model) and torch.equal(other(TOKENS), expected)
    other.head.weight.zero_()
    assert not other.embed(TOKENS).any() and torch.equal(model(TOKENS), expected)


def test_another_dtype_keeps_the_bytes(model):
    saved = model.state_dict()["block.0.weight"]
    values = model.block[0].weight.unpack()
    assert (
        model.bfloat16()(TOKENS).dtype == torch.bfloat16 and model.embed.weight is model.head.weight
    )
    assert torch.equal(model.state_dict()["block.0.weight"], saved)
    assert torch.equal(model.float().double().block[0].weight + 0, values.double())


@pytest.mark.slow
def test_compile_and_export(model):
    torch.compiler.reset()
    assert torch.equal(torch.compile(model, backend="myops", fullgraph=True)(TOKENS), model(TOKENS))
    torch.export.save(torch.export.export(model, (TOKENS,)), file := io.BytesIO())
    assert torch.equal(
        torch.export.load(io.BytesIO(file.getvalue())).module()(TOKENS), model(TOKENS)
    )


@pytest.mark.slow
@pytest.mark.memory
def test_the_floats_are_freed_layer_by_layer():
    support.python("""
        import resource, torch, myops
        resident = lambda: int(open("/proc/self/statm").read().split()[1]) * 4
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(50)))
        myops.pack(torch.nn.Linear(9, 9), "int8")  # which imports parts of torch
        before = peak()
        myops.pack(model, "int8")
        assert peak() - before < 25 << 10, "200 MiB of floats were held beside 52 of bytes"
        assert before - resident() > 100 << 10
    """)
