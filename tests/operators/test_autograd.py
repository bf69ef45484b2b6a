import manual
import pytest
import samples
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.utils._pytree import tree_map

import myops
from myops import catalogue
from myops.testing.subjects import subjects

DIFFERENTIABLE = samples.cases(
    lambda op: samples.is_differentiable(op) and samples.name_of(op) != "normal"
)


def dtypes(overload):
    name = samples.name_of(overload)
    is_real = "mode" in overload._overloadname or overload is torch.ops.myops.abs_.default
    return [torch.float64] + [torch.complex128] * (
        torch.complex128 in manual.DTYPES[name] and not is_real
    )


@pytest.mark.parametrize("overload", DIFFERENTIABLE)
def test_gradcheck(overload):
    for dtype in dtypes(overload):
        function, tensors = samples.as_function(overload, dtype)
        tensors = [tensor.requires_grad_() for tensor in tensors]
        assert gradcheck(function, tensors, check_forward_ad=True, fast_mode=True)

        # gradgradcheck mixes up its outputs if the first gradient is constant, as fill's is.
        def shifted(*given, function=function):
            return function(*given) + given[0].sum()

        assert gradgradcheck(shifted, tensors, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "div",
        "pow",
        "fmod",
        "remainder",
        "lshift",
        "addcmul",
        "addcdiv",
        "clamp",
        "atan2",
        "maximum",
        "minimum",
        "lerp",
    ],
)
def test_broadcasting(name):
    shapes = [(3, 1), (2, 1, 4), ()][: subjects()[name].signature]
    tensors = [(torch.rand(shape, dtype=torch.float64) + 0.5).requires_grad_() for shape in shapes]
    assert gradcheck(getattr(myops, name), tensors, check_forward_ad=True)


@pytest.mark.parametrize("name", ["add", "mul", "div", "pow"])
def test_real_and_complex_operands_together(name):
    tensors = [
        (torch.rand(3, dtype=dtype) + 0.5).requires_grad_()
        for dtype in (torch.float64, torch.complex128)
    ]
    for order in (tensors, tensors[::-1]):
        assert gradcheck(getattr(myops, name), order, check_forward_ad=True)


def has_comparable_twin(overload):
    has_twin = catalogue.aten_twin(overload) is not None and "dtype" not in overload._overloadname
    has_derivative = overload is not torch.ops.myops.remainder.Scalar_Tensor  # in ATen
    return has_twin and has_derivative and not overload._schema.is_mutable


@pytest.mark.parametrize(
    "overload", [case for case in DIFFERENTIABLE if has_comparable_twin(case.values[0])]
)
def test_torch_func_agrees_with_aten(overload):
    results = []
    for run in (overload, catalogue.aten_twin(overload)):
        torch.manual_seed(0)
        function, tensors = samples.as_function(overload, run=run)
        every = tuple(range(len(tensors)))

        def loss(*given, function=function):
            return function(*given).sin().sum()

        found = [
            torch.func.grad(loss, every)(*tensors),
            torch.func.jvp(function, tuple(tensors), tuple(t.cos() for t in tensors)),
            torch.func.jacrev(function, every)(*tensors),
            torch.func.hessian(loss, every)(*tensors),
        ]
        results.append(tree_map(torch.clone, found))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("overload", samples.cases(lambda op: op._schema.is_mutable))
def test_a_write_counts_a_version(overload):
    positional, keywords = samples.arguments(overload)
    written = keywords.get("out", positional[0])
    before = written._version
    assert overload(*positional, **keywords) is written
    assert written._version > before


@pytest.mark.parametrize(
    "overload",
    samples.cases(
        lambda op: (
            catalogue.is_out(op) and not any(word in op.name() for word in ("bitwise", "empty"))
        )
    ),
)
def test_out_refuses_a_gradient(overload):
    positional, keywords = samples.arguments(overload)
    samples.tensors_of(positional)[0].requires_grad_()
    with pytest.raises(RuntimeError, match="don't support automatic differentiation"):
        overload(*positional, **keywords)


def test_in_place_on_a_view():
    def function(x, y):
        x = x.clone()
        myops.mul_(x[1:], y)
        myops.sin_(x[:, 0])
        return myops.addmm_(x.T, y.T, y)

    tensors = [
        torch.rand(shape, dtype=torch.float64, requires_grad=True) for shape in ((3, 3), (2, 3))
    ]
    assert gradcheck(lambda x, y: function(x, y).clone(), tensors, check_forward_ad=True)


def test_an_overwritten_saved_tensor_is_noticed():
    y = myops.exp(torch.ones(2, requires_grad=True))
    with torch.no_grad():
        myops.add_(y, 1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_leaf_is_not_overwritten():
    with pytest.raises(RuntimeError, match="leaf Variable"):
        myops.add_(torch.ones(2, requires_grad=True), 1)


def test_normal_cuts_the_gradient():
    x = torch.ones(3, requires_grad=True)
    assert not torch.autograd.grad(myops.normal_(x * 2).sum(), x)[0].any()


def test_sspaddmm_has_no_derivative_as_in_aten():
    sparse, dense = torch.eye(2).to_sparse(), torch.eye(2, requires_grad=True)
    for module in (torch, myops):
        with pytest.raises(RuntimeError, match="not implemented"):
            module.sspaddmm(sparse, sparse, dense).to_dense().sum().backward()


@pytest.mark.parametrize("name", ["maximum", "minimum"])
def test_a_tie_shares_the_gradient(name):
    a, b = (torch.ones(2, requires_grad=True) for _ in range(2))
    gradients = torch.autograd.grad(getattr(myops, name)(a, b).sum(), (a, b))
    assert torch.stack(gradients).tolist() == [[0.5, 0.5]] * 2
