"""gelu and silu, and their gradients, against long double."""

import numpy as np
import pytest
import support
import torch
from torch import inf, nan

from myops.testing import exact, inputs
from myops.testing.accuracy import ulp_errors, widened
from myops.testing.subjects import allowed_ulps

pytestmark = pytest.mark.kernels

ours = torch.ops.myops
FORMS = {"gelu": ("gelu", {}), "tanh": ("gelu", {"approximate": "tanh"}), "silu": ("silu", {})}
every_form = pytest.mark.parametrize("name, options", FORMS.values(), ids=FORMS)


def arguments(dtype):
    if dtype.itemsize == 2:
        return torch.arange(1 << 16, dtype=torch.int32).to(torch.int16).view(dtype)
    sizes = torch.rand(4, 10_000, dtype=torch.float64)
    spread = torch.cat([sizes[0] * 6, sizes[1] * 40, sizes[2] * 760, 2 ** (-140 * sizes[3])])
    return torch.cat([-spread, spread]).to(dtype)


@every_form
@pytest.mark.parametrize("dtype", inputs.FLOATS, ids=str)
def test_the_bound_holds_in_the_tails(device, name, options, dtype):
    x = arguments(dtype)
    errors = ulp_errors(
        getattr(ours, name)(x.to(device), **options).cpu(),
        exact.evaluate(name, dtype, x, **options),
    )
    assert errors.max() <= allowed_ulps(name, dtype), x[errors.argmax()]


@every_form
@pytest.mark.parametrize("dtype", inputs.FLOATS, ids=str)
def test_the_limits(device, name, options, dtype):
    top = torch.finfo(dtype).max
    x = torch.tensor([inf, -inf, top, -top, 0.0, -0.0, nan], dtype=dtype, device=device)
    support.assert_same(
        getattr(ours, name)(x, **options), x.new_tensor([inf, -0.0, top, -0.0, 0.0, -0.0, nan])
    )
    slopes = getattr(ours, name + "_backward")(torch.ones_like(x), x, **options)
    torch.testing.assert_close(slopes, x.new_tensor([1, 0, 1, 0, 0.5, 0.5, nan]), equal_nan=True)


@every_form
def test_the_gradient_keeps_its_tail(name, options):
    x = torch.linspace(-12 if name == "gelu" and not options else -9, 9, 4001)
    step = np.longdouble(2) ** -30
    above, below = (exact.FUNCTIONS[name](widened(x) + own, **options) for own in (step, -step))
    slopes = getattr(ours, name + "_backward")(torch.full_like(x, 2), x, **options) / 2
    # Near its zero the slope is a difference of terms of about 1/4.
    scale = np.where((x > -3).numpy(), 0.25, 0)
    assert ulp_errors(slopes, (above - below) / (2 * step), scale).max() <= 8


@pytest.mark.parametrize("form, x", [("none", -13.7), ("tanh", -10.4)])
def test_a_subnormal_tail_is_kept_unless_flushed(form, x):
    x = torch.full((40,), x)
    tail = ours.gelu(x, approximate=form)
    assert ((-torch.finfo().tiny < tail) & (tail < 0)).all()
    assert ulp_errors(tail, exact.evaluate("gelu", x.dtype, x, approximate=form)).max() <= 1
    with support.flushing_to_zero():
        flushed = ours.gelu(x, approximate=form)
    support.assert_same(flushed, torch.full((40,), -0.0))


@every_form
def test_every_overload_is_atens(name, options):
    x, gradient = torch.randn(2, 5, 7).mT
    results = []
    for space in (ours, torch.ops.aten):
        forward, backward = getattr(space, name), getattr(space, name + "_backward")
        results.append(
            [
                forward(x, **options),
                forward(x, **options, out=torch.empty(0)),
                getattr(space, name + "_")(x.clone(), **options),
                backward(gradient, x, **options),
                backward(gradient.contiguous(), x, **options, grad_input=torch.empty(7, 5)),
            ]
        )
    torch.testing.assert_close(*results, check_stride=True)


def test_bad_arguments():
    x = torch.ones(3)
    with pytest.raises(RuntimeError, match=r"myops.gelu.*none or tanh"):
        ours.gelu_(x, approximate="sigmoid")
    with pytest.raises(NotImplementedError, match=r"myops.silu.*Long"):
        ours.silu(x.long())
    assert x.tolist() == [1] * 3


@every_form
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_neighbours_and_flushing_do_not_matter(name, options, dtype):
    function, x = getattr(ours, name), torch.randn(4096, dtype=dtype) * 3
    among_odd = torch.stack([x, torch.full_like(x, -500), torch.zeros_like(x)], 1)
    assert torch.equal(function(among_odd, **options)[:, 0], function(x, **options))
    tiny = torch.tensor([-2.5, 2.5], dtype=dtype) * torch.finfo(dtype).tiny
    with support.flushing_to_zero():
        halves = function(tiny, **options)
    torch.testing.assert_close(halves, tiny / 2, atol=0, rtol=4 * torch.finfo(dtype).eps)
