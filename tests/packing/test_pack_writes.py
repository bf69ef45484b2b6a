"""A write to a packed weight takes effect whole, or raises."""

import copy
import io
import threading
import warnings

import pytest
import safetensors.torch
import support
import torch
from packed_models import FORMATS, TOKENS, Tied, assert_close, formats_in, packed_copy
from torch import nn

import myops


def twins(weights, make=lambda: nn.Linear(64, 48)):
    """A packed model, and a plain one with the values that it stands for."""
    plain = make()
    packed = packed_copy(plain, weights=weights)
    for ours, theirs in zip(packed.parameters(), plain.parameters(), strict=True):
        theirs.data.copy_(ours)
    return packed, plain


def assert_same_values(packed, plain):
    for ours, theirs in zip(packed.parameters(), plain.parameters(), strict=True):
        assert torch.equal(ours, theirs)


def add_to_data(layer):
    layer.weight.data += 1e-4


def rebind(layer):
    layer.weight.data = layer.weight.data * 1.001


def drift(layer):
    for _ in range(50):
        layer.weight.data.lerp_(torch.zeros(48, 64), 0.001)


def through_earlier_views(layer):
    first, second = layer.weight.data[:5], layer.weight.detach().T
    first += 1e-4
    second[3] = first[0, :48].clone()


def step(**options):
    def take(layer):
        optimizer = torch.optim.AdamW(layer.parameters(), 1e-4, **options)
        for _ in range(2):
            for parameter in layer.parameters():
                parameter.grad = torch.ones(parameter.shape)
            optimizer.step()

    return take


def halve_the_state(layer):
    for tensor in layer.state_dict().values():
        tensor.mul_(0.5)


def average_and_load_the_state(layer):
    state, other = layer.state_dict(), copy.deepcopy(layer).state_dict()
    for tensor, addend in zip(state.values(), other.values(), strict=True):
        tensor.data.mul_(0.3).add_(addend, alpha=0.6)
        tensor += 0.1 * addend
    layer.load_state_dict(state)


def copy_into_the_state(layer):
    for tensor in layer.state_dict().values():
        tensor.copy_(
            torch.linspace(0, 1, 48)[:, None] if len(tensor) > 48 or tensor.dim() > 1 else 1
        )


def through_a_shallow_copy(layer):
    copy.copy(layer.weight).data.mul_(1.001)


WRITES = [
    add_to_data,
    rebind,
    drift,
    through_earlier_views,
    step(),
    step(foreach=True),
    step(fused=True),
    halve_the_state,
    average_and_load_the_state,
    copy_into_the_state,
    through_a_shallow_copy,
    lambda layer: torch._foreach_mul_(list(layer.state_dict().values()), 0.999),
    lambda layer: nn.utils.vector_to_parameters(torch.linspace(-1, 1, 3120), layer.parameters()),
]


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("weights", FORMATS)
def test_all_of_a_write_arrives(weights, write):
    packed, plain = twins(weights)
    x, weight = torch.randn(3, 64), packed.weight
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        write(packed), write(plain)
    ours = [str(own.message) for own in caught if "myops" in str(own.message)]
    assert len(ours) == bool(weights) and all(f"{weights} weight of Linear" in own for own in ours)
    assert packed.weight is weight and formats_in(packed) == {"weight": "float32"}
    assert_same_values(packed, plain)
    with torch.inference_mode():
        torch.testing.assert_close(packed(x), plain(x), rtol=1e-5, atol=1e-5)


@pytest.mark.filterwarnings("error:myops.pack. floats")
def test_a_write_that_changes_nothing_or_fails_keeps_the_bytes():
    packed, plain = twins("int8")
    packed.weight.data.mul_(1)
    packed.weight.data = packed.weight.data.clone()
    packed.weight.to(torch.bfloat16).data.mul_(2)
    with pytest.raises(UserWarning):
        packed.weight.data.mul_(2)
    with pytest.raises(RuntimeError, match="size"):
        packed.weight.data.add_(torch.ones(5))
    assert formats_in(packed) == {"weight": "int8"}
    assert_same_values(packed, plain)


def test_a_layer_that_holds_floats_is_saved_and_loaded_whole():
    model, fresh = (myops.pack(Tied(), "int8") for _ in range(2))
    original = copy.deepcopy(model.state_dict())
    with pytest.warns(UserWarning, match="block.0"):
        model.block[0].weight.data += 1e-4
    fresh.load_state_dict(copy.deepcopy(model.state_dict()))
    assert torch.equal(fresh(TOKENS), model(TOKENS)) and formats_in(fresh) == formats_in(model)
    model.load_state_dict(original)
    assert set(formats_in(model).values()) == {"int8"}
    assert set(formats_in(myops.pack(fresh, "int8")).values()) == {"int8"}


