"""myops.pack: a packed model behaves as the plain one does."""

import copy
import io
import pickle
import warnings

import pytest
import support
import torch
from packed_models import TOKENS, Conv1D, Tied, assert_close, packed_copy, packed_names
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import myops
from myops.packing import PackedWeight
from myops.testing import inputs


@pytest.fixture
def models():
    plain = Tied()
    return plain, packed_copy(plain)


@pytest.mark.parametrize("dtype", inputs.FLOATS, ids=str)
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
@pytest.mark.parametrize("make", [lambda: nn.Linear(201, 75), lambda: Conv1D(75, 201)])
def test_a_layer_gives_the_invariant_product(make, mode, dtype):
    plain, x = make().to(dtype), torch.randn(3, 9, 201, dtype=dtype)
    with myops.use(batch_invariant=True):
        expected = plain(x)
    layer = packed_copy(plain)
    assert type(layer) is type(plain) and isinstance(layer.weight, PackedWeight)
    assert isinstance(layer.weight, nn.Parameter)
    assert (layer.weight.shape, layer.weight.dtype) == (plain.weight.shape, dtype)
    with mode(), FlopCounterMode(display=False) as counter:
        assert torch.equal(layer(x), expected)
    assert counter.get_total_flops() == 2 * 27 * 201 * 75
    with mode():
        assert torch.equal(layer(x[1, 4]), expected[1, 4])
        assert layer(x[:0].view(0, 201) if type(plain) is nn.Linear else x[:1]).shape[-1] == 75


def test_it_works_in_place_and_twice():
    model = Tied()
    with torch.no_grad():
        expected = model(TOKENS)
    live_graph = model(TOKENS)
    assert myops.pack(model) is model
    weights = list(model.parameters())
    assert all(a is b for a, b in zip(myops.pack(model).parameters(), weights, strict=True))
    assert packed_names(model) == {"embed", "head", "block.0", "block.2"}
    assert model.head.weight is model.embed.weight
    assert len({own.data.data_ptr() for own in weights}) == len(weights)
    assert_close(model(TOKENS), expected)
    assert_close(live_graph, expected)


def test_packing_under_inference_mode_leaves_an_ordinary_model(models):
    with torch.inference_mode():
        packed = myops.pack(models[0])
        packed.head.weight.T[0].sum()
    packed.load_state_dict(models[1].state_dict())
    assert_close(packed(TOKENS), models[1](TOKENS))


def test_hooks_and_parents_that_read_the_weight():
    plain = nn.TransformerEncoderLayer(32, 4, 48, batch_first=True).eval()
    packed, x, seen = packed_copy(plain), torch.randn(3, 5, 32), []
    assert packed_names(packed) == {"self_attn.out_proj", "linear1", "linear2"}
    packed.linear1.register_forward_hook(lambda _, given, result: seen.append(result.shape))
    for mode in (torch.no_grad, torch.inference_mode, torch.enable_grad):
        with mode():
            assert_close(packed(x), plain(x))
    assert seen == [(3, 5, 48)] * 3


@pytest.mark.parametrize(
    "use",
    [
        lambda w, x: x @ w.T,
        lambda w, x: x.transpose(0, 1) @ w.t(),
        lambda w, x: w @ x[0, 0],
        lambda w, x: torch.addmm(w[:, 0], x[0], w.T, beta=2, alpha=3),
        lambda w, x: torch.einsum("bmk,nk->bmn", x, w),
        lambda w, x: nn.functional.linear(x, w[3:9]),
        lambda w, x: nn.functional.linear(w, w),
        lambda w, x: torch.cat(w.chunk(3)[::-1]),
        lambda w, x: w.view(-1)[5::7] * 2,
        lambda w, x: w[torch.tensor([4, 1])],
        lambda w, x: w.T.contiguous(),
        lambda w, x: w.T.reshape(-1),
        lambda w, x: w[:, 2:5].flatten(),
        lambda w, x: w.to(w.dtype, copy=True).mul_(2),
        lambda w, x: w.to("cpu", torch.float64),
        lambda w, x: w.double().norm(),
        lambda w, x: torch.tensor(w.tolist()),
        lambda w, x: torch.zeros_like(w).copy_(w),
        lambda w, x: torch.vmap(lambda row: nn.functional.linear(row, w))(x),
    ],
)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_any_reading_of_a_weight(use, mode):
    plain, x = nn.Linear(20, 12).requires_grad_(False), torch.randn(2, 3, 20)
    weight = packed_copy(plain).weight
    with mode():
        assert_close(use(weight, x), use(plain.weight, x))
    assert torch.equal(weight, plain.weight)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_parents_product_reads_the_panels(mode):
    weight, x = packed_copy(nn.Linear(20, 12)).weight, torch.randn(2, 3, 20)
    with mode(), torch.profiler.profile() as profile:
        x @ weight.T
    names = {event.name for event in profile.events()}
    assert "myops::packed_linear" in names and "myops::unpack_weight" not in names


