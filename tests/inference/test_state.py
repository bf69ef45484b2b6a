"""Models that keep something from one call to the next."""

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


@pytest.mark.slow
@pytest.mark.parametrize(
    "function", [recurrent, counting, counting_in_place, appending, advancing, lagging, averaging]
)
def test_a_model_with_a_state_runs_eagerly(function):
    model, fast = Function(function), myops.optimize(Function(function))
    with pytest.warns(UserWarning, match="because the model (keeps a state in|writes to)"):
        for x in torch.rand(4, 3, 8):
            assert_alike(fast(x), model(x))


@pytest.mark.slow
def test_a_table_that_is_kept_is_no_state():
    def function(m, x):
        if x.size(0) > m.offset:
            m.offset, m.places = x.size(0), torch.arange(x.size(0))[:, None] * m.layer.bias
        return x + m.places[: x.size(0)]

    model, fast = Function(function), myops.optimize(Function(function))
    with natively():
        for rows in (3, 5, 2):
            assert_alike(fast(x := torch.rand(rows, 8)), model(x))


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
