"""myops.testing.compare, on operators that are broken on purpose."""

import dataclasses
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import myops
from myops.testing import compare

NARROW = [torch.float32, torch.bfloat16]


def kinds(report):
    return [failure.kind for failure in report.failures]


def with_backward(forward, backward):
    class Operator(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(context, gradient):
            return backward(*context.saved_tensors, gradient)

    return Operator.apply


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
    "a wrong gradient": ("gradient", with_backward(double, lambda x, g: g * 3)),
    "no gradient": ("gradient", lambda x: x.detach() * 2),
    "failing on empty tensors": ("error", lambda x: (x.max(), x * 2)[1]),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", BROKEN)
def test_each_kind_of_fault_is_found(fault):
    kind, candidate = BROKEN[fault]
    report = compare(candidate, double, dtypes=[torch.float32, torch.float64], check=False)
    assert (kind, "candidate") in {(failure.kind, failure.culprit) for failure in report.failures}


def test_empty_tensors_may_be_left_out():
    _, candidate = BROKEN["failing on empty tensors"]
    with pytest.raises(AssertionError, match="empty=False"):
        compare(candidate, double, dtypes=NARROW)
    assert "empty tensors" in compare(candidate, double, dtypes=NARROW, empty=False).unchecked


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


def as_if_contiguous(tensor):
    return tensor.as_strided(tensor.shape, torch.empty(tensor.shape).stride())


WRONG_BACKWARDS = {
    "-100 times": lambda x, g: -100 * g,
    "a third too large": lambda x, g: g * x.cos() * 4 / 3,
    "a wrong sign for negative inputs": lambda x, g: g * x.cos() * x.sign(),
    "only the first 1,024": lambda x, g: (
        g * x.cos() * (torch.arange(x.numel()) < 1024).view(x.shape)
    ),
    "ignores the gradient's strides": lambda x, g: as_if_contiguous(g) * x.cos(),
}


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.float16, *NARROW, torch.complex64], ids=str)
@pytest.mark.parametrize("fault", WRONG_BACKWARDS)
def test_gradients_are_judged_in_every_dtype(fault, dtype):
    sin = with_backward(torch.sin, WRONG_BACKWARDS[fault])
    report = compare(sin, torch.sin, dtypes=dtype, trials=16, special_values=False, check=False)
    assert kinds(report) == ["gradient"]


def test_a_backward_that_is_wrong_in_one_dtype_is_found():
    sin = with_backward(torch.sin, lambda x, g: g * x.cos() * (1 + (x.dtype == torch.bfloat16)))
    (failure,) = compare(sin, torch.sin, trials=8, check=False).failures
    assert failure.dtypes == (torch.bfloat16,)


def test_right_gradients_pass_however_they_round_or_split_ties():
    compare(with_backward(torch.tanh, lambda x, g: g / x.cosh() ** 2), torch.tanh, trials=16)
    compare(torch.tanh, with_backward(torch.tanh, lambda x, g: g / x.cosh() ** 2), trials=16)
    larger = lambda a, b: torch.where(a > b, a, b)  # noqa: E731
    compare(larger, torch.maximum, 2, dtypes=NARROW, special_values=False, strides=False)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "operator", [F.mse_loss, lambda a, b: (a - b) / 1000 + 1000], ids=["a mean", "an offset"]
)
def test_a_small_gradient_is_judged_by_its_own_size(operator, dtype):
    def negated(*both):
        result = operator(*both)
        return result.detach() + (result.detach() - result)

    examples = [(torch.randn(256, 1024), torch.randn(256, 1024))]
    report = compare(negated, operator, examples=examples, dtypes=dtype, check=False)
    assert kinds(report) == ["gradient"]


@pytest.mark.parametrize(
    "candidate, detail",
    [
        (with_backward(torch.sin, lambda x, g: g * x.data.cos_()), "changes an input"),
        (with_backward(torch.sin, lambda x, g: g.mul_(x.cos())), "changes the gradient"),
        (lambda x: x.sin() + x.requires_grad, "when its inputs require gradients"),
    ],
)
def test_faults_that_only_training_meets(candidate, detail):
    with pytest.raises(AssertionError, match=detail):
        compare(candidate, torch.sin, examples=[torch.randn(5)], dtypes="float32")


def test_a_formula_that_cancels_on_both_sides_passes_in_float64():
    def gelu(x):
        return 0.5 * x * (1 + torch.erf(x / math.sqrt(2)))

    compare(gelu, F.gelu, dtypes="float64", special_values=False, strides=False)
    with pytest.raises(AssertionError, match=r"the two differ.*\n.*exact="):
        compare(lambda x: gelu(x.float()).double(), F.gelu, dtypes="float64", trials=4)