def _set_row(weight):
    weight[2] = 1


def _add_to_data(weight):
    weight.data += 1


def _restore_data(weight):
    old = weight.data
    _set_data(weight)
    weight.data = old


def _set_data(weight):
    weight.data = torch.ones(weight.shape)


@pytest.mark.parametrize(
    "write",
    [
        _set_row,
        _add_to_data,
        _set_data,
        _restore_data,
        lambda w: w.mul_(2),
        lambda w: w.data.T[1:4, ::2].zero_(),
        lambda w: w.detach().copy_(torch.arange(w.shape[1])),
        lambda w: w.add_(w[0].clone()),
        lambda w: torch.neg(w, out=w.data),
        lambda w: torch._foreach_mul_([w], 3),
        lambda w: nn.init.eye_(w),
    ],
)
@pytest.mark.parametrize("make", [lambda: nn.Linear(21, 70), lambda: Conv1D(70, 21)])
@pytest.mark.parametrize("enabled", [(), None])
def test_no_write_leaves_a_stale_copy(make, write, enabled):
    plain, x = make(), torch.randn(5, 21)
    packed = packed_copy(plain)
    with torch.no_grad(), myops.use(enabled):
        write(plain.weight), write(packed.weight)
    assert isinstance(packed.weight, PackedWeight)
    assert torch.equal(packed.weight, plain.weight)
    assert_close(packed(x), plain(x))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda w: w.detach().t_(),
        lambda w: w.detach().numpy(),
        lambda w: w.detach().view(torch.int32),
        lambda w: setattr(w.detach(), "data", torch.ones(2, 2)),
        lambda w: (setattr(plain := torch.ones(1), "data", w.data), plain + 1),
        lambda w: torch.ones(5, out=w.detach()),
    ],
)
def test_what_cannot_work_raises_and_changes_nothing(models, misuse):
    with pytest.raises(RuntimeError, match="a packed weight cannot"):
        misuse(models[1].head.weight)
    assert_close(models[1](TOKENS), models[0](TOKENS))


def test_the_state_dict_is_the_originals(models, tmp_path):
    expected, saved = (model.state_dict() for model in models)
    assert list(saved) == list(expected)
    for key, tensor in saved.items():
        assert tensor.stride() == expected[key].stride()
        assert torch.equal(tensor, expected[key])
    assert saved["head.weight"].data_ptr() == saved["embed.weight"].data_ptr()
    torch.save(saved, tmp_path / "weights.pt")
    assert b"myops" not in (tmp_path / "weights.pt").read_bytes()
    for own in (torch.load(tmp_path / "weights.pt"), copy.deepcopy(saved)):
        assert {type(tensor) for tensor in own.values()} == {torch.Tensor}
        assert own["head.weight"].data_ptr() == own["embed.weight"].data_ptr()
        torch.testing.assert_close(own, expected, rtol=0, atol=0)


@pytest.mark.parametrize("assign", [False, True])
def test_loading_repacks(models, assign):
    other = Tied()
    models[1].load_state_dict(other.state_dict(), assign=assign)
    assert packed_names(models[1]) == {"embed", "head", "block.0", "block.2"}
    assert models[1].head.weight is models[1].embed.weight
    assert_close(models[1](TOKENS), other(TOKENS))


