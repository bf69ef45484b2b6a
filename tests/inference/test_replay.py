"""Sizes that come again are recorded, and then replayed."""

import concurrent.futures
import itertools

import pytest
import support
import torch
from optimized import assert_alike, natively
from torch import nn

import myops

pytestmark = pytest.mark.slow


class Block(nn.Module):
    def __init__(self, sorts=False):
        super().__init__()
        self.table, self.norm, self.sorts = nn.Embedding(50, 64), nn.LayerNorm(64), sorts
        self.up, self.down = nn.Linear(64, 1200), nn.Linear(1200, 64)
        self.requires_grad_(False).eval()

    def forward(self, tokens):
        x = self.table(tokens.sort()[0] if self.sorts else tokens)
        for _ in range(3):
            x = x + self.down(nn.functional.gelu(self.up(self.norm(x)))).sin()
        return x, torch.cat([x.sum(-1), tokens], -1).T


def allocations_in(function, *args):
    with torch.profiler.profile(profile_memory=True) as profile:
        function(*args)
    return sum(
        e.name() == "[memory]" and e.nbytes() > 0 for e in profile.profiler.kineto_results.events()
    )


@pytest.mark.parametrize("weights", [None, "int8"])
def test_a_replay_gives_the_bits_of_a_first_call(weights):
    fast = myops.optimize(Block(), weights)
    # The last is too large to record.
    inputs = [torch.randint(50, sizes) for sizes in ((1, 1), (3, 7), (7, 3), (30, 90)) * 4]
    with natively():
        expected = [myops.optimize(fast._model)(given) for given in inputs[:12]]
        first = allocations_in(fast, torch.randint(50, (2, 2)))
        got = list(map(fast, inputs))
        assert_alike(got[:12], expected, tolerance=0)
        assert allocations_in(fast, inputs[1]) == 2 < first
        with support.threads(3), concurrent.futures.ThreadPoolExecutor(4) as pool:
            for pair in zip(pool.map(fast, inputs * 8), got * 8, strict=True):
                assert_alike(*pair, tolerance=0)


def test_errors_and_moving_weights_leave_it_right():
    model = Block()
    fast = myops.optimize(model)
    with natively():
        for is_bad in (0, 1, 0, 0, 1, 0):  # while it is recorded, and while it is replayed
            given = torch.randint(50, (2, 5))
            if is_bad:
                with pytest.raises(IndexError, match="does not take"):
                    fast(given + 50)
            else:
                assert_alike(fast(given), model(given))
        for tensor in (fast._model.table.weight, fast._model.up.weight.panels):
            size = tensor.shape
            tensor.share_memory_()
            litter = [torch.full(size, torch.nan) for _ in range(8)]
            for _ in litter:
                assert_alike(fast(given), model(given))


@pytest.mark.parametrize("sorts", [False, True])
def test_more_sizes_than_are_kept_and_an_operator_of_torchs(sorts):
    model = Block(sorts)
    fast = myops.optimize(model)
    with natively():
        for rows, length, _ in itertools.product(range(1, 13), range(1, 31), range(3)):
            given = torch.randint(50, (rows, length))
            assert_alike(fast(given), model(given))
