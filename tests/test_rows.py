"""Softmax, norms and reductions against float64, in every layout."""

import contextlib
import itertools
import math
import random

import pytest
import support
import torch
import torch.nn.functional as F
from torch import inf, nan

import myops
from myops import catalogue
from myops.testing import inputs

pytestmark = pytest.mark.cpu_kernels

ours, aten = torch.ops.myops, torch.ops.aten
every_dtype = pytest.mark.parametrize("dtype", inputs.FLOATS, ids=str)
WIDE = [torch.float32, torch.bfloat16, torch.float64]


def under_enable(function, *given, **options):
    """Checked to have left nothing of the rows engine to ATen, but short rows of softmax."""
    myops.stats(reset=True)
    with myops.use(**options):
        result = function(*given)
    counts = [
        own for name, own in myops.stats().items() if catalogue.records()[name].family == "rows"
    ]
    reasons = {
        why for name, _, why in myops.explain() if catalogue.records()[name].family == "rows"
    }
    assert counts and all("short rows" in reason for reason in reasons), reasons
    return result


def a_tensor(rng, dtype, least_dims=1):
    sizes = [rng.choice([1, 2, 3, 8, 17]) for _ in range(rng.randint(least_dims, 4))]
    sizes[rng.randrange(len(sizes))] = rng.choice([5, 33, 64, 130, 700, 9000, 40_000])
    while math.prod(sizes) > 300_000:
        sizes[sizes.index(min(size for size in sizes if size > 1))] = 1
    order = rng.sample(range(len(sizes)), len(sizes)) if rng.random() < 0.5 else range(len(sizes))
    step = rng.choice([1, 1, 1, 2])
    stored = [sizes[d] for d in order]
    stored[-1] *= step
    values = (torch.randn(stored, dtype=torch.float64) * 3 + rng.choice([0, 0, 5])).to(dtype)
    x = values[..., ::step].permute([list(order).index(d) for d in range(len(sizes))])
    return x[:1].expand_as(x) if rng.random() < 0.1 else x


def some_dims(rng, x):
    return rng.sample(range(x.dim()), rng.randint(0, x.dim())), rng.random() < 0.5


def parameters(rng, x, shape, count):
    return [rng.choice([None, torch.randn(shape).to(x.dtype)]) for _ in range(count)]


def softmax(rng, dtype):
    x = a_tensor(rng, dtype)
    dim, function = rng.randrange(-x.dim(), x.dim()), rng.choice([F.softmax, F.log_softmax])
    return lambda x: function(x, dim), [x]


def layer_norm(rng, dtype):
    x = a_tensor(rng, dtype)
    row = x.shape[rng.randrange(x.dim()) :]
    return lambda x, *rest: F.layer_norm(x, row, *rest), [x, *parameters(rng, x, row, 2)]


def rms_norm(rng, dtype):
    x = a_tensor(rng, dtype)
    row = x.shape[rng.randrange(x.dim()) :]
    return lambda x, weight: F.rms_norm(x, row, weight, 1e-6), [x, *parameters(rng, x, row, 1)]


def group_norm(rng, dtype):
    x = a_tensor(rng, dtype, 2)
    if x.dim() == 4 and rng.random() < 0.7:
        x = x.contiguous(memory_format=torch.channels_last)
    groups = rng.choice([own for own in (1, 2, 4, 13, x.size(1)) if x.size(1) % own == 0])
    return lambda x, *rest: torch.group_norm(x, groups, *rest), [
        x,
        *parameters(rng, x, x.size(1), 2),
    ]


def sums(rng, dtype):
    x = a_tensor(rng, dtype)
    dims, function = some_dims(rng, x), rng.choice([torch.sum, torch.mean])
    return lambda x: function(x, *dims), [x]


def variance(rng, dtype):
    x = a_tensor(rng, dtype)
    (dims, keeps), function = some_dims(rng, x), rng.choice([torch.var, torch.var_mean])
    correction = rng.choice([0, 0.5])
    return lambda x: function(x, dims, correction=correction, keepdim=keeps), [x]


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def widened(tensors):
    return [own if own is None else own.double() for own in tensors]


