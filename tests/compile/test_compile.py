"""torch.compile, torch.export and AOTInductor."""

import contextlib
import functools

import pytest
import samples
import support
import torch
from torch import nn
from torch._inductor.utils import run_and_get_code

import myops
from myops import catalogue, policy

pytestmark = pytest.mark.slow

OPERATORS = [name for name in catalogue.operators() if name not in ("empty", "normal", "sspaddmm")]
GROUPS = [OPERATORS[i::6] for i in range(6)]


@pytest.fixture(autouse=True)
def fresh():
    torch._dynamo.reset()
    with torch._inductor.config.patch(compile_threads=1):
        yield


def whole_group(names, is_wanted):
    """One function that calls every wanted overload, since each compilation takes seconds."""
    chosen = [
        case.values[0]
        for case in samples.cases(lambda op: samples.name_of(op) in names and is_wanted(op))
    ]

    def function(calls):
        return [
            overload(*given, **options)
            for overload, (given, options) in zip(chosen, calls, strict=True)
        ]

    def make_calls(extra):
        torch.manual_seed(extra)
        return [samples.arguments(overload, torch.float32, extra=extra) for overload in chosen]

    return function, make_calls


@pytest.mark.parametrize("names", GROUPS, ids=lambda names: names[0])
@torch._dynamo.config.patch(error_on_recompile=True)
def test_every_overload_gives_eagers_bits_for_any_size(names):
    function, make_calls = whole_group(names, lambda op: True)
    compiled = torch.compile(function, fullgraph=True, dynamic=True)
    for extra in (4, 9):
        calls, eager_calls = make_calls(extra), make_calls(extra)
        torch.testing.assert_close(compiled(calls), function(eager_calls), rtol=0, atol=0)
        torch.testing.assert_close(
            samples.tensors_of(calls), samples.tensors_of(eager_calls), rtol=0, atol=0
        )


@pytest.mark.parametrize("names", GROUPS, ids=lambda names: names[0])
@torch._dynamo.config.patch(error_on_recompile=True)
def test_backward(names):
    function, make_calls = whole_group(
        names, lambda op: samples.is_differentiable(op) and not op._schema.is_mutable
    )
    compiled = torch.compile(function, fullgraph=True, dynamic=True)
    for extra in (4, 9):
        calls = make_calls(extra)
        leaves = [tensor.requires_grad_() for tensor in samples.tensors_of(calls)]
        got, expected = (
            torch.autograd.grad(results, leaves, [result.detach() for result in results])
            for results in (compiled(calls), function(calls))
        )
        torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-4)


def test_the_python_functions_trace():
    def function(x):
        y = myops.addmm(2, x, 3, x, myops.clamp(x, max=x.mean()))
        y = myops.div(myops.sub(1, y), 3, rounding_mode="floor")
        z = myops.fill_(myops.empty(x.shape), 2)
        return myops.cat(
            [myops.pow(2, myops.tanh(y)), myops.th.cadd(z, 2, x), myops.match(x, x)], 1
        )

    x = torch.rand(4, 4)
    assert torch.equal(torch.compile(function, fullgraph=True, dynamic=True)(x), function(x))


def test_out_may_alias_an_input():
    def function(a, b):
        myops.addmm(b, a, b, out=a)
        myops.div_(a, a[:, :1])
        return myops.add(a, b, out=b)

    given = torch.rand(2, 4, 4)
    eager, compiled = ([t.clone() for t in given] for _ in range(2))
    assert torch.equal(torch.compile(function, fullgraph=True)(*compiled), function(*eager))
    torch.testing.assert_close(compiled, eager, rtol=0, atol=0)


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_normal_is_neither_merged_nor_removed(needs_gradient):
    def function(x, w):
        myops.normal_(x.clone())
        return (
            myops.normal_(x.clone()) * w,
            myops.normal_functional(x) * w,
            myops.normal_functional(x) * w,
        )

    results = []
    for run in (function, torch.compile(function, fullgraph=True)):
        torch.manual_seed(3)
        results.append(run(torch.zeros(9), torch.ones(9, requires_grad=needs_gradient)))
    torch.testing.assert_close(*results, rtol=0, atol=0)


def small_model():
    return nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 8))


def test_the_backend_runs_our_products_in_both_directions():
    model, x = small_model(), torch.randn(20, 16)
    expected = torch.autograd.grad(model(x).sum(), model.parameters())
    compiled = torch.compile(model, backend="myops", fullgraph=True)
    got, sources = run_and_get_code(
        lambda: torch.autograd.grad(compiled(x).sum(), model.parameters())
    )
    torch.testing.assert_close(got, expected)
    forward, backward = sources
    assert "torch.ops.myops.addmm" in forward and "torch.ops.myops.mm" in backward
    assert "cpp_fused" in forward and "extern_kernels." not in forward + backward


def code_of(function, *given, **options):
    compiled = torch.compile(function, backend="myops", fullgraph=True, options=options)
    with torch.no_grad():
        got, sources = run_and_get_code(compiled, *given)
        torch.testing.assert_close(got, function(*given))
    return "".join(sources)


