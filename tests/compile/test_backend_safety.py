"""The compile backend is right wherever plain Inductor is, and raises wherever that raises."""

import contextlib
import copy
import functools
import re

import pytest
import random_graphs
import support
import torch
from packed_models import packed_copy
from test_fusion import assert_near, calls, compiled_and_code, fresh  # noqa: F401 (a fixture)
from torch import nn
from torch._dynamo.testing import CompileCounterWithBackend

import myops
from myops.compile import _Passes, strides

FLAG = torch.tensor(True)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 3])
def test_random_graphs(seed):
    assert random_graphs.check(seed) == []


SEEING_STRIDES = [
    ("neighbours", [["cond"], ["index_put", "reshape"], ["custom write", "as_strided"]]),
    ("folded", [["sin", "cond"]]),
    ("depthwise", [["gelu", "bits"], ["loop"]]),
    ("residual", [["transpose", "as_strided"]]),
    ("rotary", [["slice"]]),
]


@pytest.mark.slow
def test_consumers_that_depend_on_strides(monkeypatch):
    layers = packed_copy(random_graphs.Layers().eval())
    assert random_graphs.fault(SEEING_STRIDES, layers, "myops") is None
    monkeypatch.setattr(strides, "can_change", lambda *_, **__: True)
    with torch._inductor.config.patch(force_disable_caches=True):
        assert random_graphs.fault(SEEING_STRIDES[:1], layers, "myops")


@torch.library.custom_op("safety::doubled", mutates_args=())
def doubled(x: torch.Tensor) -> torch.Tensor:
    return x * 2  # with the strides of x, unlike its fake


doubled.register_fake(lambda x: x.new_empty(x.shape))


@pytest.mark.slow
def test_only_our_own_results_go_unchecked():
    def function(x):
        return doubled(x).sin() + (x @ x).softmax(-1)

    def checked(**options):
        code = compiled_and_code(function, torch.randn(6, 6), options=options)[1]
        return set(
            re.findall(r"assert_(?:size_stride|tensor_metadata)\(.*torch\.ops\.(\w+)\.", code)
        )

    assert checked() == {"safety"} and checked(size_asserts=True) == {"safety", "myops"}
    with pytest.raises(AssertionError, match="expected size"):
        torch.compile(function, backend="myops")(torch.randn(6, 6).T)


def rotated(x):
    return random_graphs.rotated(x[None, None])[0, 0] + x


@pytest.mark.slow
@pytest.mark.parametrize("grad", [False, True])
def test_packed_layers_and_rotations_in_subgraphs(grad):
    first, second = myops.pack(nn.Linear(16, 32)), myops.pack(nn.Linear(32, 16), "int8")

    def block(x):
        return second(first(x).relu()) + x

    def function(x, flag):
        x = torch.cond(flag, block, rotated, (x,))
        if grad:
            return x
        return torch.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, block(y)), (flag * 0, x))[
            1
        ]

    compiled, x = torch.compile(function, backend="myops", fullgraph=True), torch.randn(5, 16)
    with torch.set_grad_enabled(grad):
        for flag, branch in ((FLAG, block), (~FLAG, rotated)):
            expected = branch(x) if grad else block(block(branch(x)))
            assert_near([result := compiled(x, flag)], [expected], 1e-3)
        if grad:
            with pytest.raises(RuntimeError, match="no gradient"):
                result.sum().backward()


@contextlib.contextmanager
def setting(owner, name, value):
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


SETTINGS = [
    lambda: myops.use(include=(), batch_invariant=True),
    lambda: torch.backends.mkldnn.flags(enabled=False),
    lambda: setting(torch.backends.mkldnn.matmul, "fp32_precision", "bf16"),
    lambda: setting(torch.backends.mkldnn.conv, "fp32_precision", "bf16"),
    lambda: torch._inductor.config.patch(freezing=True),
    lambda: torch._inductor.config.patch(pattern_matcher=False),
]


def test_each_setting_is_guarded_and_in_the_cache_key():
    counter, x, keys = CompileCounterWithBackend("myops"), torch.ones(3, 3), set()
    compiled = torch.compile(lambda x: x @ x, backend=counter)
    for _ in range(2):
        for changed in (contextlib.nullcontext, *SETTINGS):
            with changed():
                compiled(x)
                keys.add(_Passes().uuid())
    assert counter.frame_count == len(keys) == 1 + len(SETTINGS)


