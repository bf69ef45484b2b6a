"""bernoulli_ on our Philox."""

import numpy as np
import pytest
import support
import torch
import torch.nn.functional as F
from test_normal import philox

import myops

pytestmark = pytest.mark.cpu_kernels

bernoulli_ = torch.ops.myops.bernoulli_


def draw(like, p=0.3, seed=1):
    return bernoulli_(like, p, generator=torch.Generator().manual_seed(seed))


def test_the_kernel_follows_the_model():
    high, low = map(int, np.random.RandomState(1).randint(2**32, size=2, dtype=np.uint32))
    words = [word for block in range(600) for word in philox((0, 0, block, 0), (low, high))]
    assert draw(torch.empty(2400)).tolist() == [word >> 1 < round(0.3 * 2**31) for word in words]


def test_a_seed_gives_the_same_in_any_dtype_layout_and_thread_count():
    plain = draw(torch.empty(301, 207))
    for like in (
        torch.empty(207, 301, dtype=torch.bfloat16).T,
        torch.empty(301, 414, dtype=torch.bool)[:, ::2],
        torch.empty(301, 207, dtype=torch.int64),
    ):
        with support.threads(3):
            assert torch.equal(draw(like).float(), plain)
    assert torch.equal(
        draw(torch.empty(301, 207), torch.full((207,), 0.3, dtype=torch.float64)), plain
    )
    assert not torch.equal(draw(torch.empty(301, 207), seed=2), plain)


def test_the_shares():
    p = torch.tensor([0, 0.001, 0.5, 0.9, 1])
    shares = draw(torch.empty(200_000, 5), p).double().mean(0)
    assert ((shares - p).abs() <= 5 * (p * (1 - p) / 200_000).sqrt()).all()
    assert draw(torch.empty(9999), 1.0).all() and not draw(torch.empty(9999), 0.0).any()


def test_the_probabilities_may_be_the_result():
    x = torch.rand(50, 50)
    assert torch.equal(draw(torch.empty(50, 50), x.T.clone()), draw(x, x.T))


def test_dropout_is_ours_only_when_named():
    def dropped():
        torch.manual_seed(0)
        return F.dropout(torch.ones(1000), 0.75)

    theirs = dropped()
    with myops.use():
        assert torch.equal(dropped(), theirs)
    with myops.use(include="bernoulli_"):
        ours = dropped()
    assert torch.equal(ours, 4 * draw(torch.empty(1000), 0.25, seed=0))


@pytest.mark.parametrize(
    "p",
    [1.5, -0.1, torch.nan, torch.tensor([0.5, 2]), torch.tensor([torch.nan, 0]), torch.ones(3)],
    ids=str,
)
def test_a_bad_probability_writes_nothing(p):
    x = torch.full((2,), 7.0)
    with pytest.raises(RuntimeError, match=r"myops.bernoulli"):
        bernoulli_(x, p)
    assert x.tolist() == [7, 7]
