"""opcheck, vmap, autocast, inference mode and the profiler, for every overload."""

import re

import pytest
import samples
import support
import torch
from torch.utils.flop_counter import FlopCounterMode

import myops
from myops import catalogue

COMPUTING = samples.cases(lambda op: samples.name_of(op) not in ("empty", "normal"))


@pytest.mark.slow
@pytest.mark.parametrize("overload", samples.cases())
def test_opcheck(overload):
    positional, keywords = samples.arguments(overload, torch.float32)
    checks = ["test_schema", "test_autograd_registration", "test_faketensor"]
    # The last check compares values, and these have none to repeat.
    if samples.name_of(overload) not in ("empty", "normal"):
        checks.append("test_aot_dispatch_dynamic")
    if samples.is_differentiable(overload):
        for tensor in samples.tensors_of(positional)[overload._schema.is_mutable :]:
            tensor.requires_grad_()
    results = torch.library.opcheck(overload, tuple(positional), keywords, test_utils=checks)
    assert set(results.values()) == {"SUCCESS"}


@pytest.fixture
def no_vmap_fallback():
    torch._C._functorch._set_vmap_fallback_enabled(False)
    yield
    torch._C._functorch._set_vmap_fallback_enabled(True)


@pytest.mark.parametrize("overload", COMPUTING)
def test_vmap(no_vmap_fallback, overload):
    function, first = samples.as_function(overload)
    second = samples.as_function(overload)[1]
    # A written tensor has to be batched if any input is.
    always = (
        {len(first) - 1 if catalogue.is_out(overload) else 0}
        if overload._schema.is_mutable
        else set()
    )
    for batched in (set(range(len(first))), *({i} | always for i in range(len(first)))):
        other = [
            b if i in batched else a for i, (a, b) in enumerate(zip(first, second, strict=True))
        ]
        given = [
            torch.stack(pair, -1) if i in batched else pair[0]
            for i, pair in enumerate(zip(first, other, strict=True))
        ]
        dims = tuple(-1 if i in batched else None for i in range(len(first)))
        expected = torch.stack([function(*first), function(*other)])
        torch.testing.assert_close(torch.vmap(function, dims)(*given), expected)


@pytest.mark.parametrize(
    "function, x, numbers",
    [
        (myops.maximum, torch.ones(3, dtype=torch.uint8), [-5, 2]),
        (myops.remainder, torch.tensor([200], dtype=torch.uint8), [300, 7]),
        (myops.add, torch.tensor([200], dtype=torch.uint8), [300, -7]),
        (myops.div, torch.tensor([100], dtype=torch.int8), [300, 8]),
        (myops.add, torch.tensor([-60000], dtype=torch.float16), [70000.0, 0.3]),
    ],
)
def test_vmap_does_not_narrow_a_number(function, x, numbers):
    numbers = torch.tensor(numbers)
    expected = torch.stack([function(x, number) for number in numbers])
    support.assert_same(torch.vmap(function, (None, 0))(x, numbers), expected)


@pytest.mark.parametrize("function", [myops.normal_functional, myops.normal_])
def test_vmap_randomness(no_vmap_fallback, function):
    same, different = (
        torch.vmap(function, randomness=kind)(torch.empty(2, 9)) for kind in ("same", "different")
    )
    assert torch.equal(*same) and not torch.equal(*different)
    with pytest.raises(RuntimeError, match="randomness error mode"):
        torch.vmap(function)(torch.empty(2, 9))


@pytest.mark.parametrize("key", ["AutocastCPU", "AutocastCUDA"])
def test_autocast_covers_what_it_covers_in_aten(key):
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    for overload in catalogue.overloads():
        if twin := catalogue.aten_twin(overload):
            assert has_kernel(overload.name(), key) == has_kernel(twin.name(), key), overload


@pytest.mark.parametrize(
    "overload",
    [case for case in COMPUTING if catalogue.aten_twin(case.values[0]) and "dtype" not in case.id],
)
def test_autocast_gives_atens_dtype(device, overload):
    for dtype in (torch.float32, torch.bfloat16):
        results = []
        for run in (overload, catalogue.aten_twin(overload)):
            function, tensors = samples.as_function(overload, dtype, device, run)
            with torch.autocast(device, torch.bfloat16):
                results.append(function(*tensors).dtype)
        assert results[0] == results[1]


@pytest.mark.parametrize("overload", COMPUTING)
def test_inference_mode_and_meta(device, overload):
    function, tensors = samples.as_function(overload, device=device)
    expected = function(*tensors)
    with torch.inference_mode():
        support.assert_same(function(*(tensor.clone() for tensor in tensors)), expected)
    meta = function(*(tensor.to("meta") for tensor in tensors))
    assert (meta.shape, meta.stride(), meta.dtype) == (
        expected.shape,
        expected.stride(),
        expected.dtype,
    )


def test_an_inference_tensor_is_not_written_outside_the_mode():
    with torch.inference_mode():
        x = torch.ones(2)
    with pytest.raises(RuntimeError, match="inference tensor"):
        myops.add_(x, 1)
    assert x.tolist() == [1, 1]


def test_the_profiler_sees_our_names():
    x = torch.ones(3, 3, requires_grad=True)
    with torch.profiler.profile() as profile:
        myops.exp(myops.mm(x, x)).sum().backward()
    assert {"myops::mm", "myops::exp", "myops::exp_backward"} <= {
        event.name for event in profile.events()
    }


@pytest.mark.parametrize(
    "overload", samples.cases(lambda op: catalogue.record_of(op).family == "product")
)
def test_the_flop_counter(overload):
    m, n, k, b = (samples.SIZES[letter] for letter in "mnkb")
    terms = {"mm": m * n * k, "bmm": b * m * n * k, "mv": m * k, "r": m * n, "dot": k}
    function, tensors = samples.as_function(overload)
    with FlopCounterMode(display=False) as counter:
        function(*tensors)
    assert counter.get_total_flops() == 2 * terms[re.sub("^b?add", "", samples.name_of(overload))]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: myops.add(x, y, alpha=2),
        lambda x, y: myops.mul_(myops.sub(1, x), 3),
        lambda x, y: myops.pow(2, myops.pow(x, y)),
        lambda x, y: myops.cat([x, myops.exp(y)], dim=1),
        lambda x, y: myops.clamp(x, max=y),
        lambda x, y: myops.div(x, other=y, rounding_mode="floor"),
        lambda x, y: myops.addmm(x, myops.mm(x, y), y, beta=2),
        lambda x, y: myops.lerp(x, myops.addcmul(x, y, y), myops.maximum(x, y)),
        lambda x, y: myops.fill_(myops.empty(x.shape), y.sum()),
        lambda x, y: myops.th.cadd(myops.th.divs(x, 2), 3, myops.th.cinv(y)),
    ],
)
def test_fx_traces_the_python_functions(function):
    x, y = torch.rand(2, 3, 3)
    assert torch.equal(torch.fx.symbolic_trace(function)(x, y), function(x, y))