def test_the_policy_reads_no_other_setting():
    """A new one belongs in myops.compile.guards."""
    sources = support.TESTS.parent / "csrc"
    texts = [
        own.read_text() for own in (sources / "override/policy.cpp", *sources.rglob("fallback.*"))
    ]
    found = re.findall(r"(?:ontext\(\)|context)\.(\w+)\((?:[^)]*::(\w+))?\)", "".join(texts))
    assert {" ".join(own).strip() for own in found} == {
        "allowFP16AccumulationCuBLAS",
        "float32Precision CONV",
        "float32Precision MATMUL",
        "userEnabledMkldnn",
    }


@pytest.mark.slow
def test_a_step_that_transformers_compiles_never_goes_stale(tmp_path, monkeypatch):
    import peft
    import transformers

    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(num_hidden_layers=1, **sizes))
    config = transformers.CompileConfig(backend="myops", mode=None)
    config._compile_all_devices = True
    model.generation_config.update(
        cache_implementation="static", max_cache_len=512, compile_config=config
    )
    prompt = torch.tensor([[1, 40, 7]])

    def assert_fresh(model):
        options = {"max_new_tokens": 3, "output_logits": True, "return_dict_in_generate": True}
        got, expected = (
            torch.cat(model.generate(prompt, disable_compile=own, **options).logits)
            for own in (False, True)
        )
        assert (got - expected).norm() < 0.02 * expected.norm()

    # Guards do not depend on Inductor's work, which takes seconds each time.
    monkeypatch.setattr(myops.compile, "compile_fx", lambda graph, *_, **__: graph.forward)
    try:
        myops.enable()
        myops.pack(model.eval(), weights="int8")
        model.generate(prompt, max_new_tokens=8)
        model.save_pretrained(tmp_path)
        model.model.layers[0].mlp.register_forward_hook(lambda _, __, result: result + 1)
        assert_fresh(model)
        second = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
        second.generation_config = copy.deepcopy(model.generation_config)
        second.model.layers[0].mlp.act_fn = nn.Softplus()
        assert_fresh(second)
        peft.inject_adapter_in_model(peft.LoraConfig(lora_alpha=99, init_lora_weights=False), model)
        assert_fresh(model)
        assert hasattr(model, "_compiled_call") and hasattr(second, "_compiled_call")
    finally:
        myops.disable()


@pytest.mark.slow
def test_a_global_hook_is_noticed():
    layer, x = nn.Sequential(nn.Linear(4, 4)), torch.ones(4)
    compiled = torch.compile(lambda x: layer(x), backend="myops")
    compiled(x)
    with nn.modules.module.register_module_forward_hook(lambda _, __, result: result + 1):
        torch.testing.assert_close(compiled(x), layer(x))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"trace.provenance_tracking_level": 1}, {"use_post_grad_passes": False}], ids=str
)
def test_options_that_change_how_passes_run(options):
    def function(x):
        return nn.functional.gelu(x @ x)

    x = torch.randn(4, 4)
    assert_near([torch.compile(function, backend="myops", options=options)(x)], [function(x)])


@pytest.mark.slow
def test_an_activation_in_a_subgraph_that_becomes_a_loop():
    from torch._higher_order_ops import foreach_map

    given = [torch.randn(5), torch.randn(7)]
    compiled = torch.compile(lambda x: foreach_map(nn.functional.silu, x), backend="myops")
    assert_near(compiled(given), list(map(nn.functional.silu, given)))


@pytest.mark.slow
def test_what_only_looks_like_attention():
    def function(q, k, v, mask):
        turned = [own.permute(2, 0, 1, 3) for own in (q, k, v)]
        return (
            (q @ k.mT / 4.0).softmax(-2) @ v,
            (k @ q.permute(0, 2, 1, 3) / 4.0).softmax(-1) @ v,
            (turned[0] @ turned[1].mT / 4.0).softmax(-1) @ turned[2],
            (v @ q.mT / 4.0 + mask).softmax(-1) @ k,
        )

    given, mask = [torch.randn(4, 4, 4, 4, requires_grad=True) for _ in range(3)], torch.zeros(4, 4)
    mask[1], found = torch.finfo().min, []
    for own in (torch.compile(function, backend="myops"), function):
        with torch.enable_grad():
            outputs = own(*given, mask)
        found += [
            own(*given, mask),
            torch.autograd.grad(outputs, given, [y.cos() for y in outputs]),
        ]
    torch.testing.assert_close(found[:2], found[2:])