def test_both_sides_draw_the_same_random_numbers():
    def drawing(x):
        return torch.bernoulli(x.sigmoid())

    state = torch.get_rng_state()
    compare(F.dropout, F.dropout, "mn", dtypes="float32", trials=12)
    assert torch.equal(state, torch.get_rng_state())
    report = compare(torch.ones_like, drawing, examples=[torch.randn(64)], check=False)
    assert "value" in kinds(report)


def test_the_references_limits_are_not_the_candidates_faults():
    def widening(x):
        return torch.fft.fft(x.double()).real.to(x.dtype)

    def in_numpy(x):
        return torch.from_numpy(np.asarray(np.sin(x.numpy())))

    spectrum = lambda x: torch.fft.fft(x).real  # noqa: E731
    report = compare(widening, spectrum, examples=[torch.randn(8)], strides=False)
    assert "values in float16, bfloat16" in report.unchecked
    assert compare(torch.sin, in_numpy, "mn", dtypes="float32", strides=False).cases == 40
    lookup = [(torch.randint(10, (4, 30)), torch.randn(10, 8))]
    compare(lambda index, table: table[index], F.embedding, examples=lookup, strides=False)


def test_an_input_that_only_the_candidate_takes_is_a_fault():
    def picky(x):
        assert x.dim() < 3, "too many dimensions"
        return x * 2

    report = compare(double, picky, dtypes="float32", strides=False, check=False)
    assert "returns, but the reference raises" in report.failures[0].detail


def test_only_ulps_holds_a_candidate_to_more_than_the_reference():
    def cancelling(x):
        return x.exp() - 1

    options = {"dtypes": "float32", "domain": (1e-4, 1e-3), "special_values": False, "trials": 12}
    assert compare(cancelling, cancelling, **options).reference_faults
    assert kinds(compare(cancelling, cancelling, ulps=4, check=False, **options)) == ["value"]
    assert kinds(compare(cancelling, torch.expm1, check=False, **options)) == ["value"]


def test_a_wrong_reference_excuses_no_worse_candidate():
    def off_by(share):
        return lambda x: x.exp() * (1 + share)

    options = {"dtypes": "float32", "exact": lambda x: x.double().exp(), "trials": 12}
    compare(off_by(5e-4), off_by(1e-3), special_values=False, gradients=False, **options)
    assert "value" in kinds(compare(off_by(2e-3), off_by(1e-3), check=False, **options))


def test_a_rule_for_ties_is_no_rounding_noise():
    def away_from_zero(x):
        return (x.abs() + 0.5).floor().copysign(x)

    halves = [torch.arange(0.5, 9)]
    for dtype in ("float32", "float64"):
        report = compare(away_from_zero, torch.round, examples=halves, dtypes=dtype, check=False)
        assert kinds(report) == ["value"]


@dataclasses.dataclass
class Moments:
    mean: torch.Tensor
    rest: dict


def nested(x, last=torch.sin):
    return Moments(x * 2, {"pair": (x.cos(), None), "count": x.numel(), "list": [last(x)]})


def test_results_may_be_any_nest():
    compare(nested, nested, dtypes=NARROW, trials=12)
    compare(lambda x: list(x.sort(-1)), lambda x: x.sort(-1), "mn", dtypes=NARROW, trials=12)
    for last, kind in (
        (torch.tan, "value"),
        (with_backward(torch.sin, lambda x, g: g), "gradient"),
        (lambda x: (x.sin(), x), "structure"),
    ):
        wrong = lambda x, last=last: nested(x, last)  # noqa: E731
        failure = compare(wrong, nested, dtypes="float32", trials=12, check=False).failures[0]
        assert failure.kind == kind
        assert kind == "gradient" or "['rest']['list'][0]" in failure.detail


def test_a_changed_input_is_a_result():
    def scaling(factor):
        return lambda x: (x.mul_(factor), None)[1]

    options = {"mutates": [0], "dtypes": "float32", "trials": 12}
    assert compare(scaling(2), scaling(2), **options).cases
    assert (
        "in input 0" in compare(scaling(3), scaling(2), check=False, **options).failures[0].detail
    )


@pytest.mark.parametrize("returns", [lambda x: None, lambda x: x, torch.neg])
def test_a_changed_input_is_judged_beside_exact(returns):
    def scaling(factor):
        return lambda x: (x.mul_(2), x.clone() if factor != 2 else x, x.mul_(factor / 2))[1]

    def side(factor):
        return lambda x: returns(scaling(factor)(x))

    def exact(x):
        return returns(x.double() * 2)

    options = {"examples": [torch.randn(4)], "mutates": 0, "exact": exact, "dtypes": "float32"}
    options["gradients"] = False
    assert compare(side(2), side(2), **options).cases
    assert "in input 0" in compare(side(3), side(2), check=False, **options).failures[0].detail


