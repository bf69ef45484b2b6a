"""What myops.optimize computes once from a model's weights."""

import weakref

import pytest
import torch
from optimized import assert_alike, calls_in, natively
from torch import nn
from torch.nn import functional

import myops
from myops.inference import arguments, snapshot, tracing


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.layer, self.function = nn.Linear(8, 8), function
        self.matrix, self.table = nn.Parameter(torch.rand(8, 8)), nn.Parameter(torch.rand(1, 8))
        self.register_buffer("count", torch.zeros(8))
        self.requires_grad_(False).eval()

    def forward(self, x, **options):
        return self.function(self, x, **options)


def traced(model, x, constants):
    tensors = []
    structure = arguments.flatten(((x,), {}), tensors)
    return tracing.trace(snapshot.packed_snapshot(model, None), structure, tensors, True, constants)


def written_through_a_view(m, x):
    made = m.table.exp()
    made[:, :2] += x.sum()
    return x * made.sqrt()


def written_after_a_read(m, x):
    made = m.table.exp()
    before = made.sqrt()
    with torch.enable_grad():
        made.mul_(x[:1])
    return x * before + made.sqrt()


@pytest.mark.parametrize(
    ("function", "left"),
    [
        (lambda m, x: x + m.layer(functional.dropout(m.table.exp(), 0.5, False))[0], "select add"),
        (lambda m, x: x * m.matrix.sort(1)[0][2, 3:4], "select slice mul"),
        (lambda m, x: x @ m.matrix[:, 1:].exp(), "packed_linear"),
        (
            lambda m, x: functional.linear(x, m.matrix.split(5)[1], m.count[:3]),
            "slice packed_linear",
        ),
        (lambda m, x: x + m.table.repeat(x.size(0), 1), "repeat add"),
        (lambda m, x: x + m.table.repeat(1 << 21, 1)[1], "repeat select add"),
        (written_through_a_view, None),
        (written_after_a_read, None),
    ],
)
@torch.no_grad()
def test_what_depends_on_weights_alone_is_folded(function, left):
    model, x = Function(function), torch.rand(3, 8)
    trace = traced(model, x, {})
    for _ in range(2):
        assert_alike(trace.graph(*trace.weights, x)[0], model(x))
    names = [getattr(node.target, "_opname", None) for node in trace.graph.graph.nodes]
    if left:
        assert [name for name in names if name not in (None, "sym_size")] == left.split()
    else:
        assert {"exp", "sqrt"} <= set(names)


@torch.no_grad()
def test_random_values_are_drawn_for_each_call():
    model, x = Function(lambda m, x: x + torch.rand_like(m.table)), torch.rand(3, 8)
    trace = traced(model, x, {})
    assert not torch.equal(*(trace.graph(*trace.weights, x)[0] for _ in range(2)))


@torch.no_grad()
def test_graphs_share_a_constant_if_it_is_made_alike():
    constants, x = {}, torch.rand(3, 8)
    model = Function(None)
    for factor in (2, 2.5, 2):
        model.function = lambda m, x, factor=factor: x + m.table * factor
        trace = traced(model, x, constants)
        assert_alike(trace.graph(*trace.weights, x)[0], model(x))
    assert len(constants) == 2


@pytest.mark.slow
def test_attentions_own_matrices_are_packed():
    model = nn.TransformerDecoderLayer(32, 4, 48, batch_first=True).requires_grad_(False).eval()
    fast, given = myops.optimize(model), (torch.rand(3, 5, 32), torch.rand(3, 9, 32))
    with natively():
        assert_alike(fast(*given), model(*given))
    products = {name for name, _ in calls_in(fast, *given) if "mm" in name or "linear" in name}
    assert products <= {"packed_linear", "merged_linear"}


def test_steps_are_dropped_after_their_last_reader():
    def function(m, x):
        made = m.matrix
        for _ in range(20):
            made = made.sin()
        return x + made.sum(0)

    model, x = Function(function), torch.rand(3, 8)
    with torch.no_grad(), LiveResults() as mode:
        traced(model, x, {})
    assert mode.most == 2


class LiveResults(torch.overrides.TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.results, self.most = [], 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if function is torch.ops.aten.sin.default and type(result) is torch.Tensor:
            self.results.append(weakref.ref(result))
            self.most = max(self.most, sum(held() is not None for held in self.results))
        return result
