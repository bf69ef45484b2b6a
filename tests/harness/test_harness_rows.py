"""myops.testing.compare on softmax, norms and attention: textbook ones pass, usual bugs fail."""

import contextlib
import functools
import math

import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from myops.testing import compare, findings


def in_float32(function):
    """As a kernel would: 16-bit floats are widened, and the result is rounded once."""

    @functools.wraps(function)
    def wrapped(*tensors, **options):
        wide = torch.promote_types(tensors[0].dtype, torch.float32)
        return function(*(own.to(wide) for own in tensors), **options).to(tensors[0].dtype)

    return wrapped


def largest(x):
    return x.amax(-1, keepdim=True) if x.size(-1) else 0


def mean(x):
    return x.mean(-1, keepdim=True)


@in_float32
def softmax(x, shift=largest):
    weights = (x - shift(x)).exp()
    return weights / weights.sum(-1, keepdim=True)


@in_float32
def log_softmax(x):
    x = x - largest(x)
    return x - x.exp().sum(-1, keepdim=True).log()


@in_float32
def rms_norm(x, weight, mean=mean, root=lambda square: (square + 1e-6).sqrt()):
    return x / root(mean(x.square())) * weight


@in_float32
def layer_norm(x, weight, bias, variance=lambda x: mean((x - mean(x)).square())):
    return (x - mean(x)) * (variance(x) + 1e-5).rsqrt() * weight + bias


@in_float32
def attention(q, k, v, softmax=softmax, keys=None):
    scores = q @ k[..., :keys, :].mT / math.sqrt(max(1, q.size(-1)))
    return softmax(scores) @ v[..., :keys, :]


def atens_attention(q, k, v):
    """torch 2.11's flash kernel kills the process if there are no heads."""
    with sdpa_kernel(SDPBackend.MATH) if q.size(1) == 0 else contextlib.nullcontext():
        return F.scaled_dot_product_attention(q, k, v)


OPERATORS = {
    "softmax": (softmax, lambda x: x.softmax(-1), "mn"),
    "log_softmax": (log_softmax, lambda x: x.log_softmax(-1), "...n"),
    "rms_norm": (rms_norm, lambda x, w: F.rms_norm(x, w.shape, w, 1e-6), "...n,n"),
    "layer_norm": (layer_norm, lambda x, w, b: F.layer_norm(x, w.shape, w, b), "...n,n,n"),
    "attention": (attention, atens_attention, "bhqd,bhkd,bhkd"),
}


def run(name, candidate, **options):
    # ATen's attention has answers of its own for infinite scores.
    special_values = "finite" if name == "attention" else True
    settings = {"strides": False, "special_values": special_values, "check": False, **options}
    return compare(candidate, *OPERATORS[name][1:], **settings)


@pytest.mark.slow
@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_is_as_good_as_itself(name):
    _, aten, signature = OPERATORS[name]
    assert compare(aten, aten, signature).cases > 150


@pytest.mark.slow
@pytest.mark.parametrize("name", OPERATORS)
def test_the_textbook_passes(name):
    report = run(name, OPERATORS[name][0])
    assert report.passed and "gradients" not in report.unchecked, report


def test_aten_passes_against_a_reference_that_is_float32_inside():
    def reference(x):
        return softmax(x.float()).to(x.dtype)

    compare(lambda x: x.softmax(-1), reference, "mn", dtypes="float32", strides=False)


def running_largest(x):
    """Each prefix's, as an online softmax keeps it, which a masked start turns into NaN."""
    return largest(x) + 0 * largest(x[..., :1])


BUGS = {
    "no maximum": ("softmax", {"shift": lambda x: 0}),
    "a maximum that starts at 0": (
        "softmax",
        {"shift": lambda x: F.relu(largest(x) + 0 * mean(x))},
    ),
    "the maximum of the first 1,024": ("softmax", {"shift": lambda x: largest(x[..., :1024])}),
    "a masked first column": ("softmax", {"shift": running_largest}),
    "the first 1,024 columns": ("rms_norm", {"mean": lambda x: mean(x[..., :1024])}),
    "the first 32,768 columns": ("rms_norm", {"mean": lambda x: mean(x[..., :32768])}),
    "no tail": ("rms_norm", {"mean": lambda x: mean(x[..., : x.size(-1) // 16 * 16 or None])}),
    "epsilon outside the root": ("rms_norm", {"root": lambda square: square.sqrt() + 1e-6}),
    "the first 1,024 keys": ("attention", {"keys": 1024}),
    "scores without a maximum": ("attention", {"softmax": lambda x: softmax(x, shift=lambda _: 0)}),
}


@pytest.fixture
def no_shrinking(monkeypatch):
    """It takes as long as finding the fault, and these tests do not look at the input."""
    monkeypatch.setattr(findings, "smallest", lambda case, _: case)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("bug", BUGS)
def test_a_usual_bug_fails(no_shrinking, bug, dtype):
    name, options = BUGS[bug]
    report = run(
        name, functools.partial(OPERATORS[name][0], **options), dtypes=dtype, gradients=False
    )
    assert [(own.kind, own.culprit) for own in report.failures] == [("value", "candidate")]


@pytest.mark.slow
@pytest.mark.parametrize("name", OPERATORS)
def test_a_result_that_is_slightly_off_fails(no_shrinking, name):
    def off(*tensors):
        return OPERATORS[name][0](*tensors) * (1 + 2e-5)

    assert not run(name, off, dtypes="float32", gradients=False, trials=12).passed


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_sum_that_drops_terms_fails(dtype):
    cut, whole = (lambda x, n=n: x[:, :n].sum(-1) for n in (4096, None))
    assert not compare(
        cut, whole, "mn", dtypes=dtype, gradients=False, trials=6, check=False
    ).passed


def test_a_variance_that_cancels_fails():
    cancelling = functools.partial(layer_norm, variance=lambda x: mean(x * x) - mean(x) ** 2)
    assert not run("layer_norm", cancelling, dtypes="float32", gradients=False).passed


def test_a_backward_that_forgets_the_sum_fails():
    def detached(x):
        weights = (x - largest(x.detach())).exp()
        return weights / weights.sum(-1, keepdim=True).detach()

    report = run("softmax", in_float32(detached), dtypes="bfloat16", trials=12)
    assert [own.kind for own in report.failures] == ["gradient"]


def test_atens_own_faults_are_its_own():
    def right(x, w, b):
        return layer_norm(x.double(), w, b).to(x.dtype)

    report = run("layer_norm", right, dtypes="float32", gradients=False)
    assert report.passed and report.reference_errors[torch.float32] > 1e6
    assert [own.kind for own in report.reference_faults] == ["value"]
