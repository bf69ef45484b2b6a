"""enable, disable, use, stats and explain."""

import copy

import pytest
import samples
import support
import torch
from torch import nn
from torch._subclasses import FakeTensorMode

import myops
from myops import catalogue, policy


@pytest.fixture(autouse=True)
def fresh():
    myops.stats(reset=True)
    yield
    myops.disable()


def is_taken():
    """Whether we answer torch.remainder, where ATen wraps the divisor."""
    return torch.remainder(torch.tensor([200], dtype=torch.uint8), 300).item() == 200


def test_switching_is_silent_and_reversible(capfd):
    assert not is_taken()
    myops.enable()
    myops.enable()
    assert is_taken()
    myops.disable()
    assert not is_taken()
    assert myops.stats() == {"remainder": (1, 0)}
    assert capfd.readouterr().err == ""


def test_use_nests_and_survives_an_error():
    with myops.use():
        with pytest.raises(KeyError), myops.use(exclude=["remainder"]):
            assert not is_taken()
            raise KeyError
        assert is_taken()
    assert not is_taken()


def test_include():
    myops.enable(include=["neg"])
    torch.ones(2).neg().abs()
    assert myops.stats() == {"neg": (1, 0)}
    with pytest.raises(ValueError, match="did you mean 'addmm'"):
        myops.enable(include=["adddmm"])


def test_normal_is_taken_only_by_name():
    def seeded():
        torch.manual_seed(1)
        return torch.empty(20).normal_()

    atens = seeded()
    with myops.use():
        assert torch.equal(seeded(), atens)
    with myops.use(include=["normal"]):
        assert not torch.equal(seeded(), atens)


def is_routed(overload):
    is_plain = (
        samples.name_of(overload) not in ("empty", "normal")
        and "dtype" not in overload._overloadname
    )
    return is_plain and catalogue.aten_twin(overload) is not None


@pytest.mark.parametrize("overload", samples.cases(is_routed))
def test_every_overload_follows_the_policy(device, overload):
    function, tensors = samples.as_function(
        overload, device=device, run=catalogue.aten_twin(overload)
    )
    reason = policy.reason_to_leave(
        overload, *samples.arguments(overload, device=device), cuda=True
    )
    expected = function(*tensors)
    with myops.use(cuda=True):
        result = function(*tensors)
    torch.testing.assert_close(result, expected)
    name = samples.name_of(overload)
    taken, left = myops.stats()[name]
    if reason:
        assert taken == 0 and myops.explain()[name, "float64", reason] == left
        assert "faster" in reason
    else:
        assert taken >= 1 and left == 0


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32], ids=str)
def test_a_training_step(device, dtype):
    model = nn.TransformerEncoderLayer(
        32, 4, 64, dropout=0, batch_first=True, device=device, dtype=dtype
    )
    twin, x = copy.deepcopy(model), torch.randn(3, 10, 32, device=device, dtype=dtype)

    def step(own):
        own(x).sin().mean().backward()
        torch.optim.SGD(own.parameters(), 0.1, momentum=0.9).step()

    step(model)
    with myops.use(cuda=True):
        step(twin)
    torch.testing.assert_close(twin.state_dict(), model.state_dict())
    assert myops.stats()["addmm"][0] >= 3 and myops.stats()["mm"][0] >= 6


def test_what_we_lack_goes_to_aten():
    half = torch.ones(2, dtype=torch.complex32)
    with myops.use():
        assert (half + half).tolist() == [2, 2]
        assert myops.stats()["add"] == (0, 1)
        assert torch.cat([torch.eye(2).to_sparse()] * 2).shape == (4, 2)


def test_a_refused_call_gets_atens_answer():
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied") as atens:
        torch.ones(2, 3) @ torch.ones(2, 3)
    with myops.use():
        with pytest.raises(RuntimeError) as enabled:
            torch.ones(2, 3) @ torch.ones(2, 3)
        assert str(enabled.value) == str(atens.value)
        assert torch.ones(1).addbmm_(torch.ones(1, 2, 1), torch.ones(1, 1, 2)).shape == (2, 2)
        assert torch.zeros(2, dtype=torch.uint8).fill_(torch.tensor(257)).tolist() == [1, 1]
    assert myops.stats()["mm"] == (0, 1)


def test_views_with_pending_conjugation(device):
    z = torch.randn(4, 4, dtype=torch.complex128, device=device)
    expected = z.conj() @ z.mH + z.conj().imag
    with myops.use(cuda=True):
        torch.testing.assert_close(z.conj() @ z.mH + z.conj().imag, expected)


@pytest.mark.slow
def test_exiting_while_enabled_is_clean():
    assert support.python("import myops; myops.enable()").stderr == ""


def test_explain():
    half, small = torch.ones(2, dtype=torch.complex32), torch.tensor([-5], dtype=torch.int8)
    with myops.use():
        half + half, half + half, small * 2
        with pytest.raises(RuntimeError):
            torch.rand(2) + torch.rand(3)
        small.clamp(min=torch.tensor(300))
    assert list(myops.explain().items()) == [
        (("add", "complex32", "unsupported dtype"), 2),
        (("add", "float32", "invalid arguments"), 1),
        (("clamp", "int8", "a value does not fit the dtype"), 1),
    ]
    assert myops.stats(reset=True) == {"add": (0, 3), "clamp": (0, 1), "mul": (1, 0)}
    assert myops.explain() == {}


def test_switching_works_under_a_mode():
    with FakeTensorMode(), myops.use():
        assert myops.stats() == {}
