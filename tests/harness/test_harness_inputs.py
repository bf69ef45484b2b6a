"""The cases that myops.testing.compare makes, and the arguments that it takes."""

import math

import pytest
import torch
import torch.nn.functional as F

from myops.testing import compare


def seen_by(*arguments, operator=lambda x, *_, **__: x.clone(), **options):
    """The arguments of the candidate's calls, and the report."""
    calls = []

    def recording(*args, **kwargs):
        calls.append((args, kwargs))
        return operator(*args, **kwargs)

    settings = {"dtypes": "float32", "gradients": False, "meta": False, **options}
    return calls, compare(recording, operator, *arguments, **settings)


def shapes_seen(*arguments, **options):
    return [[tuple(t.shape) for t in args] for args, _ in seen_by(*arguments, **options)[0]]


def test_an_ellipsis_stands_for_leading_dimensions():
    shapes = shapes_seen("...n,n,...n")
    assert all(x == y and x[-1:] == weight for x, weight, y in shapes)
    assert {len(x) for x, _, _ in shapes} == {1, 2, 3, 4}


@pytest.mark.slow
@pytest.mark.parametrize("signature", [1, 3, "...n,n", "nn", "nnnn", "abcdefghijkl", "...mk,...kn"])
def test_a_case_is_capped(signature):
    sizes = [math.prod(shape) for case in shapes_seen(signature) for shape in case]
    assert 1000 < max(sizes) <= 2**19


@pytest.mark.parametrize("signature", ["mk,kn", "...n,n", "bhqd,bhkd"])
def test_every_letter_is_long_in_some_case(signature):
    shapes = shapes_seen(signature)
    for i, term in enumerate(signature.split(",")):
        for dim in range(-len(term.strip(".")), 0):
            assert max(case[i][dim] for case in shapes) > 4096
    assert max(case[0][-1] for case in shapes) > 2**16


def test_a_letter_stays_short_where_the_work_is_quadratic():
    calls, report = seen_by("n", operator=lambda x: (x[:, None] < x).sum(1), trials=10)
    longest = max(len(args[0]) for args, _ in calls)
    assert 1024 < longest < 2048 and f"sizes of 'n' above {longest:,}" in report.unchecked


def test_sizes_adds_cases():
    usual = shapes_seen("mn,n", trials=10)
    more = shapes_seen("mn,n", trials=10, sizes={"n": [768, 4096], "m": 7})
    assert more[:10] == usual
    assert {case[0] for case in more[10:]} == {(7, 768), (7, 4096)}


@pytest.mark.slow
def test_a_fault_at_one_size_is_found_when_it_is_asked_for():
    def wrong(x):
        return x + (x.size(-1) == 3072)

    compare(wrong, torch.clone, "mn", dtypes="float32", strides=False, trials=10)
    with pytest.raises(AssertionError, match="3072"):
        compare(wrong, torch.clone, "mn", dtypes="float32", strides=False, sizes={"n": [3072]})


def values_seen(*arguments, **options):
    return torch.cat([args[0].flatten() for args, _ in seen_by(*arguments, **options)[0]])


def test_large_and_special_values_reach_lettered_inputs():
    values = values_seen("mn")
    assert values.isnan().any() and values.isposinf().any() and values.isneginf().any()
    assert ((values > 710) & (values < 2000)).any() and (values == 0).any()


@pytest.mark.parametrize("signature", [1, "mn"])
def test_special_values_may_be_finite_only(signature):
    values = values_seen(signature, special_values="finite")
    assert values.isfinite().all() and values.max() > 1e19


@pytest.mark.parametrize("options", [{"domain": (1, 2)}, {"special_values": False}], ids=str)
def test_lettered_inputs_keep_to_their_domain_when_told(options):
    low, high = options.get("domain", (-9, 9))
    values = values_seen("mn", **options)
    assert low <= values.min() and values.max() <= high


def test_examples_keep_their_values_in_other_dtypes_and_layouts():
    table, index = torch.randint(9, (6, 5)).float(), torch.tensor([[4, 0], [2, 2]])
    examples = [((table, 1), {"index": index}), ((table, 0), {"index": index})]
    calls, report = seen_by(examples=examples, operator=torch.gather, dtypes=None)
    assert len(report.candidate_errors) == 4 and {args[1] for args, _ in calls} == {0, 1}
    assert all(torch.equal(args[0].float(), table) for args, _ in calls)
    assert all(own["index"].dtype == torch.int64 and own["index"].equal(index) for _, own in calls)
    assert len({args[0].stride() for args, _ in calls}) > 3
    assert len({own["index"].stride() for _, own in calls}) > 3