def test_assigning_takes_the_dtype_and_leaves_a_plain_weight_plain(models):
    packed, other = models[1], Tied().double()
    packed.block[0].weight = nn.Parameter(packed.block[0].weight.unpack())
    packed.load_state_dict(saved := other.state_dict(), assign=True)
    assert packed_names(packed) == {"embed", "head", "block.2"}
    assert_close(packed(TOKENS), other(TOKENS))
    assert all(type(own) is torch.Tensor for own in saved.values())


def test_a_tie_outside_the_packed_part_holds():
    model = Tied()
    model.head.weight.note = "kept"
    myops.pack(model.head)
    assert model.embed.weight is model.head.weight and model.head.weight.note == "kept"
    assert packed_names(model) == {"embed", "head"}


def test_data_of_another_size_is_packed(models):
    values = torch.randn(95, 33)
    for model in models:
        model.embed.weight.data = values
    assert "head" in packed_names(models[1])
    assert_close(models[1](TOKENS), models[0](TOKENS))
    with pytest.raises(RuntimeError, match="no gradient"):
        models[1].head(torch.ones(33)).sum().backward()


@pytest.mark.filterwarnings("ignore:Complex modules")
def test_a_conversion_that_cannot_be_packed_gives_ordinary_tied_weights(models):
    head = models[1].to(torch.complex64).head  # as .cuda() does, it sets `.data`
    assert type(head.weight) is nn.Parameter and head.weight is models[1].embed.weight
    head(torch.ones(33, dtype=torch.complex64)).real.sum().backward()
    assert torch.equal(head.weight.grad, torch.ones_like(head.weight))


def through_a_file(model):
    torch.save(model, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, through_a_file, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_a_copy_is_packed_tied_and_its_own(models, clone):
    models[1].state_dict()
    own = clone(models[1])
    assert packed_names(own) == packed_names(models[1]) and own.head.weight is own.embed.weight
    assert torch.equal(own(TOKENS), models[1](TOKENS))
    assert (own.state_dict()["head.weight"].numpy() == models[0].head.weight.data.numpy()).all()
    own.head.weight.data.zero_()
    assert_close(models[1](TOKENS), models[0](TOKENS))


def test_a_pickle_holds_no_panels(models):
    assert b"myw1" not in pickle.dumps(models[1])


@pytest.mark.parametrize("target", [torch.float64, torch.bfloat16, "cpu"], ids=str)
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_converted_model_stays_packed(models, target, mode):
    with mode(), myops.use(include=(), batch_invariant=True):
        plain, packed = (model.to(target) for model in models)
    assert packed_names(packed) == {"embed", "head", "block.0", "block.2"}
    assert packed.head.weight is packed.embed.weight
    with mode(), myops.use(batch_invariant=True):
        assert torch.equal(packed(TOKENS), plain(TOKENS))
    if mode is torch.enable_grad:
        with pytest.raises(RuntimeError, match="a packed weight has no gradient"):
            packed(TOKENS).sum().backward()


def test_another_device_gets_plain_weights(models):
    assert models[1].to("meta")(TOKENS.to("meta")).shape == (2, 7, 90)
    assert not packed_names(models[1])


def test_a_weights_gradient_raises_and_an_inputs_works(models):
    plain, packed = (model.block for model in models)
    x = torch.randn(4, 33, requires_grad=True)
    expected = torch.autograd.grad(plain(x).square().sum(), (x, plain[0].bias))
    assert_close(torch.autograd.grad(packed(x).square().sum(), (x, packed[0].bias)), expected)
    with pytest.raises(RuntimeError, match="no gradient, since it is laid out for inference"):
        packed(x).sum().backward()
    packed.zero_grad()
    x.grad = None
    for layer in packed[::2]:
        layer.weight.requires_grad = False
    packed(x).square().sum().backward()
    assert_close((x.grad, packed[0].bias.grad), expected)
    packed[0].weight.requires_grad = True
    with pytest.raises(RuntimeError, match="no gradient"):
        packed(x).sum().backward()


def test_autocast_rounds_the_result(models):
    layer, x = models[1].block[0], torch.randn(4, 33)
    with torch.autocast("cpu", torch.bfloat16):
        result = layer(x)
    assert torch.equal(result, layer(x).bfloat16())


@pytest.mark.parametrize(
    "exclude, left",
    [
        ("head", {"block.0", "block.2"}),
        (["block"], {"embed", "head"}),
        (["*.2", "head"], {"block.0"}),
        ("0", {"embed", "head", "block.2"}),
    ],
)
def test_exclude(exclude, left):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert packed_names(myops.pack(Tied(), exclude=exclude)) == left


def test_a_warning_names_what_is_skipped():
    model = nn.ModuleDict(
        {
            "normed": nn.utils.parametrizations.weight_norm(nn.Linear(4, 4)),
            "lazy": nn.LazyLinear(4),
            "complex": nn.Linear(4, 4, dtype=torch.complex64),
            "encoder": nn.Linear(4, 4),
            "decoder": nn.Linear(4, 4),
            "tied": Tied(),
        }
    )
    model.decoder.weight = nn.Parameter(model.encoder.weight.T)
    with pytest.warns(UserWarning) as caught:
        myops.pack(model, exclude="embed")
    skipped = [str(own.message).split(": ")[1].removeprefix("skipped ") for own in caught]
    assert skipped == ["normed", "lazy", "complex", "encoder, decoder", "tied.head"]
    assert packed_names(model) == {"tied.block.0", "tied.block.2"}


def test_a_layer_that_matrix_hardware_runs_faster_is_skipped(monkeypatch):
    ask, amx = myops.policy.reason_to_leave, ["myops:avx512", "amx_bf16"]
    monkeypatch.setattr(myops.policy, "reason_to_leave", lambda *a, **k: ask(*a, **k, features=amx))
    with pytest.warns(UserWarning, match="skipped 1: ATen has matrix instructions"):
        model = myops.pack(nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4).bfloat16()))
    assert packed_names(model) == {"0"}
    assert not packed_names(model.bfloat16())


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ({"exclude": ["head", "haed"]}, ValueError, "'haed' names no module"),
        ({"exclude": [3]}, TypeError, "names of modules"),
        ({"weights": "int3"}, ValueError, "weights must be"),
    ],
)
def test_bad_arguments_pack_nothing(arguments, error, message):
    with pytest.raises(error, match=f"myops.pack: .*{message}"):
        myops.pack(model := Tied(), **arguments)
    assert not packed_names(model)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["aot_eager", "myops"])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.enable_grad])
