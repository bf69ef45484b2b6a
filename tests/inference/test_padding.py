"""Padding is skipped where no result depends on it, and only there."""

import warnings

import pytest
import torch
from optimized import assert_alike, masks, most_rows_in, natively
from torch import nn

import myops

pytestmark = pytest.mark.slow


class Encoder(nn.Module):
    def __init__(self, head, hides=lambda mask: mask.bool()):
        super().__init__()
        self.joined, self.out, self.head, self.hides = (
            nn.Linear(32, 96),
            nn.Linear(32, 32),
            head,
            hides,
        )
        self.requires_grad_(False).eval()

    def forward(self, x, attention_mask):
        query, key, value = self.joined(x).unflatten(-1, (3, 2, 16)).permute(2, 0, 3, 1, 4)
        mask = self.hides(attention_mask)[:, None, None]
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, mask)
        return self.head(self.out(mixed.transpose(1, 2).flatten(2)), attention_mask)


def with_empty_row(length):
    return torch.cat([masks(length), torch.zeros(1, length).long()])


def check(model, skips, skip_padding=False):
    fast = myops.optimize(model, skip_padding=skip_padding)
    for mask in (masks(11), with_empty_row(6), torch.zeros(2, 3).long(), masks(1), masks(150)):
        x = torch.randn(*mask.shape, 32)
        expected = model(x, mask)
        with natively():
            assert_alike(fast(x, mask), expected * mask[..., None] if skip_padding else expected)
    rows = most_rows_in(fast, x, mask)
    assert rows <= mask.sum() + 2 * len(mask) if skips else rows == mask.numel()


def test_pooling_that_ignores_it_needs_no_asking():
    check(Encoder(lambda x, mask: ((x * mask[..., None]).sum(1), x[:, 0], x[:, -1])), skips=True)


def test_a_mean_of_all_positions_needs_them():
    check(Encoder(lambda x, mask: (x[:, 0], x.mean(1))), skips=False)


def test_a_mask_that_hides_little_is_found_out():
    check(Encoder(lambda x, mask: x, lambda mask: 2.0 * mask), skips=False, skip_padding=True)


def test_a_mask_of_minus_ten_thousand_hides():
    check(Encoder(lambda x, mask: x, lambda mask: 1e4 * (mask - 1)), skips=True, skip_padding=True)


def test_scores_of_skipped_positions_prove_nothing():
    def head(x, mask):
        weights = (x[..., 0].abs() * 1e6).softmax(-1)
        return weights.argmax(-1), (x * mask[..., None]).sum(1)

    check(Encoder(head), skips=False)


def test_pooling_by_a_masked_softmax_skips():
    def head(x, mask):
        weights = x[..., 0].masked_fill(mask == 0, -1e9).softmax(-1)
        return weights, (x * mask[..., None]).sum(1)

    check(Encoder(head), skips=True)


class Reader(nn.Module):
    def forward(self, target, memory, attention_mask):
        hidden = attention_mask[:, None] == 0
        weights = (target @ memory.mT).masked_fill(hidden, -1e9).softmax(-1)
        return weights @ memory, memory.sum(-1), memory.mean(1).view(-1, 4, 4)


@pytest.mark.parametrize("is_eager", [False, True])
def test_a_size_that_equals_the_length_by_chance_keeps_its_values(is_eager):
    model, mask = Reader().eval(), masks(4)
    target, memory = torch.randn(2, len(mask), 4, 16)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if is_eager else "error", UserWarning)
        got = myops.optimize(model, skip_padding=True)(
            target.requires_grad_(is_eager), memory, mask
        )
    mixed, sums, means = model(target.detach(), memory, mask)
    assert_alike(tuple(output.detach() for output in got), (mixed, sums * mask, means))