def test_a_keyword_that_is_ignored_is_found_and_shown():
    x = torch.randn(3, 4)
    examples = [((x,), {"dim": -1}), ((x,), {"dim": 0})]
    report = compare(lambda x, dim: x.softmax(-1), F.softmax, examples=examples, check=False)
    (failure,) = report.failures
    namespace = {"torch": torch}
    exec(failure.code, namespace)
    assert namespace["kwargs"] == {"dim": 0} and namespace["args"][0].equal(failure.inputs[0])


def test_examples_take_lists_modules_and_tensors_that_need_gradients():
    x = torch.randn(4, 6, requires_grad=True)
    before = x.detach().clone()
    compare(lambda both: torch.vstack(both), torch.cat, examples=[([x, x[:2]],)], strides=False)
    layer = torch.nn.Linear(6, 3)
    report = compare(lambda x: x @ layer.weight.T + layer.bias, layer, examples=[x])
    assert list(report.candidate_errors) == [torch.float32] and "gradients" not in report.unchecked
    assert torch.equal(x, before) and x.grad is None and layer.weight.grad is None


def test_a_tensor_that_stands_twice_in_an_example_stays_one():
    x = torch.randn(3)
    assert all(args[0] is args[1] for args, _ in seen_by(examples=[(x, x)])[0])


def test_examples_get_special_values_on_request():
    options = {"examples": [torch.randn(8, 9)], "dtypes": "float32", "strides": False}
    naive = lambda x: x.exp() / x.exp().sum(-1, keepdim=True)  # noqa: E731
    assert "large and special values" in compare(naive, torch.nn.Softmax(-1), **options).unchecked
    assert not compare(
        naive, torch.nn.Softmax(-1), special_values=True, check=False, **options
    ).passed


@pytest.mark.parametrize(
    "dtypes, expected",
    [
        (torch.float32, [torch.float32]),
        ("float32", [torch.float32]),
        ("torch.half, int8", [torch.float16, torch.int8]),
        (["bfloat16", torch.float64], [torch.bfloat16, torch.float64]),
    ],
    ids=str,
)
def test_dtypes_may_be_one_or_names(dtypes, expected):
    assert list(compare(torch.neg, torch.neg, dtypes=dtypes, trials=2).candidate_errors) == expected


X = torch.ones(2, 3)


@pytest.mark.parametrize(
    "options, advice",
    [
        ({"inputs": "mk,kn->mn"}, "result is not named"),
        ({"inputs": "m*"}, "cannot read"),
        ({"inputs": "n..."}, "cannot read"),
        ({"inputs": "..n"}, "cannot read"),
        ({"inputs": "m3"}, "cannot read"),
        ({"inputs": 0}, "no tensor"),
        ({"inputs": [X]}, "examples="),
        ({"inputs": X}, "examples="),
        ({"inputs": "mn", "sizes": {"k": [4]}}, "not a letter"),
        ({"inputs": "mn", "sizes": {"n": [-4]}}, "not sizes"),
        ({"inputs": "mn", "sizes": {"n": [10**5], "m": [10**5]}}, "limit is"),
        ({"inputs": "mn", "examples": [X]}, "take the place"),
        ({"inputs": "mn", "batch_invariant": "k"}, "a letter of inputs"),
        ({"examples": []}, "list of"),
        ({"examples": X}, "list of"),
        ({"examples": [3]}, "an example is"),
        ({"examples": [X.to_sparse()]}, "plain tensors"),
        ({"examples": [X], "batch_invariant": [1]}, "names a tensor"),
        ({"dtypes": "flaot32"}, "did you mean 'float32'"),
        ({"inputs": "mn", "sizes": [768]}, "by letter"),
        ({"ulps": {torch.float32: 8}}, "a number or a function"),
        ({"dtypes": []}, "empty"),
        ({"mutates": [1]}, "numbered 0 to 0"),
        ({"special_values": "all"}, "finite"),
        ({"exact": 3}, "not a function"),
    ],
    ids=lambda own: own if isinstance(own, str) else "",
)
def test_mistakes(options, advice):
    with pytest.raises((TypeError, ValueError), match=f"myops.testing.compare: .*{advice}"):
        compare(torch.neg, torch.neg, **options)