def test_compile(models, backend, mode):
    torch.compiler.reset()
    packed = models[1]
    compiled = torch.compile(packed, backend=backend, fullgraph=True, dynamic=True)
    with mode():
        for tokens in (TOKENS, TOKENS[:, :3].contiguous()):
            assert torch.equal(compiled(tokens), packed(tokens))
        packed.head.weight.data.mul_(2)
        assert torch.equal(compiled(TOKENS), packed(TOKENS))
    if mode is torch.enable_grad:
        with pytest.raises(RuntimeError, match="no gradient"):
            compiled(TOKENS).sum().backward()


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("trainable", [False, True])
def test_export(models, strict, trainable):
    packed = models[1].requires_grad_(trainable)
    lengths = ({1: torch.export.Dim("length")},)
    program = torch.export.export(packed, (TOKENS,), dynamic_shapes=lengths, strict=strict)
    torch.export.save(program, file := io.BytesIO())
    assert b"myw1" not in file.getvalue()
    lowered = program.run_decompositions()
    assert "myops.packed_linear" in str(lowered.graph)
    for own in (lowered, torch.export.load(io.BytesIO(file.getvalue()))):
        assert torch.equal(own.module()(TOKENS[:, :3]), packed(TOKENS[:, :3]))


@pytest.mark.slow
@pytest.mark.memory
def test_one_copy_of_each_weight_and_few_page_faults():
    support.python("""
        import resource, torch, myops
        usage = lambda: resource.getrusage(resource.RUSAGE_SELF)
        model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(50)))
        before = usage().ru_maxrss
        myops.pack(model).requires_grad_(False)
        assert usage().ru_maxrss - before < 60 << 10, "200 MiB of weights were held twice"
        x = torch.ones(500, 1024)
        run = lambda: [layer(x) for layer in model[:8]]
        for _ in range(5):
            run()
        before = usage().ru_minflt
        run()
        assert usage().ru_minflt - before < 2000, "the 4,000 pages of the results were new"
    """)