@pytest.mark.parametrize("coefficient", [lambda x: x.shape[-1], lambda x: x.shape[-1] ** -0.5])
def test_the_backend_takes_a_symbolic_coefficient(coefficient):
    def scores(x):
        return torch.baddbmm(x[..., :1], x, x.mT, alpha=coefficient(x), beta=coefficient(x))

    compiled = torch.compile(scores, backend="myops", fullgraph=True, dynamic=True)
    _, sources = run_and_get_code(compiled, torch.randn(2, 5, 7))
    assert "torch.ops.myops.baddbmm" in sources[0]
    x = torch.randn(3, 4, 9)
    torch.testing.assert_close(compiled(x), scores(x))


@pytest.mark.parametrize("is_global", [False, True])
def test_the_backend_takes_frozen_products(is_global):
    with torch._inductor.config.patch(freezing=is_global):
        code = code_of(
            small_model().eval(), torch.randn(20, 16), **{} if is_global else {"freezing": True}
        )
    assert code.count(f"= torch.ops.myops.{'packed_linear' if is_global else 'addmm'}") == 2
    assert "frozen_param" in code or not is_global  # Dynamo sees only the global setting


@pytest.mark.parametrize("is_global", [False, True])
def test_the_backend_keeps_the_users_pass(is_global):
    seen = []
    setting = {
        "post_grad_custom_post_pass": lambda graph: seen.extend(n.target for n in graph.nodes)
    }
    with torch._inductor.config.patch(setting if is_global else {}):
        code = code_of(torch.mm, *torch.randn(2, 9, 9), **{} if is_global else setting)
    assert torch.ops.aten.mm.default in seen and "torch.ops.myops.mm" in code


@torch._inductor.config.patch(force_disable_caches=True)
def test_the_backend_follows_the_policy(monkeypatch):
    with_amx = functools.partial(policy.reason_to_leave, features=["myops:avx512", "amx_bf16"])
    monkeypatch.setattr(policy, "reason_to_leave", with_amx)
    x = torch.randint(3, (9, 9)).bfloat16()
    code = code_of(lambda x: (x @ x, x[:1] @ x), x)
    assert code.count("= torch.ops.myops.mm") == code.count("extern_kernels.mm(") == 1


@torch._inductor.config.patch(force_disable_caches=True)
def test_a_large_product_on_intel_takes_any_coefficient(on_intel):
    def products(bias, x, weight):
        scaled = torch.addmm(bias, x, weight, beta=True, alpha=1 / x.size(0))
        return scaled, torch._addmm_activation(bias, x, weight, use_gelu=True)

    given = torch.randn(512), torch.randn(600, 1024) / 32, torch.randn(1024, 512)
    torch._dynamo.mark_dynamic(given[1], 0, min=512, max=4096)
    compiled = torch.compile(products, backend="myops", fullgraph=True)
    torch.testing.assert_close(compiled(*given), products(*given), atol=1e-4, rtol=1e-4)


@torch._inductor.config.patch(force_disable_caches=True)
def test_compiled_code_keeps_subnormals_from_mkl(on_intel):
    def products(x, weight, bias):
        return x @ weight, torch.addmm(bias, x, weight, beta=0.5, alpha=x.size(0))

    x, weight, bias = torch.randn(512, 1024), torch.randn(1024, 512) / 999, torch.randn(512)
    compiled = torch.compile(products, backend="myops", fullgraph=True)
    for given, ours in ((x, 0), (torch.ops.myops.gelu(x * 4 - 9), 2)):
        expected = products(given.double(), weight.double(), bias.double())
        for got, right in zip(compiled(given, weight, bias), expected, strict=True):
            torch.testing.assert_close(got, right.float(), atol=1e-4, rtol=1e-4)
        with torch.profiler.profile() as profile:
            compiled(given, weight, bias)
        assert sum(event.name.startswith("myops::") for event in profile.events()) == ours


