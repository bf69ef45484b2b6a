"""myops.testing.compare, on operators that are broken on purpose."""

import pytest
import torch

from myops.testing import compare


class WrongGradient(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x * 2

    @staticmethod
    def backward(context, gradient):
        return gradient * 3


def wrong_tail(x):
    y = x * 2
    if y.dim() and y.size(-1) > 16:
        y[..., -1] += 1
    return y


def overwrites_its_input(x):
    y = x * 2
    if 0 not in x.stride():
        x.zero_()
    return y


def ignores_strides(x):
    return (
        (x * 2).copy_(x.as_strided(x.shape, torch.empty(x.shape).stride()) * 2)
        if 0 not in x.stride()
        else x * 2
    )


def double(x):
    return x * 2


BROKEN = {
    "a wrong tail": ("value", wrong_tail),
    "a narrow intermediate": ("value", lambda x: (x.half() * 2).to(x.dtype)),
    "a lost NaN": ("value", lambda x: (x * 2).nan_to_num(0, torch.inf, -torch.inf)),
    "a lost sign of zero": ("value", lambda x: (x * 2).add_(0)),
    "ignored strides": ("value", ignores_strides),
    "a wrong dtype": ("dtype", lambda x: (x * 2).double()),
    "a wrong shape": ("shape", lambda x: (x * 2).squeeze()),
    "wrong strides": ("strides", lambda x: (x * 2).contiguous()),
    "a wrong Meta kernel": ("meta", lambda x: x.half() if x.is_meta else x * 2),
    "a stray write": ("write", overwrites_its_input),
    "a wrong gradient": ("gradient", WrongGradient.apply),
    "no gradient": ("gradient", lambda x: x.detach() * 2),
    "failing on empty tensors": ("error", lambda x: (x.max(), x * 2)[1]),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_each_kind_of_fault_is_found(fault):
    kind, candidate = BROKEN[fault]
    report = compare(
        candidate, double, dtypes=[torch.float32, torch.float64], trials=80, check=False
    )
    assert (kind, "candidate") in {(failure.kind, failure.culprit) for failure in report.failures}


def test_a_right_operator_passes():
    report = compare(
        lambda c, a, b: (a @ b).add_(c), torch.addmm, "?mn,mk,kn", dtypes=[torch.float32]
    )
    assert report.passed and report.cases == 40


def test_a_wrong_reference_is_blamed():
    def cancelling(x):
        return x.exp() - 1

    report = compare(
        torch.expm1, cancelling, dtypes=[torch.float32], domain=(1e-4, 1e-3), special_values=False
    )
    assert report.passed and report.reference_faults[0].culprit == "reference"


def test_a_failure_prints_its_smallest_input_as_code():
    with pytest.raises(AssertionError, match="the candidate is wrong") as failure:
        compare(wrong_tail, double, dtypes=[torch.float32], gradients=False)
    namespace = {"torch": torch}
    exec(str(failure.value).split("\n\n")[1], namespace)
    (x,) = namespace["inputs"]
    assert x.numel() == 17 and not torch.equal(wrong_tail(x), double(x))


def test_comparing_nothing_is_no_pass():
    with pytest.raises(AssertionError, match="nothing was compared"):
        compare(torch.bitwise_not, torch.bitwise_not)