def assert_near(result, right, scale, roundings):
    """Within one rounding of the result, and some of the computed dtype at `scale`."""
    own, wide = (
        torch.finfo(t) for t in (result.dtype, torch.promote_types(result.dtype, torch.float32))
    )
    slack = own.eps / 2 * (right.abs() + own.tiny) + roundings * wide.eps * scale
    is_near = ((result.double() - right).abs() <= slack) | (result == right.to(result.dtype))
    assert is_near.all(), (result.double() - right).abs().max()


@every_dtype
@pytest.mark.parametrize("kind", [softmax, layer_norm, rms_norm, group_norm, sums, variance])
def test_generated_calls(kind, dtype):
    rng = random.Random(f"{kind.__name__} {dtype}")
    for _ in range(50 // support.target.thin):
        function, given = kind(rng, dtype)
        results = as_tuple(under_enable(function, *given))
        rights = as_tuple(function(*widened(given)))
        sizes = function(given[0].double().abs()) if kind is sums else None
        for own, right, theirs in zip(results, rights, as_tuple(function(*given)), strict=True):
            assert (own.shape, own.dtype) == (theirs.shape, theirs.dtype)
            assert own.is_contiguous() == theirs.is_contiguous()
            # ATen's float64 is the judge, and less accurate than ours.
            roundings = 4096 if dtype == torch.float64 else 8
            assert_near(
                own, right, right.abs().max().clamp(min=1) if sizes is None else sizes, roundings
            )
        with support.threads(3):
            assert all(map(torch.equal, as_tuple(under_enable(function, *given)), results))


def with_gradients(function, given, gradient):
    leaves = [own if own is None else own.detach().requires_grad_() for own in given]
    out = function(*leaves)
    wanted = [own for own in leaves if own is not None]
    return out, *torch.autograd.grad(out, wanted, gradient.to(out.dtype))


def error(result, right):
    return (result.double() - right).norm().item()


@every_dtype
@pytest.mark.parametrize("kind", [softmax, layer_norm])
def test_generated_gradients(kind, dtype):
    rng = random.Random(f"{kind.__name__} {dtype}")
    for _ in range(40 // support.target.thin):
        function, given = kind(rng, dtype)
        gradient = torch.randn(given[0].shape).to(dtype)
        # This mode leaves nothing to ATen for speed.
        results = under_enable(with_gradients, function, given, gradient, batch_invariant=True)
        rights = with_gradients(function, widened(given), gradient)
        for own, right, theirs in zip(
            results, rights, with_gradients(function, given, gradient), strict=True
        ):
            # In float64 ATen is the judge too, and cancels in short rows.
            scale = (
                1024 * max(right.norm(), gradient.norm())
                if dtype == torch.float64
                else 2 * right.norm()
            )
            floor = torch.finfo(dtype).eps * max(scale, 2)
            assert error(own, right) <= 1.5 * error(theirs, right) + floor
        with support.threads(3):
            again = under_enable(with_gradients, function, given, gradient, batch_invariant=True)
        assert all(map(torch.equal, again, results))


ROWS = {
    "softmax": lambda x: x.softmax(1),
    "softmax of columns": lambda x: x.T.contiguous().softmax(0),
    "log_softmax": lambda x: x.log_softmax(1),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[1:]),
    "rms_norm": lambda x: F.rms_norm(x, x.shape[1:], eps=1e-6),
    "group_norm": lambda x: F.group_norm(x.unflatten(1, (4, -1)), 2),
    "sum": lambda x: x.sum(1),
    "mean of columns": lambda x: x.T.contiguous().mean(0),
    "var": lambda x: x.var(1),
    "gelu": F.gelu,
    "gelu tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
}


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_the_error_is_near_atens(name, dtype):
    for length, shift in itertools.product((12, 64, 1000), (0, 2)):
        x, gradient = (torch.randn(2, 300, length) + shift).to(dtype)
        gradient = ROWS[name](gradient)
        rights = with_gradients(ROWS[name], [x.double()], gradient)
        theirs = with_gradients(ROWS[name], [x], gradient)
        with myops.use():
            results = with_gradients(ROWS[name], [x], gradient)
        for own, other, right in zip(results, theirs, rights, strict=True):
            assert error(own, right) <= 1.5 * error(other, right)


def tensor(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype)


def test_a_16_bit_intermediate_is_not_rounded():
    zeros = torch.zeros(70_000, dtype=torch.float16)
    assert (under_enable(zeros.log_softmax, 0) == tensor(-math.log(70_000), torch.float16)).all()
    assert under_enable(tensor([40_000, 40_000, -40_000], torch.float16).sum) == 40_000
    assert under_enable(lambda: zeros.add(1).sum(dtype=torch.float32)) == 70_000


NORMS = {
    "layer_norm": lambda x, eps: F.layer_norm(x, x.shape[-1:], eps=eps),
    "rms_norm": lambda x, eps: F.rms_norm(x, x.shape[-1:], eps=eps),
    "group_norm": lambda x, eps: F.group_norm(x[:, None], 1, eps=eps)[:, 0],
    "channels last": lambda x, eps: F.group_norm(
        x.view(len(x), 2, -1, 2).permute(0, 3, 1, 2), 1, eps=eps
    ).permute(0, 2, 3, 1).flatten(1),
}  # fmt: skip


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("dtype", WIDE, ids=str)
def test_a_norm_holds_over_the_whole_range(name, dtype):
    limits, signs = torch.finfo(dtype), tensor([1, -1] * 20, dtype)
    sizes = tensor([1, limits.max, limits.max**0.52, limits.tiny, limits.tiny**0.52, 3], dtype)
    torch.testing.assert_close(
        under_enable(NORMS[name], sizes[:, None] * signs, 0), signs.expand(6, -1)
    )


@pytest.mark.parametrize("name", [name for name in NORMS if name != "rms_norm"])
def test_a_variance_does_not_cancel(name):
    signs = tensor([[1, -1] * 500])
    assert (under_enable(NORMS[name], 3000 + signs / 2, 0) == signs).all()
    for dtype in WIDE:
        constants = tensor([[777], [0.1], [torch.finfo(dtype).max], [0]], dtype).repeat(1, 1000)
        assert not under_enable(NORMS[name], constants, 1e-6).any()


def test_a_row_that_is_not_finite_spares_the_others():
    x = torch.randn(4, 40)
    for function in ROWS.values():
        clean = function(x.double()).float()
        for poison in (nan, inf):
            spoilt = x.index_put((tensor(1, torch.long), tensor(3, torch.long)), tensor(poison))
            with myops.use():
                result = function(spoilt)
            changed = ~torch.isclose(result, clean, atol=1e-5)
            assert changed.any() and changed.sum() <= clean.numel() / 4


@pytest.mark.parametrize("dtype", WIDE, ids=str)
@pytest.mark.parametrize("shape, dim", [((2, 6), 1), ((6, 9), 0), ((40, 9), 0), ((2, 40_000), 1)])
def test_a_reduction_overflows_only_with_its_result(dtype, shape, dim):
    large = 2.0 ** (math.frexp(torch.finfo(dtype).max)[1] - 1)
    x = torch.full(shape, large, dtype=dtype)
    x.select(1 - dim, 0).fill_(torch.finfo(dtype).tiny)
    assert torch.equal(under_enable(x.mean, dim), x.select(dim, 0))
    assert under_enable(x.sum, dim)[1] == inf
    variances, means = under_enable(torch.var_mean, x, dim)
    assert not variances.any() and torch.equal(means, x.select(dim, 0))
    x.narrow(dim, 0, shape[dim] // 2).neg_()
    assert not under_enable(x.sum, dim).any()
    root = 2.0 ** (math.frexp(large)[1] // 2 - 1)
    assert (under_enable(lambda: (x.sign() * root).var(dim, correction=0)) == root**2).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_long_sum_does_not_drift(dtype):
    tenth, count, eps = tensor(0.1, dtype), 1 << 22, torch.finfo(dtype).eps
    full = tenth.expand(count, 2).contiguous()
    for sums in (
        full.mean,
        lambda: full.mean(0),
        lambda: full[:, 0].mean(),
        tenth.expand(count).mean,
    ):
        assert ((under_enable(sums) / tenth - 1).abs() <= 2 * eps).all()
    logits = torch.log(full[:, 0].contiguous()).index_fill(0, tensor(0, torch.long), 0)
    right = 1 / (1 + (count - 1) * math.exp(logits[1].item()))
    assert abs(under_enable(logits.softmax, 0)[0] / right - 1) <= 4 * eps
    gradients = under_enable(
        with_gradients, lambda x, b: F.layer_norm(x, [2], None, b), [full, full[0]], full
    )
    assert (
        (gradients[2] / count / tenth - 1).abs() <= (4 if dtype == torch.float32 else 400) * eps
    ).all()


@pytest.mark.parametrize("function", [torch.softmax, torch.log_softmax])
@pytest.mark.parametrize("dim", [0, 1])
def test_the_special_values_of_softmax(function, dim):
    x = tensor([[0, -inf, -100], [-inf] * 3, [1, inf, 2], [nan, 1, 2], [3e38, -3e38, 3e38]])
    x = x if dim else x.T.contiguous()
    right = function(x.double(), dim).float()
    torch.testing.assert_close(
        under_enable(function, x, dim), right, equal_nan=True, atol=0, rtol=1e-6
    )


def outcome(function, context):
    with context(), pytest.warns() if "warns" in function.__name__ else contextlib.nullcontext():
        return function()


def warns_of_freedom():
    return (
        torch.var_mean(torch.ones(3, 1), 1),
        torch.ones(0, 2).var(0),
        tensor([1, 2]).var(correction=5),
    )


@pytest.mark.parametrize(
    "function",
    [
        lambda: [
            tensor(2).softmax(0),
            tensor(2).log_softmax(-1),
            tensor(2).sum(0),
            tensor(2).mean(-1, True),
        ],
        lambda: [torch.ones(0, 3).softmax(1), torch.ones(0, 3).sum(0), torch.ones(0, 3).mean(0)],
        lambda: torch.native_layer_norm(torch.ones(2, 0), [0], None, None, 1e-5),
        lambda: F.group_norm(torch.ones(0, 4, 3), 2),
        lambda: with_gradients(
            lambda x, w: F.layer_norm(x, [3], w),
            [torch.ones(0, 3), torch.ones(3)],
            torch.ones(0, 3),
        ),
        lambda: tensor([-0.0, -0.0]).sum().signbit(),
        lambda: tensor([1.001, 1.002, 1.003] * 40).sum(dtype=torch.bfloat16),
        lambda: tensor([1e8, 1, -1e8]).sum(dtype=torch.float64),
        lambda: torch.native_layer_norm(
            torch.arange(6).view(2, 3).bfloat16(), [3], torch.ones(3), None, 1e-5
        ),
        lambda: F.rms_norm(tensor([[0.5, 0.5], [3, 3]]), [2], eps=-1),
        warns_of_freedom,
    ],
)
def test_the_corners_are_atens(function):
    theirs, own = (outcome(function, context) for context in (contextlib.nullcontext, myops.use))
    torch.testing.assert_close(own, theirs, equal_nan=True)


@pytest.mark.parametrize("width", [256, 3328, 4096])
def test_threads_do_not_change_strided_columns(width):
    x = torch.randn(16, 2 * width)[:, ::2]
    with support.threads(1):
        alone = ours.sum(x, [0])
    for count in (2, 3):
        with support.threads(count):
            assert torch.equal(ours.sum(x, [0]), alone)


def test_negative_views():
    x, weight = torch.randn(3, 4, 5), torch.randn(5)
    for call in (
        lambda x, _: ours._softmax(x, 1, False),
        lambda x, _: ours.sum(x, [0]),
        lambda x, weight: ours.native_layer_norm(x, [5], weight, weight, 1e-5),
    ):
        torch.testing.assert_close(
            call(torch._neg_view(x), torch._neg_view(weight)), call(-x, -weight)
        )


@pytest.mark.parametrize("function", [torch.softmax, torch.sum, torch.var])
def test_out_may_be_strided_empty_or_the_input(function):
    x = torch.randn(6, 6)
    right = function(x, 0)
    for out in (
        torch.empty(*right.shape, 2)[..., 0],
        torch.empty(0),
        x if right.dim() == 2 else x[3],
    ):
        assert under_enable(lambda out=out: function(x, 0, out=out)) is out
        torch.testing.assert_close(out, right)


_X, _W = torch.ones(2, 4, 3), torch.ones(3)
_BAD = [
    ("_softmax", (_X, 3, False), "out of range"),
    ("_softmax", (_X.half(), 0, True), "half to float"),
    ("_log_softmax", (_X.int(), 0, False), "Int"),
    ("_softmax_backward_data", (_X, _X[0], 0, torch.float32), "size"),
    ("_masked_softmax", (_X, _X[0].bool(), 2, 2), "does not suit"),
    ("native_layer_norm", (_X, [4], None, None, 0.1), "normalized_shape"),
    ("native_layer_norm", (_X, [], None, None, 0.1), "normalized_shape"),
    ("native_layer_norm", (_X, [3], _W[:2], None, 0.1), "shape"),
    ("native_layer_norm", (_X, [3], _W.double(), None, 0.1), "mixed dtype"),
    ("rms_norm", (_X, [3], _W[:2]), "shape"),
    ("native_group_norm", (_X, None, None, 2, 4, 3, 3, 0.1), "divisible"),
    ("native_group_norm", (_X, None, None, 2, 4, 4, 2, 0.1), "HxW"),
    ("sum", (_X, [0, -3]), "multiple times"),
    ("mean", (_X, [3]), "out of range"),
    ("var", (_X.int(), [0]), "Int"),
]


@pytest.mark.parametrize(
    "name, given, cause", _BAD, ids=lambda own: own if isinstance(own, str) else ""
)
def test_bad_arguments(name, given, cause):
    with pytest.raises((RuntimeError, IndexError), match=f"myops.*{cause}"):
        getattr(ours, name)(*given)
    errors = []
    for context in (contextlib.nullcontext, myops.use):
        with context(), pytest.raises((RuntimeError, IndexError)) as caught:
            getattr(aten, name)(*given)
        errors.append((caught.type, str(caught.value)))
    assert errors[0] == errors[1]


def test_backward_checks_its_statistics():
    with pytest.raises(RuntimeError, match=r"myops.layer_norm.*mean and rstd"):
        ours.native_layer_norm_backward(_X, _X, [3], _W, _W, None, None, [True, False, False])


def test_a_refused_call_leaves_out_alone():
    out = torch.full((5,), 7.0).double()
    with pytest.raises(RuntimeError, match=r"myops.sum.*dtype"):
        ours.sum.IntList_out(_X, [0], out=out)
    assert out.tolist() == [7] * 5


@pytest.mark.parametrize(
    "overload, given",
    [
        (ours._softmax.default, (_X, 1, False)),
        (ours.native_layer_norm.default, (_X, [3], _W, None, 0.1)),
        (ours.native_group_norm.default, (_X, None, None, 2, 4, 3, 2, 0.1)),
        (ours.rms_norm.default, (_X, [4, 3])),
        (ours.mean.dim, (_X, [0, 2], True)),
        (ours.var_mean.correction, (_X, [1])),
    ],
    ids=str,
)
def test_the_meta_kernels_take_symbolic_sizes(overload, given):
    torch.library.opcheck(overload, given)


def test_rms_norm_decomposes_for_whoever_watches():
    x, weight = torch.randn(2, 3, 8).unbind()[0], torch.randn(8, requires_grad=True)

    def watched():
        def norm(x):
            return F.rms_norm(x, [8], weight)

        yield torch.autograd.grad(norm(x).sum(), weight)
        with torch.no_grad():
            yield torch.vmap(norm)(x), torch.func.jvp(norm, (x,), (x,))
            graph = torch.fx.experimental.proxy_tensor.make_fx(norm)(x).graph
            yield len(graph.nodes)

    theirs = list(watched())
    myops.stats(reset=True)
    with myops.use(include="rms_norm"):
        torch.testing.assert_close(list(watched()), theirs)
        assert not myops.stats()
        for mode in (torch.no_grad, torch.inference_mode):
            with mode():
                F.rms_norm(x, [8], weight)
    assert myops.stats() == {"rms_norm": (2, 0)}
    assert not torch._C._dispatch_has_kernel_for_dispatch_key("aten::rms_norm", "AutogradCPU")


@pytest.mark.huge
def test_more_than_2_to_the_31_terms():
    assert under_enable(torch.ones(1 << 16).expand(33_000, -1).sum) == 33_000 << 16