@pytest.mark.parametrize("weights", FORMATS)
def test_the_state_follows_the_model(weights):
    packed, plain = twins(weights)
    state = packed.state_dict()
    for layer in (packed, plain):
        layer.weight.data.mul_(3)
    saved = safetensors.torch.load(safetensors.torch.save(state))
    assert torch.equal(saved["weight"], plain.weight)
    for layer in (packed, plain):
        layer.weight.data[0] = 1
    state["weight"][1] = plain.weight.data[1] = 2
    assert_same_values(packed, plain)
    packed.weight.data.neg_()
    del packed, layer
    assert torch.equal(state["weight"], -plain.weight)


@pytest.mark.parametrize("weights", FORMATS)
def test_an_in_place_loader(weights, tmp_path):
    import torch.distributed.checkpoint as checkpoint

    source, target = (myops.pack(Tied(), weights) for _ in range(2))
    checkpoint.save(source.state_dict(), checkpoint_id=tmp_path, no_dist=True)
    checkpoint.load(target.state_dict(), checkpoint_id=tmp_path, no_dist=True)
    assert torch.equal(target(TOKENS), source(TOKENS)) and formats_in(target) == formats_in(source)


@pytest.mark.parametrize(
    "weights, write",
    [
        (None, lambda tensor: tensor.numpy().fill(0)),
        (None, lambda tensor: torch.from_dlpack(tensor).zero_()),
        (None, lambda tensor: tensor.untyped_storage().fill_(0)),
        (None, lambda tensor: torch.zeros(3, out=tensor)),
        ("int8", lambda tensor: tensor[100:].zero_()),
        ("int8", lambda tensor: tensor.copy_(tensor.flip(0))),
        ("int8", lambda tensor: tensor.copy_(tensor.float())),
    ],
)
def test_a_write_to_the_state_that_cannot_arrive_raises(weights, write):
    packed, plain = twins(weights)
    state = packed.state_dict()
    before = state["weight"].clone()
    with pytest.raises((RuntimeError, ValueError)):
        write(state["weight"])
    assert torch.equal(state["weight"], before)
    assert_same_values(packed, plain)


def test_the_state_serves_a_plain_model():
    packed, plain = twins(None)
    first, second = nn.Linear(64, 48), nn.Linear(64, 48)
    first.load_state_dict(packed.state_dict(), assign=True)
    second.weight.data = packed.state_dict()["weight"]
    for layer in (first, second):
        assert type(layer.weight) is nn.Parameter and torch.equal(layer.weight, plain.weight)
    bits = packed.state_dict()["weight"].view(torch.int32).numpy()
    assert (bits == plain.weight.data.view(torch.int32).numpy()).all()


@pytest.mark.parametrize("weights", FORMATS)
def test_assigning_shares_and_a_loader_may_copy_any_entry(weights):
    source, shared, copied, rebound = (twins(weights)[0] for _ in range(4))
    shared.load_state_dict(source.state_dict(), assign=True)
    copied.weight.data.copy_(source.state_dict()["weight"])
    rebound.weight.data = source.state_dict()["weight"].clone()
    for layer in (shared, copied, rebound):
        assert torch.equal(layer.weight, source.weight) and formats_in(layer) == formats_in(source)
    source.weight.data.zero_()
    assert not shared.weight.any() and copied.weight.any() and rebound.weight.any()


@pytest.mark.parametrize("weights", FORMATS)
@pytest.mark.parametrize("width", [48, 64])
def test_a_parameter_that_is_a_transposed_view(weights, width):
    models = twins(weights, lambda: nn.Sequential(nn.Linear(64, width), nn.Linear(width, 64)))
    for model in models:
        model[1].weight = nn.Parameter(model[0].weight.T)
        model.load_state_dict(copy.deepcopy(model.state_dict()))
    assert_same_values(*models)
    for model in models:
        model.state_dict()["1.weight"][0] = 1
    assert_same_values(*models)
    source, target = (
        myops.pack(nn.Linear(*sizes), weights) for sizes in ((64, width), (width, 64))
    )
    target.load_state_dict({"weight": source.weight.T}, strict=False)
    assert (target.weight - source.weight.T).norm() <= 0.15 * bool(weights) * source.weight.norm()


