"""The passes of the compile backend: what they fuse, and that the results stay."""

import collections

import pytest
import support
import torch
from packed_models import packed_copy
from torch import nn
from torch._inductor.utils import run_and_get_code
from torch.nn import functional

import myops
from myops.compile import rotary


@pytest.fixture(autouse=True)
def fresh():
    torch._dynamo.reset()
    with torch._inductor.config.patch(compile_threads=1), torch.no_grad():
        yield


def compiled_and_code(model, *given, **options):
    compiled = torch.compile(model, backend="myops", fullgraph=True, **options)
    return compiled, "".join(run_and_get_code(compiled, *given)[1])


def calls(code, name):
    return code.count(f"myops.{name}.default(")


def operators_run_by(compiled, *given, **options):
    with torch.profiler.profile(record_shapes=True) as profile:
        compiled(*given, **options)
    return [
        own for own in profile.events() if "myops::" in own.name and own.name != "_myops::switches"
    ]


def attention_sees_repeated_heads(compiled, given):
    (call,) = (own for own in operators_run_by(compiled, *given) if "attention" in own.name)
    queries, keys, values = (shape[1] for shape in call.input_shapes[:3])
    assert keys == values
    return keys == queries


def assert_near(got, expected, tolerance=1e-5):
    for ours, theirs in zip(got, expected, strict=True):
        assert (ours.shape, ours.stride(), ours.dtype) == (
            theirs.shape,
            theirs.stride(),
            theirs.dtype,
        )
        assert (ours - theirs).float().norm() <= tolerance * theirs.float().norm()


class Decoder(nn.Module):
    """A layer as transformers writes it."""

    def __init__(self):
        super().__init__()
        sizes = {"q": 64, "k": 32, "v": 32, "out": 64, "gate": 80, "up": 80}
        self.of = nn.ModuleDict({name: nn.Linear(64, n, name != "k") for name, n in sizes.items()})
        self.down = nn.Linear(80, 64)

    def forward(self, x, angles, mask):
        of = self.of
        q, k, v = (of[name](x).unflatten(2, (-1, 16)).transpose(1, 2) for name in "qkv")
        q, k = (
            own * angles.cos() + torch.cat([-own[..., 8:], own[..., :8]], -1) * angles.sin()
            for own in (q, k)
        )
        keys, values = (own[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2) for own in (k, v))
        mixed = functional.scaled_dot_product_attention(q, keys, values, mask)
        x = x + of.out(mixed.transpose(1, 2).flatten(2))
        return self.down(functional.silu(of.gate(x)) * of.up(x)) + x, k


def decoder_inputs(batch, length):
    mask = (torch.rand(batch, 1, length, length) < 0.5) | torch.eye(length, dtype=torch.bool)
    return torch.randn(batch, length, 64), torch.randn(length, 16), mask


