"""A call that enable() leaves reaches ATen as it would have without us."""

import contextlib
import functools
import warnings

import pytest
import support
import torch
from torch import ones, zeros

import myops


@pytest.fixture(autouse=True)
def fresh():
    myops.stats(reset=True)
    yield
    myops.disable()


def outcome(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.set_warn_always(True)
        try:
            result = call().tolist()
        except Exception as error:
            result = repr(error)
        finally:
            torch.set_warn_always(False)
    return result, [str(warning.message) for warning in caught]


def aliased(function, *others):
    x = ones(3)
    return function(x, *others, out=x)


REFUSED = {
    "addr_": lambda: zeros(3).addr_(ones(2), ones(3)),
    "addr into self": lambda: aliased(torch.addr, ones(2), ones(3)),
    "addmm_": lambda: zeros(2).addmm_(ones(2, 2), ones(2, 2)),
    "addbmm_": lambda: ones(1).addbmm_(ones(1, 2, 1), ones(1, 1, 2)),
    "add_": lambda: ones(1).add_(ones(2)),
    "add into self": lambda: aliased(torch.add, ones(2, 3)),
    "pow into self": lambda: aliased(torch.pow, ones(2, 3)),
    "lerp_": lambda: ones(1).lerp_(ones(2), 0.5),
    "a number out of range": lambda: ones(2, dtype=torch.int8).add(1, alpha=300),
    "a warning": lambda: ones(3).fill_(torch.tensor(1 + 2j)),
}


@pytest.mark.parametrize("case", REFUSED)
def test_results_errors_and_warnings_are_atens(case):
    expected = outcome(REFUSED[case])
    with myops.use():
        assert outcome(REFUSED[case]) == expected
    assert myops.explain()


def test_a_direct_fill_warns_too():
    _, (warning,) = outcome(lambda: myops.fill_(ones(3), torch.tensor(1 + 0j)))
    assert "discards the imaginary part" in warning


@pytest.mark.parametrize("is_ours_first", [False, True])
def test_another_librarys_kernel_is_honoured_while_it_is_there(is_ours_first):
    x, half = ones(2), ones(2, dtype=torch.complex32)
    if is_ours_first:
        myops.enable()
    with torch.library._scoped_library("aten", "IMPL") as other:
        other.impl("add.Tensor", lambda a, b, alpha=1: zeros(7), "CPU")
        if not is_ours_first:
            myops.enable()
        assert (x + x).shape == (7,)
        assert myops.explain() == {("add", "float32", "another library overrides it"): 1}
        myops.disable()
        assert (x + x).shape == (7,)
    with myops.use():
        assert (x + x).tolist() == (half + half).tolist() == [2, 2]
    assert myops.stats()["add"] == (1, 2)


@pytest.mark.parametrize(
    "beneath, call",
    [
        ("remainder.Tensor", lambda x: x % 3),
        ("mul.Tensor", lambda x: torch.ops.aten.mul.Scalar(x, 2)),
        ("abs.out", torch.abs),
        ("fill_.Scalar", lambda x: torch.fill(x, 1)),
        ("addmv_", lambda x: torch.mv(ones(2, 2), x)),
    ],
)
def test_an_override_that_atens_kernel_would_call_is_honoured(beneath, call):
    def refuse(*arguments, **keywords):
        raise LookupError(beneath)

    x = torch.tensor([5.0, 7.0])
    with torch.library._scoped_library("aten", "IMPL") as other:
        other.impl(beneath, refuse, "CPU")
        for context in (contextlib.nullcontext(), myops.use(), myops.use(exclude=["addmv"])):
            with context, pytest.raises(LookupError):
                call(x)


def test_resizing_warns_where_aten_does():
    for product, warns in ((torch.addbmm, False), (torch.baddbmm, True)):
        for context in (contextlib.nullcontext(), myops.use()):
            with context:
                call = functools.partial(product, ones(1), *ones(2, 1, 2, 2), out=ones(9))
                assert bool(outcome(call)[1]) == warns


@pytest.mark.parametrize(
    "call",
    [lambda x: x * 2, lambda x: x.erf_(), lambda x: x @ x, lambda x: torch.cat([x, x]),
     lambda x: x + ones(4, dtype=torch.complex32)],
)  # fmt: skip
def test_a_freed_storage_is_not_handed_on(call):
    x = ones(4, 4)
    x.untyped_storage().resize_(0)
    with myops.use(), pytest.raises(RuntimeError, match=r"myops.*its storage holds 0"):
        call(x)


def test_an_error_in_the_work_itself_surfaces():
    huge = ones(1).expand(1 << 60)
    with myops.use(), pytest.raises(RuntimeError, match=r"(?s)allocate.*in myops.neg"):
        huge.neg()
    assert myops.explain() == {}


@pytest.mark.slow
@pytest.mark.memory
def test_no_room_for_scratch_memory():
    support.python("""
        import resource, pytest, torch, myops
        torch.set_num_threads(1)
        b, (a, c, expected) = torch.ones(1500, 1500).T, torch.ones(3, 500, 1500)
        a = a.T.contiguous().T  # has to be packed, and has too few rows for MKL to get the call
        expected.addmm_(a, b)
        myops.enable()
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 18), resource.RLIM_INFINITY))
        with pytest.raises(torch.OutOfMemoryError, match="myops.addmm: cannot allocate"):
            myops.addmm_(c, a, b)
        with myops.use(batch_invariant=True):
            pytest.raises(torch.OutOfMemoryError, c.addmm_, a, b).match("rules out ATen")
        c.addmm_(a, b)
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
        assert torch.equal(c, expected)
        assert myops.explain() == {("addmm", "float32", "no room for our working memory"): 1}
    """)


@pytest.mark.slow
@pytest.mark.memory
def test_no_room_for_a_temporary():
    support.python("""
        import resource, torch, myops
        torch.set_num_threads(1)
        calls = [
            lambda x: x[:, :2000].mul_(x[:, 2000:]),
            lambda x: torch.mm(x[:, :2], torch.ones(2, 3998), out=x[:, 2:]),
            lambda x: x.view(torch.int8)[:, :2000].remainder_(300),
        ]
        x, expected = (torch.full((4000, 4000), 3.0) for _ in range(2))
        for call in calls:
            call(expected)
        myops.enable(names := ["mul", "mm", "remainder"])
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 23), resource.RLIM_INFINITY))
        for call in calls:
            call(x)
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
        assert torch.equal(x, expected)
        reasons = {(name, reason) for name, _, reason in myops.explain()}
        assert reasons == {(name, "no room for our working memory") for name in names}
    """)