def test_the_backend_takes_the_rest_of_a_transformer_at_any_size():
    layer, groups = (
        nn.TransformerEncoderLayer(16, 2, 8, 0, "gelu", batch_first=True),
        nn.GroupNorm(2, 16),
    )

    def loss(x):
        y = nn.functional.silu(groups(layer(x).mT))
        return (y.softmax(1) * y.log_softmax(-1)).sum() + x.mean() + x.var(-1)[0, 0]

    def gradients(function, *sizes):
        torch.manual_seed(0)
        x = torch.randn(*sizes, 16, requires_grad=True)
        return torch.autograd.grad(function(x), [x, layer.norm1.weight])

    compiled = torch.compile(loss, backend="myops", fullgraph=True, dynamic=True)
    _, sources = run_and_get_code(gradients, compiled, 3, 5)
    flash = "_scaled_dot_product_flash_attention_for_cpu"
    forward = [
        flash,
        "native_layer_norm",
        "native_group_norm",
        "_softmax",
        "gelu",
        "silu",
        "mean",
        "var",
    ]
    backward = [
        flash + "_backward",
        "native_layer_norm_backward",
        "_log_softmax_backward_data",
        "gelu_backward",
    ]
    for source, names in zip(sources, (forward, backward), strict=True):
        assert [name for name in names if f"= torch.ops.myops.{name}." not in source] == []
    assert "myops.sum" not in sources[0]  # which is fused with the product before it
    with torch._dynamo.config.patch(error_on_recompile=True):
        torch.testing.assert_close(
            gradients(compiled, 4, 9), gradients(loss, 4, 9), atol=1e-4, rtol=1e-4
        )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_the_backend_keeps_the_statistics_of_norms_whole(dtype):
    def norms(x, weight):
        grouped = nn.functional.group_norm(x, 2, weight, weight).flatten(2)
        return grouped, nn.functional.layer_norm(x, [4], weight, weight)

    # With other sizes, torch 2.11's Inductor fails on its own loops for these gradients.
    x = torch.randn(2, 4, 4, 4).bfloat16().permute(0, 3, 1, 2).requires_grad_()
    weight, results = torch.randn(4, dtype=dtype, requires_grad=True), []
    for function in (torch.compile(norms, backend="myops", fullgraph=True), norms):
        outputs = function(x, weight)
        results.append(
            torch.autograd.grad(outputs, [x, weight], [own.detach().cos() for own in outputs])
        )
    for ours, theirs in zip(*results, strict=True):
        assert (ours - theirs).norm() < 0.05 * theirs.norm()


def test_the_backend_fuses_no_sum_under_batch_invariance():
    with myops.use(batch_invariant=True):
        assert "myops.mean" in code_of(lambda x: (x * x).mean(-1), torch.randn(3, 9))


@pytest.mark.parametrize("names", GROUPS, ids=lambda names: names[0])
def test_compiled_autograd(names):
    function, make_calls = whole_group(
        names, lambda op: samples.is_differentiable(op) and not op._schema.is_mutable
    )
    graphs = []

    def compiler(graph):
        graphs.append(graph)
        return torch.compile(graph, backend="eager")

    for extra in (4, 4, 9):
        found = []
        for context in (
            contextlib.nullcontext(),
            torch._dynamo.compiled_autograd._enable(compiler),
        ):
            calls = make_calls(extra)
            leaves = [tensor.requires_grad_() for tensor in samples.tensors_of(calls)]
            loss = sum(result.sum() for result in function(calls))
            with context:
                found.append(torch.autograd.grad(loss, leaves))
        torch.testing.assert_close(*found)
    assert 1 <= len(graphs) <= 2


def test_the_backend_is_found_without_an_import():
    support.python("""
        import sys, torch
        assert "myops" not in sys.modules
        x = torch.ones(3, 3)
        assert (torch.compile(lambda x: x @ x, backend="myops")(x) == 3).all()
        assert sys.modules["myops"].stats() == {}
    """)


def test_plain_inductor_under_enable():
    model, x = small_model(), torch.randn(20, 16)
    expected, compiled = model(x), torch.compile(model, fullgraph=True)
    with myops.use():
        compiled(x)
        myops.stats(reset=True)
        result = compiled(x)
    assert myops.stats()["addmm"] == (2, 0)
    torch.testing.assert_close(result, expected)


def test_fusion_is_an_option():
    def function(x):
        return myops.exp(myops.mul_(myops.add(x, 1), x))

    for fuses in (False, True, False):
        torch._dynamo.reset()
        x = torch.rand(99, requires_grad=True)
        compiled = torch.compile(function, backend="myops", options={"fuse_pointwise": fuses})
        got, sources = run_and_get_code(lambda f=compiled, x=x: torch.autograd.grad(f(x).sum(), x))
        torch.testing.assert_close(got, torch.autograd.grad(function(x).sum(), x))
        assert ("= torch.ops.myops." in "".join(sources)) != fuses


class Exported(nn.Module):
    def forward(self, x):
        y = myops.tanh_(myops.mm(x, x.T))
        return myops.cat(
            [myops.add(y, 1, alpha=2), myops.match(x, x), myops.div(x, 2, rounding_mode="floor")], 1
        )


def export():
    return torch.export.export(
        Exported(), (torch.rand(5, 3),), dynamic_shapes=({0: torch.export.Dim("rows")},)
    )


@pytest.mark.parametrize("is_packaged", [False, True], ids=["export", "AOTInductor"])
def test_a_saved_program_runs_in_a_new_process(tmp_path, is_packaged):
    path, x = str(tmp_path / "program.pt2"), torch.rand(11, 3)
    assert "myops.match" in str(export().graph)
    if is_packaged:
        torch._inductor.aoti_compile_and_package(export(), package_path=path)
    else:
        torch.export.save(export(), path)
    torch.save((x, Exported()(x)), tmp_path / "case.pt")
    load = (
        f"torch._inductor.aoti_load_package({path!r})"
        if is_packaged
        else f"torch.export.load({path!r}).module()"
    )
    support.python(f"""
        import torch, torch._inductor.codecache, myops
        x, expected = torch.load({str(tmp_path / "case.pt")!r})
        assert torch.equal({load}(x), expected)
    """)