def test_one_fault_is_reported_once():
    (failure,) = compare(lambda x: x * 2 + 1, double, trials=8, check=False).failures
    assert failure.culprit == "candidate" and len(failure.dtypes) == 4
    assert "float16, bfloat16, float32, float64" in str(failure)


def test_wrong_strides_name_the_way_out_and_hide_no_other_fault():
    def both(x):
        return wrong_tail(x) if x.is_contiguous() else (x * 2).contiguous() + 1

    report = compare(both, double, examples=[torch.rand(3, 4).T], check=False)
    assert set(kinds(report)) == {"strides", "value"}
    assert "strides=False" in str(report.failures[kinds(report).index("strides")])


def test_integers_differ_by_a_count():
    example = torch.tensor([1, 20, 30, 4])
    report = compare(lambda x: x.clamp(max=9), torch.clone, examples=[example], check=False)
    assert "2 of 4 elements differ, by up to 21" in str(report) and "ULP" not in str(report)
    assert report.candidate_errors == {torch.int64: 2}


def test_a_wrong_nan_is_not_measured_in_ulps():
    report = compare(BROKEN["a lost NaN"][1], double, dtypes="float32", trials=8, check=False)
    assert "nan" in str(report) and "inf ULP" not in str(report)


def test_a_reference_that_refuses_everything_shows_why():
    def refusing(x):
        raise KeyError("no such table")

    for candidate in (refusing, double):
        with pytest.raises(AssertionError, match=r"nothing was compared.*no such table") as caught:
            compare(candidate, refusing, trials=6)
        assert isinstance(caught.value.__cause__, KeyError)
        report = compare(candidate, refusing, trials=6, check=False)
        assert not report.passed and "no such table" in report.unchecked["values"]
        assert all(failure.culprit != "candidate" for failure in report.failures)


def test_exact_judges_alone_where_the_reference_lacks_a_dtype():
    def lacking(x):
        raise NotImplementedError("no floats")

    options = {"exact": lambda x: x.double() * 2, "dtypes": "float32", "check": False}
    report = compare(double, lacking, trials=8, **options)
    assert report.passed and "no floats" in report.unchecked["agreement with the reference"]
    assert "the candidate 0 ULP\n" in str(report)
    assert kinds(compare(wrong_tail, lacking, trials=8, **options)) == ["value"]


def test_the_report_says_what_was_not_checked():
    def picky(x):
        if x.dtype == torch.float16:
            raise NotImplementedError("no halves")
        return torch.from_numpy(x.detach().double().numpy().copy()).to(x.dtype)

    report = compare(picky, picky, strides=False, special_values=False, trials=6)
    for what, why in {
        "values in float16": "no halves",
        "gradients in bfloat16, float32, float64": "no gradient",
        "the meta device in bfloat16, float32, float64": "raises too",
        "errors against a precise result in float64": "exact=",
        "strides": "strides=False",
        "large and special values": "special_values=False",
        "batch invariance": "batch_invariant=True",
    }.items():
        assert why in report.unchecked[what] and f"- {what}: " in str(report)
    assert list(compare(double, double, dtypes="float32", trials=6).unchecked) == [
        "batch invariance"
    ]


def test_cases_that_the_reference_refuses_are_counted():
    largest = lambda x: x.amax(-1)  # noqa: E731
    report = compare(
        largest, largest, "mn", sizes={"n": [0]}, dtypes="float32", trials=2, empty=False
    )
    assert "IndexError" in report.unchecked["4 of 6 cases"]


def test_a_row_that_depends_on_its_batch_is_found_on_request():
    def summed(x):
        total = torch.zeros_like(x[:, 0])
        for column in (x.flip(1) if len(x) == 1 else x).unbind(1):
            total = total + column
        return total

    options = {"examples": [torch.randn(13, 40)], "dtypes": "float32"}
    compare(summed, lambda x: x.sum(1), **options)
    report = compare(summed, lambda x: x.sum(1), batch_invariant=True, check=False, **options)
    assert kinds(report) == ["batch"]


@pytest.mark.parametrize(
    "options",
    [
        {"inputs": "mk,nk", "batch_invariant": True},
        {"inputs": "mk,nk", "batch_invariant": "n"},
        {"examples": [(torch.randn(13, 200), torch.randn(48, 200))], "batch_invariant": True},
        {"examples": [(torch.randn(13, 200), torch.randn(48, 200))], "batch_invariant": [1]},
    ],
)
def test_our_products_are_batch_invariant(options):
    with myops.use(batch_invariant=True):
        report = compare(
            lambda x, w: myops.mm(x, w.T), F.linear, dtypes=NARROW, trials=16, **options
        )
    assert "batch invariance" not in report.unchecked


def test_a_result_without_rows_is_not_called_invariant():
    report = compare(torch.sum, torch.sum, "mn", batch_invariant=True, dtypes="float32", trials=6)
    assert "no result" in report.unchecked["batch invariance"]
