"""Padding is skipped where no result depends on it, and only there."""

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


def test_an_eager_call_gives_the_same_zeros():
    model, mask = Encoder(lambda x, mask: x if x.sum() else -x), masks(7)
    x = torch.randn(*mask.shape, 32)
    with pytest.warns(UserWarning, match="does not export"):
        got = myops.optimize(model, skip_padding=True)(x, mask)
    assert_alike(got, model(x, mask) * mask[..., None])
