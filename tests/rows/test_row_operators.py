"""Softmax, norms and reductions as operators: corners, errors, Meta and tracing."""

import contextlib

import pytest
import torch
import torch.nn.functional as F
from row_calls import tensor, with_gradients
from torch._subclasses import FakeTensorMode
from torch.utils._pytree import tree_leaves, tree_map_only

import myops

ours, aten = torch.ops.myops, torch.ops.aten


def outcome(function, context):
    with context(), pytest.warns() if "warns" in function.__name__ else contextlib.nullcontext():
        return function()


def warns_of_freedom():
    return (
        torch.var_mean(torch.ones(3, 1), 1),
        torch.ones(0, 2).var(0),
        tensor([1, 2]).var(correction=5),
    )


@pytest.mark.kernels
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


@pytest.mark.parametrize("device_type", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "name, given",
    [
        ("native_layer_norm", (_X.half(), [3], _W.half(), None, 0.1)),
        ("log_sigmoid_forward", (_X,)),
    ],
)
def test_results_that_differ_between_devices_are_laid_out_as_atens(name, given, device_type):
    def fake(x):
        return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=device_type)

    with FakeTensorMode():
        given = tree_map_only(torch.Tensor, fake, given)
        own, theirs = (
            [(x.shape, x.stride(), x.dtype) for x in tree_leaves(getattr(side, name)(*given))]
            for side in (ours, aten)
        )
    assert own == theirs


def test_memory_formats_are_those_of_atens_cuda_kernels():
    """ATen's own fake results are no guide to these two."""
    with FakeTensorMode():
        x = torch.empty_strided((2, 4, 3, 3), (36, 1, 12, 4), device="cuda")
        assert ours.log_sigmoid_forward(x)[0].stride() == x.stride()
        assert ours.native_group_norm(x, None, None, 2, 4, 9, 2, 0.1)[0].is_contiguous()