def test_options_are_read_as_inductor_reads_them():
    x, results = torch.randn(99), []
    options = {"fallback-random": True, "fuse-pointwise": False}
    compiled = torch.compile(nn.functional.dropout, backend="myops", options=options)
    for function in (compiled, nn.functional.dropout):
        torch.manual_seed(1)
        results.append(function(x))
    assert torch.equal(*results)
    with pytest.raises(RuntimeError, match="Unexpected optimization option fusion"):
        torch.compile(torch.sin, backend="myops", options={"fusion": True})(x)


@pytest.mark.slow
@pytest.mark.parametrize("groups", [1, 4])
def test_a_frozen_transposed_convolution_and_its_batch_norm(groups):
    model = nn.Sequential(
        nn.ConvTranspose2d(16, 16, 3, 2, groups=groups), nn.BatchNorm2d(16)
    ).eval()
    model[1].running_var.uniform_(0.5, 2)
    x = torch.randn(2, 16, 5, 5)
    with torch._inductor.config.patch(freezing=True):
        assert_near([compiled_and_code(model, x)[0](x)], [model(x)])


@pytest.mark.slow
@pytest.mark.parametrize("grad", [False, True])
def test_attention_that_is_written_out_is_one_call(grad):
    def function(q, k, v):
        fused = (q @ k.mT).div(8.0).softmax(-1) @ v
        return fused, (fused @ k.mT).tanh().softmax(-1)

    def results(function):
        outputs = function(*given)
        return (
            torch.autograd.grad(outputs, given, [own.detach().cos() for own in outputs])
            if grad
            else outputs
        )

    given = [torch.randn(2, 3, 20, 8, requires_grad=grad) for _ in range(3)]
    with torch.set_grad_enabled(grad):
        compiled, code = compiled_and_code(function, *given)
        torch.testing.assert_close(results(compiled), results(function))
    assert (
        calls(code, "_scaled_dot_product_flash_attention_for_cpu") == calls(code, "_softmax") == 1
    )


@pytest.mark.slow
def test_an_index_out_of_range_raises_on_any_number_of_threads():
    table, rows = torch.randn(10, 256), torch.arange(1000) % 10
    with support.threads(2):
        compiled, code = compiled_and_code(lambda rows: table[rows] * 2, rows)
        assert "omp for" in code
        for wrong in (0, 999, slice(None)):
            with pytest.raises(RuntimeError, match="index out of bounds"):
                compiled(rows.clone().index_fill_(0, torch.arange(1000)[wrong], 20))
        assert torch.equal(compiled(rows), table[rows] * 2)


DIVISIONS = {
    "trunc": functools.partial(torch.div, rounding_mode="trunc"),
    "floor": torch.floor_divide,
    "fmod": torch.fmod,
    "remainder": torch.remainder,
}


@pytest.mark.slow
@pytest.mark.parametrize("divide", DIVISIONS.values(), ids=DIVISIONS)
@pytest.mark.parametrize(
    ("dtype", "divisor", "zero", "dynamic"),
    [
        (torch.int64, torch.tensor([-3]), torch.tensor([0]), False),
        (torch.int64, 3, 0, False),
        (torch.int32, 3, 0, True),
        (torch.uint8, 259, 256, False),
    ],
    ids=["tensor", "number", "symbol", "wrapped"],
)
def test_a_division_of_integers_by_zero_raises(divide, dtype, divisor, zero, dynamic):
    def function(x, shifted):  # Dynamo would make a constant of a 0
        return divide(x, shifted - 9) + 1

    x = torch.arange(-20, 20).to(dtype)
    compiled = torch.compile(function, backend="myops", fullgraph=True, dynamic=dynamic)
    torch.testing.assert_close(compiled(x, divisor + 9), function(x, divisor + 9), rtol=0, atol=0)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(x, zero + 9)