@pytest.mark.slow
@pytest.mark.parametrize("weights", [None, "int4"])
def test_a_decoder_layer_takes_five_calls_at_any_size(weights):
    model = packed_copy(Decoder(), weights=weights)
    compiled, code = compiled_and_code(model, *decoder_inputs(3, 5), dynamic=True)
    # A single layer is a merged one too if the step before has quantized its input.
    expected = [4, 0, 0] if weights else [2, 2, 0]
    assert [calls(code, name) for name in ("merged_linear", "packed_linear", "silu")] == expected
    assert not attention_sees_repeated_heads(compiled, decoder_inputs(3, 5))
    with torch._dynamo.config.patch(error_on_recompile=True):
        for given in (decoder_inputs(3, 5), decoder_inputs(2, 70)):
            # An input's last bit can change its level.
            assert_near(compiled(*given), model(*given), 1e-3 if weights else 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, sizes, expected, rotations",
    [
        # Its values are returned in the cache, and so keep a buffer of their own.
        ("llama", {"num_key_value_heads": 2}, (4, 6, 0, 3), 4),
        ("bert", {}, (2, 7, 5, 0), 0),
        ("distilbert", {}, (2, 6, 5, 0), 0),
    ],
)
def test_the_fusions_in_a_transformers_model(name, sizes, expected, rotations, monkeypatch):
    import transformers

    lowered, lower = [], rotary._lower
    monkeypatch.setattr(rotary, "_lower", lambda *given: lowered.append(1) or lower(*given))
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4} | sizes
    config = transformers.AutoConfig.for_model(name, vocab_size=50, intermediate_size=96, **sizes)
    model = packed_copy(transformers.AutoModel.from_config(config).eval())
    given = torch.randint(50, (2, 7)), torch.arange(7) < torch.tensor([[7], [4]])
    if name == "distilbert":  # products and a softmax, which Inductor knows without a mask
        model.set_attn_implementation("eager")
        given = given[:1]
    compiled = torch.compile(model, backend="myops", fullgraph=True)
    assert_near(compiled(*given)[:1], model(*given)[:1])
    ran = operators_run_by(compiled, *given)
    counts = collections.Counter(own.name.partition("::")[2] for own in ran)
    expected = zip(
        ("merged_linear", "packed_linear", "native_layer_norm", "fused_norm"), expected, strict=True
    )
    attention = "_scaled_dot_product_flash_attention_for_cpu"
    counts.pop("bmm", None)  # of the rotation's angles
    assert (
        counts == collections.Counter(dict(expected) | {attention: 2}) and len(lowered) == rotations
    )
    key_heads = {own.input_shapes[1][1] for own in ran if attention in own.name}
    assert key_heads == {sizes.get("num_key_value_heads", 4)}


def test_frozen_weights_are_packed_and_fused():
    given = decoder_inputs(2, 5)
    with torch._inductor.config.patch(freezing=True):
        for model in (Decoder(), Decoder()):  # the second finds the first's code in the cache
            torch._dynamo.reset()
            compiled, code = compiled_and_code(model, *given)
            assert_near(compiled(*given), model(*given))
            assert [
                calls(code, own) for own in ("merged_linear", "packed_linear", "pack_weight")
            ] == [2, 2, 0]


class Unfusable(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(8, 8) for _ in range(10))

    def forward(self, x):
        first, second, third, *rest = (layer(x) for layer in self.layers)
        turned = x.T.contiguous().T
        return (
            first,
            first.relu(),
            torch.add(second, x, alpha=2),
            third + x[0].double(),
            (rest[0] + x).tanh(),
            rest[1].as_strided((3, 3), (7, 2)),
            rest[2].add_(1).sigmoid() * rest[3].sigmoid(),
            (turned + rest[4]).as_strided((3, 3), (7, 2)) * 2,
            turned + rest[5],
            torch.view_as_complex(rest[6].view(5, 4, 2)).abs(),
        )


@pytest.mark.slow
def test_what_only_looks_like_an_epilogue():
    model, x = packed_copy(Unfusable()), torch.randn(5, 8)
    assert_near(compiled_and_code(model, x)[0](x), model(x))


@pytest.mark.slow
def test_gradients_pass_through_fused_layers():
    plain, (x, *others) = Decoder().requires_grad_(False), decoder_inputs(2, 5)
    with torch.enable_grad():
        compiled = torch.compile(packed_copy(plain), backend="myops", fullgraph=True)
        x.requires_grad_()
        assert_near(
            *(
                torch.autograd.grad(own(x, *others)[0].square().sum(), x)
                for own in (compiled, plain)
            )
        )


