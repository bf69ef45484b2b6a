"""grouped_mm, directly and under enable()."""

import random

import pytest
import support
import torch
from torch.nn.functional import grouped_mm

import myops

pytestmark = pytest.mark.cpu_kernels

direct = torch.ops.myops._grouped_mm


def operand(rng, shape, dtype):
    """Along rows or columns, each of which starts at a multiple of 16 bytes."""
    turns = rng.random() < 0.5
    *others, length = (*shape[:-2], *shape[:-3:-1]) if turns else shape
    values = torch.randn(*others, length + 8 - length % 8).to(dtype)[..., :length]
    return values.mT if turns else values


def in_float64(a, b, ends):
    a, b = a.double(), b.double()
    if ends is None:
        return a @ b
    parts = list(map(slice, [0, *ends], ends))
    if a.dim() == b.dim():
        return torch.stack([a[:, part] @ b[part] for part in parts])
    if a.dim() == 3:
        return in_float64(b.T, a.mT, ends).T
    rest = a.new_zeros(len(a) - ends[-1], b.size(2))
    return torch.cat([*(a[part] @ weight for part, weight in zip(parts, b, strict=True)), rest])


@pytest.mark.parametrize("dims", [(2, 3), (3, 2), (2, 2), (3, 3)], ids=str)
def test_each_way_to_group(dims):
    rng = random.Random(str(dims))
    for trial in range(40 // support.target.thin):
        dtype = (torch.float32, torch.bfloat16, torch.float16)[trial % 3]
        groups, m, k, n = map(rng.choice, ((1, 2, 7), (1, 9, 150), (1, 40, 300), (1, 20, 333)))
        a = operand(rng, (groups, m, k)[-dims[0] :], dtype)
        b = operand(rng, (groups, k, n)[-dims[1] :], dtype)
        size = {(2, 3): m, (3, 2): n, (2, 2): k}.get(dims)
        ends = size and sorted(rng.choice([size, rng.randint(0, size)]) for _ in range(groups))
        offsets = ends and torch.tensor(ends, dtype=torch.int32)
        with support.threads(1):
            got = direct(a, b, offsets)
        theirs = grouped_mm(a, b, offs=offsets)
        assert (got.shape, got.stride()) == (theirs.shape, theirs.stride())
        eps = torch.finfo(dtype).eps
        torch.testing.assert_close(got.double(), in_float64(a, b, ends), atol=1e-4, rtol=eps)
        with support.threads(3):
            assert torch.equal(direct(a, b, offsets), got)


def test_enable_takes_it_forward_and_backward_and_a_row_is_alone():
    x, weights = torch.randn(40, 64, requires_grad=True), torch.randn(4, 48, 64, requires_grad=True)
    offsets, g = torch.tensor([3, 3, 30, 40], dtype=torch.int32), torch.randn(40, 48)

    def results():
        y = grouped_mm(x, weights.mT, offs=offsets)
        return y, *torch.autograd.grad(y, (x, weights), g)

    myops.stats(reset=True)
    with myops.use(include="grouped_mm"):
        got = results()
        alone = grouped_mm(x[7:8], weights.mT, offs=torch.tensor([0, 0, 1, 1]).int())
    assert myops.stats() == {"grouped_mm": (4, 0)} and torch.equal(alone, got[0][7:8])
    torch.testing.assert_close(got, results(), atol=1e-4, rtol=1e-5)


def test_bad_arguments():
    x, stack, offsets = torch.ones(4, 8), torch.ones(2, 8, 4), torch.tensor([1, 4]).int()
    for message, given in [
        ("must rise", (x, stack, offsets.flip(0))),
        ("must rise", (x, stack, offsets + 1)),
        ("must rise", (x, stack, offsets - 2)),
        ("vector of int32", (x, stack, offsets.long())),
        ("2 groups, but 1 offsets", (x, stack, offsets[:1])),
        ("offsets are needed", (x, stack)),
        ("must match", (x, stack.mT, offsets)),
        ("same dtype", (x, stack.half(), offsets)),
        ("16 bytes", (x, torch.ones(2, 8, 3), offsets)),
    ]:
        with pytest.raises(RuntimeError, match=f"grouped_mm: .*{message}"):
            direct(*given)
