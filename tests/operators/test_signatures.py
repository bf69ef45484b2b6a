"""Coefficient-first signatures, dimension names and TH's aliases."""

import warnings

import pytest
import torch

import myops
from myops import th
from myops.functions import overloads
from myops.testing.subjects import subjects

DENSE = ("addmm", "addmv", "addr", "addbmm", "baddbmm")
FORMS = [(name, form) for name in DENSE for form in ("functional", "out", "in place")]


@pytest.fixture(autouse=True)
def not_yet_warned():
    overloads._warned.clear()


@pytest.mark.parametrize("name, form", [*FORMS, ("sspaddmm", "functional")])
@pytest.mark.parametrize("alpha", [(), (3,)])
def test_coefficient_first_products(name, form, alpha):
    added, a, b = subjects()[name].operands(torch.float64, 27)
    if name == "sspaddmm":
        added, a = added.to_sparse(), a.to_sparse()
    expected = getattr(torch, name)(added, a, b, beta=2, alpha=alpha[0] if alpha else 1)
    function = getattr(myops, name + "_" * (form == "in place"))
    options = {"out": torch.empty(0, dtype=torch.float64)} if form == "out" else {}
    with pytest.warns(UserWarning, match="beta=beta, alpha=alpha") as caught:
        result = function(2, added, *alpha, a, b, **options)
    assert caught[0].filename == __file__
    assert (result is added) == (form == "in place") and options.get("out", result) is result
    torch.testing.assert_close(result.to_dense(), expected.to_dense())


@pytest.mark.parametrize(
    "name, keyword, count",
    [("add", "alpha", 1), ("sub", "alpha", 1), ("addcmul", "value", 2), ("addcdiv", "value", 2)],
)
def test_coefficient_first_elementwise_warns_once(name, keyword, count):
    x, *others = torch.rand(count + 1, 5) + 1
    expected = getattr(torch, name)(x, *others, **{keyword: 3})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.testing.assert_close(getattr(myops, name)(x, 3, *others), expected)
        torch.testing.assert_close(
            getattr(myops, name)(x, 3, *others, out=torch.empty(5)), expected
        )
    assert [f"{keyword}={keyword}" in str(warning.message) for warning in caught] == [True]
    torch.testing.assert_close(getattr(myops, name + "_")(x, 3, *others), expected)


def test_torch_keyword_names():
    x = torch.rand(2, 2)
    torch.testing.assert_close(myops.addmm(input=x, mat1=x, mat2=x, beta=2), 2 * x + x @ x)
    with pytest.raises(TypeError, match=r"myops\.addmm: an argument is missing"):
        myops.addmm(x, x)
    with pytest.raises(TypeError, match=r"myops\.add: too many arguments"):
        myops.add(x, x, x)


def test_names():
    a, b = myops.empty(2, 3, names=("N", "C")), myops.empty(2, 4, names=(None, "C"))
    assert a.names == ("N", "C")
    out = myops.empty(0, names=("X",))
    for result in (myops.cat([b, a], "C"), myops.cat([a, b], "C", out=out), out):
        assert (result.names, result.shape) == (("N", "C"), (2, 7))
    assert myops.empty(1, 2, 3, names=("A", None, "B"), out=torch.empty(0)).names == (
        "A",
        None,
        "B",
    )


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: myops.empty(2, 3, names=("N",)), "1 names for 2"),
        (lambda: myops.empty(2, 3, names=("N", "N")), "duplicate"),
        (lambda: myops.empty(2, names=("not valid",)), "identifiers"),
        (lambda: myops.cat([myops.empty(2, names=("N",))], "C"), "not found"),
        (lambda: myops.cat([myops.empty(2, names=(name,)) for name in "NC"], "N"), "do not match"),
    ],
)
def test_bad_names(call, cause):
    with pytest.raises(RuntimeError, match=cause):
        call()


def test_the_name_overloads_exist_where_torch_has_names():
    has_names = "names" in torch.ops.aten.cat.overloads()
    assert ("names" in torch.ops.myops.cat.overloads()) == has_names
    if has_names:
        n, c, k = (f"dimname::{name}" for name in "NCK")  # as torch.ops spells them
        # torch.ops passes no named tensor to or from Python, so the result is seen through out.
        out = torch.empty(0)
        with pytest.raises(RuntimeError, match="Named tensors are currently unsupported"):
            torch.ops.myops.empty.names_out([2, 3], names=[n, c], out=out)
        assert (out.names, out.shape) == (("N", "C"), (2, 3))
        with pytest.raises(RuntimeError, match="duplicate names"):
            torch.ops.myops.empty.names([2, 3], names=[k, k])
        with pytest.raises(RuntimeError, match="Name 'C' not found"):
            torch.ops.myops.cat.names([torch.ones(2)], c)


T, SRC = torch.tensor([[-7, 8], [9, 10]]), torch.tensor([2, 3, 1, 4])
S = SRC.view(2, 2)


@pytest.mark.parametrize(
    "name, arguments, expected",
    [
        ("cadd", (T, 2, SRC), T + 2 * S), ("csub", (T, 2, SRC), T - 2 * S),
        ("cmul", (T, SRC), T * S), ("cdiv", (T, SRC), T.div(S, rounding_mode="trunc")),
        ("cdiv", (T.double(), SRC), T.double() / S), ("cpow", (T, SRC), T**S),
        ("cfmod", (T, SRC), T.fmod(S)), ("cremainder", (T, SRC), T % S),
        ("cbitand", (T, SRC), T & S), ("cbitor", (T, SRC), T | S), ("cbitxor", (T, SRC), T ^ S),
        ("clshift", (T, SRC), T << S), ("crshift", (T, SRC), T >> S),
        ("adds", (T, 2), T + 2), ("muls", (T, 2), T * 2),
        ("divs", (T, 2), T.div(2, rounding_mode="trunc")), ("bitor", (T, 2), T | 2),
        ("bitxor", (T, 2), T ^ 2), ("pow", (T, 2), T**2), ("tpow", (2, S), 2**S),
        ("cinv", (T,), 1 / T), ("fill", (T.clone(), 5), T * 0 + 5),
        ("normal_fill", (T.float(), 4, 0), T * 0 + 4.0),
    ],
)  # fmt: skip
def test_th(name, arguments, expected):
    out = expected.new_empty(0)
    assert getattr(th, name)(*arguments, out=out) is out
    torch.testing.assert_close(out, expected)
    torch.testing.assert_close(getattr(th, name)(*arguments), expected)


def test_th_counts_elements():
    with pytest.raises(RuntimeError, match=r"myops\.th\.cmul: t has 4 elements, but src has 1"):
        th.cmul(T, SRC[:1])
