"""myops.optimize's contract, on small models."""

import concurrent.futures
import copy
import dataclasses
import pickle
import warnings
from pathlib import Path

import pytest
import support
import torch
from optimized import assert_alike, calls_in, natively
from torch import nn

import myops
from myops.inference import cache


@dataclasses.dataclass
class Scores:
    values: torch.Tensor
    length: int
    name: str


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.norm = nn.Embedding(50, 64), nn.LayerNorm(64)
        self.up, self.down = nn.Linear(64, 200), nn.Linear(200, 64)
        self.requires_grad_(False).eval()

    def forward(self, tokens, scale=1.0):
        x = self.table(tokens)
        x = x + self.down(nn.functional.gelu(self.up(self.norm(x))))
        return Scores(x * scale, tokens.size(1), "tags"), {"bias": self.up.bias}


def tokens(*sizes):
    return torch.randint(50, sizes)


def one_warning(fast, *args, match, **kwargs):
    with pytest.warns(UserWarning, match=f"runs eagerly.*because {match}") as caught:
        result = fast(*args, **kwargs)
    ours = [str(warning.message) for warning in caught if "myops" in str(warning.message)]
    assert len(ours) == 1 and "\n" not in ours[0]
    with natively():
        fast(*args, **kwargs)
    return result


@pytest.mark.slow
def test_one_library_serves_every_size_thread_and_copy(capsys):
    model = Tagger()
    fast = myops.optimize(model)
    with natively():
        for sizes in ((1, 1), (3, 7), (1, 300), (40, 1), (0, 4), (17, 17)):
            given = tokens(*sizes)
            got = fast(given)
            assert_alike(got, model(given))
            assert (got[0].length, got[0].name) == (sizes[1], "tags")
        given = tokens(60, 40).T
        with support.threads(1):
            expected = fast(given)
        assert_alike(expected, model(given))
        with support.threads(3), concurrent.futures.ThreadPoolExecutor(4) as pool:
            for got in pool.map(fast, [given] * 24):
                assert_alike(got, expected, tolerance=0)
        for twin in (copy.deepcopy(fast), pickle.loads(pickle.dumps(fast))):
            assert_alike(twin(given), expected, tolerance=0)
        other = Tagger()
        assert_alike(myops.optimize(other)(given), other(given))
    assert capsys.readouterr().err.count("compiling Tagger") <= 1


@pytest.mark.slow
def test_it_is_a_snapshot():
    model, given = Tagger(), tokens(2, 5)
    before, expected = copy.deepcopy(model.state_dict()), copy.deepcopy(model(given))
    myops.pack(model, exclude="down")
    fast = myops.optimize(model)
    fast(given)[1]["bias"].zero_()
    assert type(model.down.weight) is nn.Parameter and not list(fast.children())
    assert len({torch._C._data_address(m.up.weight.panels) for m in (fast._model, model)}) == 1
    torch.testing.assert_close(dict(model.state_dict()), dict(before), rtol=0, atol=0)
    for parameter in model.parameters():
        parameter.mul_(2)
    model.norm.register_forward_hook(lambda *_: 0)
    assert_alike(fast(given), expected)
    assert torch.equal(model.up.weight.unpack(), 2 * before["up.weight"])
    assert sum(entry.is_packed for entry in myops.describe(fast).entries) == 2
    for change in (fast.train, fast.half, fast.state_dict, lambda: fast.up):
        with pytest.raises((AttributeError, RuntimeError), match="an optimized model cannot"):
            change()
    assert fast.eval().to("cpu").float() is fast


@pytest.mark.slow
def test_another_graph_or_constant_gets_other_code():
    model, given = Tagger(), tokens(2, 5)
    myops.optimize(model)(given)
    model.norm.register_forward_hook(lambda module, inputs, output: -output)
    with natively():
        assert_alike(myops.optimize(model)(given, scale=0.5), model(given, scale=0.5))


@pytest.mark.slow
def test_quantized_layers_take_their_input_from_the_step_before():
    model, given = Tagger(), tokens(3, 9)
    fast = myops.optimize(model, "int8")
    with natively():
        # An input's last bit can change its level.
        assert_alike(fast(given), myops.pack(model, "int8")(given), tolerance=2e-3)
    names = [name for name, _ in calls_in(fast, given)]
    assert names == ["fused_norm", "merged_linear", "merged_linear"]


@pytest.mark.slow
def test_bad_inputs_are_named_and_leave_no_trace():
    model = Tagger()
    fast = myops.optimize(model)
    with natively():
        for error, match, given in (
            (TypeError, "tokens: list", [[1, 2]]),
            (TypeError, "tokens: str", "text"),
            (TypeError, "tokens: ndarray", tokens(2, 3).numpy()),
            (RuntimeError, r"tokens: float32 \[2, 3\]", torch.ones(2, 3)),
            (IndexError, "tokens: int64", torch.full((64, 300), 50)),
            (IndexError, "tokens: int64", torch.full((1, 2), -1)),
        ):
            with pytest.raises(error, match=f"myops.optimize: Tagger does not take .*{match}"):
                fast(given)
        assert_alike(fast(given := tokens(2, 3)), model(given))


