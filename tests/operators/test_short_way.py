"""A function's short way to the dispatcher makes the very call that its Python body would."""

import itertools
import threading

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import myops
from myops import functions

X = torch.ones(2, 2)
OPERANDS = (X, 2, 0.5, True, None)
FURTHER = (
    (), ([X, X],), ((X, X), 1), ([],), ((2, 3),), (X.shape,), (2, 3, 4, 5), (X, 1 << 70), (X, 1j),
    (X, X, torch.float32), (X, X, X, torch.float32), (X, X, X, X), (2, X, 2, X, X), ([X, X], "N"),
    (torch.nn.Parameter(X, requires_grad=False),),
)  # fmt: skip
KEYWORDS = (
    {}, {"out": X}, {"out": None}, {"alpha": 2}, {"alpha": None}, {"beta": 0, "out": X},
    {"value": 2}, {"rounding_mode": "floor"}, {"rounding_mode": None}, {"decimals": 0},
    {"decimals": 2}, {"dim": 1}, {"min": 1}, {"max": X}, {"dtype": torch.int8}, {"std": 2},
    {"gain": 2}, {"self": X}, {"other": X}, {"unknown": 1}, {"dtype": torch.int8, "out": X},
)  # fmt: skip


class Reached(Exception):
    pass


class FirstOfOurs(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace != "myops":
            return op(*args, **kwargs)
        implied = {"device": X.device, "pin_memory": False}  # which `empty` spells out
        keywords = {k: v for k, v in kwargs.items() if k not in implied or v != implied[k]}
        raise Reached(op, *map(described, args), {k: described(v) for k, v in keywords.items()})


def described(value):
    if isinstance(value, torch.Tensor):
        return value.shape, value.dtype
    return [*map(described, value)] if isinstance(value, list) else repr(value)


def outcome(function, arguments, keywords):
    try:
        function(*arguments, **keywords)
    except Reached as reached:
        return reached.args
    except (TypeError, RuntimeError, AttributeError, IndexError, OverflowError):
        return "refused"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", functions.__all__)
def test_both_ways_make_the_same_call(name):
    function = getattr(myops, name)
    positional = [own for n in (1, 2, 3) for own in itertools.product(OPERANDS, repeat=n)]
    calls = [(own, {}) for own in positional]
    usual = [*FURTHER, (X,), (X, X), (X, 2), (2, X), (X, X, X), (3,)]
    calls += itertools.product(usual, KEYWORDS)
    with FirstOfOurs():
        outcomes = [
            [outcome(own, *call) for own in (function, function.__wrapped__)] for call in calls
        ]
    assert [call for call, (a, b) in zip(calls, outcomes, strict=True) if a != b] == []
    assert any(first != "refused" for first, _ in outcomes)


def test_plain_calls_skip_the_body_and_a_mode_sees_the_others(monkeypatch):
    seen = []
    call = torch._ops.OpOverload.__call__
    monkeypatch.setattr(
        torch._ops.OpOverload, "__call__", lambda op, *a, **k: seen.append(op) or call(op, *a, **k)
    )
    myops.add(X, 2, alpha=3), myops.cat([X, X], dim=1), myops.empty(2, 3, dtype=torch.int8)
    assert seen == []

    class Passing(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            return function(*args, **kwargs or {})

    with Passing():
        myops.exp(X)
    assert set(seen) == {torch.ops.myops.exp.default}


def test_warnings_errors_and_identity_come_through():
    out = torch.empty(3)
    with pytest.warns(UserWarning, match="resized"):
        assert myops.exp(X, out=out) is out
    with pytest.raises(IndexError, match=r"myops\.cat"):
        myops.cat([X, X], 5)
    assert myops.neg_(out) is out and out._version == 2


def test_a_long_call_lets_other_threads_run():
    x, ticks, is_over = torch.ones(1500, 1500), [], threading.Event()

    def tick():
        while not is_over.wait(1e-4):
            ticks.append(1)

    thread = threading.Thread(target=tick)
    thread.start()
    before = len(ticks)
    myops.mm(x, x)
    during = len(ticks) - before
    is_over.set()
    thread.join()
    assert during > 2


def test_each_function_has_its_own_limit_of_recompilations():
    x = torch.rand(3)
    names = ("exp", "log", "sin", "cos", "tan", "tanh", "erf", "sqrt", "neg", "abs", "sigmoid")
    assert len(names) > torch._dynamo.config.recompile_limit
    for name in names:
        function = getattr(myops, name)
        assert torch.equal(torch.compile(function, fullgraph=True, backend="eager")(x), function(x))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: myops.addcmul(x, x, None),
        lambda x: myops.atan2(x, None),
        lambda x: myops.maximum(x, None),
        lambda x: torch.ops.myops.clamp.Tensor(None, x, x),
    ],
)
def test_none_is_refused_for_a_tensor(call):
    with pytest.raises(RuntimeError, match=r"myops.*expected a tensor for argument \d"):
        call(torch.ones(2))
