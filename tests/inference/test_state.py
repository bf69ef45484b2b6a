"""Models that keep something from one call to the next."""

import functools
import itertools
import warnings

import numpy as np
import pytest
import torch
from optimized import assert_alike, natively
from torch import nn
from torch.nn import functional

import myops

pytestmark = pytest.mark.filterwarnings("ignore:The tensor attribute")


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        torch.manual_seed(0)
        self.layer, self.function = nn.Linear(8, 8), function
        self.register_buffer("count", torch.zeros(8))
        self.steps, self.past, self.offset = torch.zeros(()), [], 0
        self.ticks, self.tally, self.seen, self.side = itertools.count(), np.zeros(1), set(), "left"
        self.requires_grad_(False).eval()

    def forward(self, x, **options):
        return self.function(self, x, **options)


def recurrent(m, x):
    m.last = (m.layer(x + getattr(m, "last", [0])[0]),)
    return m.last[0]


def counting(m, x):
    m.count = m.count + 1
    return x * m.count


def counting_in_place(m, x):
    m.steps += 1
    return x * m.steps


def appending(m, x):
    m.past.append(x)
    return sum(m.past)


def advancing(m, x):
    m.offset += x.size(0)
    return x * m.offset


def lagging(m, x):
    result, m.count = x + m.count, torch.ones(8) * x.size(0)
    return result


def averaging(m, x):
    functional.batch_norm(m.layer.bias.expand(2, 8), m.count, torch.ones(8), training=True)
    return x + m.count


def remembering(m, x):
    result, m.offset = x * m.offset, x.size(0)
    return result


def ticking(m, x):
    return x * next(m.ticks)


def tallying(m, x):
    m.tally += 1
    return x * float(m.tally[0])


def collecting(m, x):
    m.seen.add(len(m.seen))
    return x * len(m.seen)


def toggling(m, x):
    m.side = "right" if m.side == "left" else "left"
    return x * len(m.side)


IN_TENSORS = [recurrent, counting, counting_in_place, appending, lagging, averaging]
IN_VALUES = [advancing, remembering, ticking, tallying, collecting, toggling]


@pytest.mark.slow
@pytest.mark.parametrize("function", IN_TENSORS + IN_VALUES)
def test_a_model_with_a_state_runs_eagerly(function):
    model, fast = Function(function), myops.optimize(Function(function))
    with pytest.warns(UserWarning, match="because the model (keeps a state in|writes to)"):
        for x in torch.rand(4, 3, 8):
            assert_alike(fast(x), model(x))


@pytest.mark.slow
def test_a_model_that_changes_now_and_then_is_compiled_as_it_stands():
    def function(m, x):
        m.count = m.count.to(x.dtype)  # which changes nothing
        if has_grown := x.size(0) > m.offset:
            m.offset, m.places = x.size(0), torch.linspace(0, 1, x.size(0))[:, None] * m.layer.bias
        return m.layer(x) + m.places[: x.size(0)] + (1 if has_grown else 0)

    model, fast = Function(function), myops.optimize(Function(function))
    with natively():
        for rows in (3, 3, 5, 2, 3, 1, 5):
            assert_alike(fast(x := torch.rand(rows, 8)), model(x))


@pytest.mark.slow
def test_a_size_that_only_later_calls_note_is_a_constant_of_their_code():
    def function(m, x):
        if x.size(0) < 5:
            m.offset = x.size(0)
        return x * m.offset

    model, fast = Function(function), myops.optimize(Function(function))
    model.offset = fast._model.offset = 3
    with natively():
        for rows in (6, 3, 3, 7):
            assert_alike(fast(x := torch.rand(rows, 8)), model(x))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "myops.optimize")
        for rows in (2, 6):
            assert_alike(fast(x := torch.rand(rows, 8)), model(x))


@pytest.mark.slow
def test_a_cache_outside_the_model_gets_real_values():
    drawn = functools.cache(torch.rand)
    model, x = Function(lambda m, x: x * drawn(8)), torch.rand(3, 8)
    with natively():
        assert_alike(myops.optimize(model)(x), model(x))
    assert type(drawn(8)) is torch.Tensor


def by_closure(m):
    return lambda _, x: m.layer(x)


def by_default(m):
    return lambda _, x, layer=m.layer, *, count=m.count: layer(x) + count


def by_method(m):
    forward = m.layer.forward
    return lambda _, x: forward(x)


def by_decorator(m):
    return torch.no_grad()(by_closure(m))


def by_global(m):
    return eval("lambda _, x: held.layer(x)", {"held": m})


@pytest.mark.filterwarnings("ignore:myops.optimize")
@pytest.mark.parametrize("bind", [by_closure, by_default, by_method, by_decorator, by_global])
def test_a_function_that_holds_the_model_follows_it_into_the_snapshot(bind):
    model, x = Function(None), torch.rand(3, 8, requires_grad=True)  # which is not compiled
    model.function = bind(model)
    fast, expected = myops.optimize(model), model(x).detach()
    for tensor in (model.layer.weight, model.count):
        tensor += 1
    assert_alike(fast(x).detach(), expected)


@pytest.mark.slow
def test_a_hook_that_keeps_features_keeps_them_in_the_snapshot():
    model = Function(lambda m, x: (m.layer(x), m.past.pop())[1])
    model.layer.register_forward_hook(lambda _, given, result: model.past.append(2 * result))
    fast = myops.optimize(model)
    with natively():
        for x in torch.rand(2, 3, 8):
            assert_alike(fast(x), model(x))
    assert not model.past


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:myops.optimize")
@pytest.mark.parametrize(
    "steps",
    [
        "read add read anew read",
        "read hidden read hidden read",
        "reset read add reset add read scale read",
    ],
)
def test_one_kind_of_call_sees_what_another_has_changed(steps):
    def function(m, x, step):
        if step in ("add", "hidden"):
            (m.count.data if step == "hidden" else m.count).add_(x[0])
        elif step in ("anew", "reset"):
            m.count = m.count + 1 if step == "anew" else torch.ones(8)
        elif step == "scale":
            m.offset = float(x.max())
        return x + m.count.exp() + m.offset if step == "read" else -x

    model, fast = Function(function), myops.optimize(Function(function))
    for step in steps.split():
        assert_alike(fast(x := torch.rand(3, 8), step=step), model(x, step=step))