def test_bad_models_are_refused():
    model = Tagger()
    with pytest.raises(ValueError, match="weights must be"):
        myops.optimize(model, "int3")
    with pytest.raises(TypeError, match="but got builtin"):
        myops.optimize(len)
    model.down.train()
    with pytest.raises(ValueError, match="down is in training mode"):
        myops.optimize(model)
    with pytest.raises(ValueError, match="on the meta device"):
        myops.optimize(model.eval().to("meta"))


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.layer, self.function = nn.Linear(8, 8), function
        self.register_buffer("count", torch.zeros(()))
        self.requires_grad_(False).eval()

    def forward(self, x):
        return self.function(self, x)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda m, x: m.layer(x) if x.sum() > 0 else x, "the model does not export"),
        (lambda m, x: m.layer(x) + m.count.add_(1), "the model writes to"),
    ],
)
def test_what_cannot_be_compiled_runs_eagerly(function, reason, capsys):
    model, x = Function(function), torch.rand(3, 8)
    fast = myops.optimize(model)
    assert_alike(one_warning(fast, x, match=reason), model(x))
    assert len(capsys.readouterr().err.splitlines()) <= 1


def test_gradients_and_autocast_run_eagerly():
    model, x = Function(lambda m, x: m.layer(x)), torch.rand(3, 8, requires_grad=True)
    fast = myops.optimize(model)
    result = one_warning(fast, x, match="an input requires a gradient")
    assert_alike(torch.autograd.grad(result.sum(), x), torch.autograd.grad(model(x).sum(), x))
    with torch.autocast("cpu"):
        assert one_warning(fast, x.detach(), match="autocast").dtype == torch.bfloat16


@pytest.mark.slow
def test_without_a_compiler_it_runs_eagerly():
    model, x = Function(lambda m, x: m.layer(x) - 3), torch.rand(3, 8)
    with torch._inductor.config.patch({"cpp.cxx": ("no-such-compiler",)}):
        assert_alike(one_warning(myops.optimize(model), x, match=r"there is no C\+\+"), model(x))


@pytest.mark.slow
def test_a_size_of_one_keeps_its_meaning():
    model = Function(lambda m, x: m.layer(x).squeeze())
    fast = myops.optimize(model)
    with natively():
        for rows in (3, 1):
            assert_alike(fast(x := torch.rand(rows, 8)), model(x))


@pytest.mark.slow
def test_both_branches_of_cond_are_compiled():
    def function(m, x):
        return torch.cond(x.sum() > 0, lambda x: m.layer(x).sin(), lambda x: x.cos(), (x,))

    model = Function(function)
    fast = myops.optimize(model)
    with natively():
        for x in torch.rand(3, 5, 8):
            assert_alike(fast(x), model.layer(x).sin())
            assert_alike(fast(-x), x.cos())


@torch.library.custom_op("myops_tests::turned", mutates_args=())
def turned(x: torch.Tensor) -> torch.Tensor:
    return x.T.contiguous().T


turned.register_fake(torch.empty_like)


@pytest.mark.slow
def test_a_wrong_fake_kernel_gives_no_wrong_result():
    model, x = Function(lambda m, x: turned(x) + 1), torch.rand(3, 8)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert_alike(myops.optimize(model)(x), model(x))


def test_a_damaged_library_is_not_loaded(tmp_path):
    def build(folder):
        Path(folder, cache.LIBRARY).write_bytes(b"code")
        return cache.Manifest("True", [0], False)

    entry = cache.add(tmp_path, build)
    assert cache.add(tmp_path, build) == entry and list(cache.entries(tmp_path)) == [entry]
    entry[0].write_bytes(b"cod")
    assert not list(cache.entries(tmp_path))


def test_a_guard_with_alternatives_binds_as_one():
    from torch._dynamo.source import ConstantSource
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    from myops.inference.guards import Guard

    shapes = ShapeEnv()
    size = shapes.create_symintnode(shapes.create_symbol(5, ConstantSource("n")), hint=5)
    assert (size % 5 == 0) | (size > 9)
    guard = Guard.of(shapes, [1, size])
    assert guard.holds([1, 11]) and not guard.holds([3, 11]) and not guard.holds([1, 7])


@pytest.mark.slow
def test_a_package_of_the_users_own_gets_the_fusions(tmp_path):
    model = myops.pack(nn.Sequential(nn.Linear(64, 96), nn.GELU(), nn.LayerNorm(96)).eval())
    sizes = ({0: torch.export.Dim.DYNAMIC},)
    with torch.no_grad():
        program = torch.export.export(model, (torch.rand(5, 64),), dynamic_shapes=sizes)
        path = torch._inductor.aoti_compile_and_package(
            program,
            package_path=str(tmp_path / "model.pt2"),
            inductor_configs=myops.compile.inductor_configs(),
        )
        loaded, x = torch._inductor.aoti_load_package(path), torch.rand(9, 64)
        assert_alike(loaded(x), model(x))
    assert [name for name, _ in calls_in(loaded, x)] == ["packed_linear", "native_layer_norm"]


class Joined(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiheadAttention(8, 2)
        self.requires_grad_(False).eval()

    def forward(self, counts, **parts):
        x = torch.cat(list(parts.values()), -1)
        mixed, weights = self.attention(x, x, x, key_padding_mask=x[..., 0].T > 9)
        return (
            mixed,
            weights,
            torch.div(counts - 9, counts, rounding_mode="trunc"),
            50 // counts,
            50 % counts,
        )


@pytest.mark.slow
@pytest.mark.parametrize("vendor", [("amd",), ("intel", "mkl", "mkl_tuned")], ids=lambda v: v[0])
def test_keywords_in_order_plain_products_and_a_zero_divisor(vendor):
    model, counts = Joined(), torch.tensor([-4, 2, 7, 20])
    parts = {"z": torch.rand(600, 3, 4), "a": torch.rand(600, 3, 4)}
    with natively(), support.processor(*vendor):
        fast = myops.optimize(model)
        assert_alike(fast(counts, **parts), model(counts, **parts))
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            fast(counts - 2, **parts)