def test_threads_lose_no_write():
    layer = packed_copy(nn.Linear(64, 48))
    layer.weight.data.zero_()

    def count(row):
        for _ in range(50):
            layer.weight.data[row].add_(1)

    threads = [threading.Thread(target=count, args=(row,)) for row in range(4)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert (layer.weight[:4] == 50).all()


def test_a_custom_operator_that_does_not_announce_its_write():
    with torch.library._scoped_library("unannounced", "DEF") as library:
        library.define("double(Tensor x) -> ()")
        library.impl("double", lambda x: (x.mul_(2), None)[1], "CPU")
        packed, plain = twins(None)
        for layer in (packed, plain):
            torch.ops.unannounced.double(layer.weight.data)
            torch.ops.unannounced.double(layer.state_dict()["weight"])
    assert_same_values(packed, plain)


@pytest.mark.parametrize("weights", FORMATS)
def test_a_backward_pass_notices_a_write(weights):
    layer = twins(weights)[0].requires_grad_(False)
    result = layer(torch.ones(2, 64, requires_grad=True))
    layer.weight.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


class Editing(nn.Linear):
    def __init__(self, edit):
        super().__init__(64, 48)
        self.edit = edit

    def forward(self, x):
        with torch.no_grad():
            earlier = self.edit(self.weight)
        return super().forward(x), earlier


def scale_the_data(weight):
    weight.data *= 0.9


def constrain(weight):
    old = weight.data
    weight.data = torch.renorm(weight.data, 2, 0, 0.25)
    return old.sum()


def zero_a_row(weight):
    weight[3] = 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "edit, weights, fullgraph",
    [
        (scale_the_data, None, True),
        (constrain, None, True),
        (zero_a_row, None, True),
        (constrain, None, False),
        (scale_the_data, "int8", False),
        (constrain, "int4", False),
        (zero_a_row, "int8", False),
    ],
)
def test_a_compiled_forward_edits_its_weight(edit, weights, fullgraph):
    torch.compiler.reset()
    packed, plain = twins(weights, lambda: Editing(edit))
    compiled = torch.compile(packed, backend="myops", fullgraph=fullgraph)
    state, x = packed.state_dict(), torch.randn(3, 64)
    with torch.no_grad():
        for _ in range(3):
            assert_close(compiled(x), plain(x))
    assert_close(packed.weight.unpack(), plain.weight.data)
    assert edit is constrain or torch.equal(state["weight"], packed.weight)


@pytest.mark.slow
def test_a_compiled_write_through_an_alias_and_to_a_convolution():
    def edit(layer, alias, x):
        before = layer(x)
        alias.mul_(2)
        return before, layer(x)

    torch.compiler.reset()
    (packed, plain), x = twins(None, lambda: nn.Conv2d(4, 4, 3)), torch.randn(1, 4, 5, 5)
    with torch.no_grad():
        with pytest.raises(RuntimeError, match="also use an alias"):
            torch.compile(edit, backend="myops", fullgraph=True)(packed, packed.weight.data, x)
        got = torch.compile(edit, backend="myops")(packed, packed.weight.data, x)
        assert_close(got, edit(plain, plain.weight.data, x))
        got = torch.compile(
            lambda x: edit(packed, packed.weight, x), backend="myops", fullgraph=True
        )(x)
        assert_close(got, edit(plain, plain.weight, x))


def test_a_whole_graph_cannot_turn_a_weight_to_floats():
    torch.compiler.reset()
    packed, plain = twins("int8", lambda: Editing(zero_a_row))
    with pytest.raises(RuntimeError, match="a write turns a quantized weight to floats"):
        torch.compile(packed, backend="myops", fullgraph=True)(torch.ones(64))
    assert_same_values(packed, plain)


def test_compiled_code_follows_a_change_of_format():
    torch.compiler.reset()
    layer, x = twins("int8")[0].requires_grad_(False), torch.randn(3, 64)
    compiled = torch.compile(layer, backend="myops", fullgraph=True)
    compiled(x)
    layer.weight.add_(1e-3)
    assert torch.equal(compiled(x), layer(x))
    assert torch.equal(compiled.bfloat16().float()(x), layer(x))


@support.needs_torchscript
@pytest.mark.parametrize("weights", FORMATS)
def test_torchscript_saves_a_file_that_loads(weights):
    model = myops.pack(Tied(), weights).eval()
    traced, scripted = torch.jit.trace(model, TOKENS), torch.jit.script(model)
    for program in (traced, scripted):
        torch.jit.save(program, file := io.BytesIO())
        loaded = torch.jit.load(io.BytesIO(file.getvalue()))
        assert torch.equal(loaded.head.weight, model.head.weight)
        if program is traced or not weights:  # a script's products do not round their inputs
            assert_close(loaded(TOKENS[:1, :3]), model(TOKENS[:1, :3]))
    assert torch.equal(traced(TOKENS), model(TOKENS))
    block, x = model.block.requires_grad_(False), torch.randn(2, 33)
    traced = torch.jit.trace(block, x)
    for program in (
        torch.jit.trace(lambda x: block(x), x),
        torch.jit.freeze(traced),
        copy.deepcopy(traced),
    ):
        torch.jit.save(program, file := io.BytesIO())
        assert_close(torch.jit.load(io.BytesIO(file.getvalue()))(x), block(x))


@pytest.mark.slow
def test_other_processes_share_the_weights():
    support.python("from packing import pack_workers; pack_workers.main()", timeout=240)
