"""Generated calls of softmax, the norms and the reductions."""

import math

import torch
import torch.nn.functional as F

import myops
from myops import catalogue


def under_enable(function, *given, **options):
    """Checked to have left nothing of the rows engine to ATen, but short rows of softmax."""
    myops.stats(reset=True)
    with myops.use(cuda=True, **options):
        result = function(*given)
    counts = [
        own for name, own in myops.stats().items() if catalogue.records()[name].family == "rows"
    ]
    reasons = {
        why for name, _, why in myops.explain() if catalogue.records()[name].family == "rows"
    }
    assert counts and all("short rows" in reason for reason in reasons), reasons
    return result


def a_tensor(rng, dtype, least_dims=1):
    sizes = [rng.choice([1, 2, 3, 8, 17]) for _ in range(rng.randint(least_dims, 4))]
    sizes[rng.randrange(len(sizes))] = rng.choice([5, 33, 64, 130, 700, 9000, 40_000])
    while math.prod(sizes) > 300_000:
        sizes[sizes.index(min(size for size in sizes if size > 1))] = 1
    order = rng.sample(range(len(sizes)), len(sizes)) if rng.random() < 0.5 else range(len(sizes))
    step = rng.choice([1, 1, 1, 2])
    stored = [sizes[d] for d in order]
    stored[-1] *= step
    values = (torch.randn(stored, dtype=torch.float64) * 3 + rng.choice([0, 0, 5])).to(dtype)
    x = values[..., ::step].permute([list(order).index(d) for d in range(len(sizes))])
    return x[:1].expand_as(x) if rng.random() < 0.1 else x


def some_dims(rng, x):
    return rng.sample(range(x.dim()), rng.randint(0, x.dim())), rng.random() < 0.5


def parameters(rng, x, shape, count):
    return [rng.choice([None, torch.randn(shape).to(x.dtype)]) for _ in range(count)]


def softmax(rng, dtype):
    x = a_tensor(rng, dtype)
    dim, function = rng.randrange(-x.dim(), x.dim()), rng.choice([F.softmax, F.log_softmax])
    return lambda x: function(x, dim), [x]


def layer_norm(rng, dtype):
    x = a_tensor(rng, dtype)
    row = x.shape[rng.randrange(x.dim()) :]
    return lambda x, *rest: F.layer_norm(x, row, *rest), [x, *parameters(rng, x, row, 2)]


def rms_norm(rng, dtype):
    x = a_tensor(rng, dtype)
    row = x.shape[rng.randrange(x.dim()) :]
    return lambda x, weight: F.rms_norm(x, row, weight, 1e-6), [x, *parameters(rng, x, row, 1)]


def group_norm(rng, dtype):
    x = a_tensor(rng, dtype, 2)
    if x.dim() == 4 and rng.random() < 0.7:
        x = x.contiguous(memory_format=torch.channels_last)
    groups = rng.choice([own for own in (1, 2, 4, 13, x.size(1)) if x.size(1) % own == 0])
    return lambda x, *rest: torch.group_norm(x, groups, *rest), [
        x,
        *parameters(rng, x, x.size(1), 2),
    ]


def sums(rng, dtype):
    x = a_tensor(rng, dtype)
    dims, function = some_dims(rng, x), rng.choice([torch.sum, torch.mean])
    return lambda x: function(x, *dims), [x]


def variance(rng, dtype):
    x = a_tensor(rng, dtype)
    (dims, keeps), function = some_dims(rng, x), rng.choice([torch.var, torch.var_mean])
    correction = rng.choice([0, 0.5])
    return lambda x: function(x, dims, correction=correction, keepdim=keeps), [x]


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def widened(tensors):
    return [own if own is None else own.double() for own in tensors]


def assert_near(result, right, scale, roundings):
    """Within one rounding of the result, and some of the computed dtype at `scale`."""
    own, wide = (
        torch.finfo(t) for t in (result.dtype, torch.promote_types(result.dtype, torch.float32))
    )
    slack = own.eps / 2 * (right.abs() + own.tiny) + roundings * wide.eps * scale
    is_near = ((result.double() - right).abs() <= slack) | (result == right.to(result.dtype))
    assert is_near.all(), (result.double() - right).abs().max()


def with_gradients(function, given, gradient):
    leaves = [own if own is None else own.detach().requires_grad_() for own in given]
    out = function(*leaves)
    wanted = [own for own in leaves if own is not None]
    return out, *torch.autograd.grad(out, wanted, gradient.to(out.dtype))


def tensor(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype)