class Bottleneck(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.last = nn.Conv2d(3, 40, 3, 2, 1), nn.Conv2d(40, 40, 1)
        self.block = nn.Sequential(
            nn.Conv2d(40, 70, 1, bias=False),
            nn.BatchNorm2d(70),
            nn.SiLU(),
            nn.Conv2d(70, 40, 3, padding=1),
            nn.BatchNorm2d(40, affine=False),
        )
        for norm in self.block[1::3]:
            for own in (*norm.parameters(), norm.running_mean, norm.running_var):
                own.uniform_(0.5, 2)

    def forward(self, x):
        x = self.stem(x)
        x = (self.block(x) + x).relu()
        return x, (self.block[4].running_var.view(-1, 1, 1) - self.last(x)).as_strided(
            (9, 2), (5, 1)
        )


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_batch_norm_is_folded_and_stays_live(dtype):
    model = packed_copy(Bottleneck().eval().to(dtype))
    compiled, code = compiled_and_code(model, torch.randn(2, 3, 9, 11).to(dtype), dynamic=True)
    assert calls(code, "folded_convolution") == 4 and not calls(code, "silu") and "'relu'" in code
    model.block[1].running_mean += 1
    x = torch.randn(4, 3, 30, 13).to(dtype)
    with torch._dynamo.config.patch(error_on_recompile=True):
        assert_near(compiled(x), model(x), 1e-5 if dtype == torch.float32 else 0.01)


@pytest.mark.slow
def test_a_frozen_convolution_is_packed():
    model, x = Bottleneck().eval(), torch.randn(2, 3, 9, 11)
    with torch._inductor.config.patch(freezing=True), myops.use(include=(), batch_invariant=True):
        compiled, code = compiled_and_code(model, x)
        assert_near(compiled(x), model(x))
    assert (calls(code, "folded_convolution"), calls(code, "pack_weight")) == (4, 0)


@pytest.mark.slow
def test_plain_convolutions_in_both_directions():
    model, x = Bottleneck(), torch.randn(2, 3, 9, 11)

    def gradients(own):
        return torch.autograd.grad(own(x)[0].square().sum(), model.stem.weight)

    with torch.enable_grad(), myops.use(include=(), batch_invariant=True):
        got, (forward, backward) = run_and_get_code(
            gradients, torch.compile(model, backend="myops")
        )
        assert_near(got, gradients(model), 1e-4)
    assert calls(forward, "convolution") == 4 and calls(backward, "convolution_backward")


@pytest.mark.slow
def test_a_second_process_finds_the_cache():
    program = """
        import torch, myops
        model = torch.nn.Sequential(torch.nn.Linear(9, 70), torch.nn.GELU(), torch.nn.Linear(70, 3))
        x = torch.randn(2, 9)
        with torch.no_grad():
            torch.compile(myops.pack(model, "int8"), backend="myops")(x)
        print(torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"])
    """
    assert [support.python(program).stdout.strip() for _ in range(2)] == ["0", "1"]


@pytest.mark.slow
def test_a_package_runs_packed_and_quantized_layers(tmp_path):
    model = nn.Sequential(
        packed_copy(nn.Linear(9, 70)), nn.ReLU(), myops.pack(nn.Linear(70, 3), "int4")
    )
    path, x = str(tmp_path / "model.pt2"), torch.randn(6, 9)
    program = torch.export.export(model, (x[:2],), dynamic_shapes=({0: torch.export.Dim("rows")},))
    torch._inductor.aoti_compile_and_package(program, package_path=path)
    with torch.profiler.profile() as profile:
        got = torch._inductor.aoti_load_package(path)(x)
    assert torch.equal(got, model(x))
    assert [own.name for own in profile.events()].count("myops::packed_linear") == 2


@pytest.mark.slow
@pytest.mark.parametrize(("factor", "least"), [(0.3, 0), (-0.3, 1)])
def test_attention_needs_no_copies_and_no_idle_mask(factor, least):
    def function(x):
        query, key = ((part.view(2, 9, 3, 8).transpose(1, 2)) for part in (x * factor, x))
        shown = (torch.arange(9) >= least).expand(2, 1, 9, 9)
        mixed = functional.scaled_dot_product_attention(query.contiguous(), key, key, shown)
        return mixed.transpose(1, 2).contiguous()

    x = torch.randn(2, 9, 24)
    compiled, code = compiled_and_code(function, x)
    assert_near([compiled(x)], [function(x)])
    assert ("cpp_fused" in code) == bool(least)
