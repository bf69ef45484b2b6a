"""With batch_invariant=True a sequence's bits depend on nothing but the sequence."""

import itertools
import random

import pytest
import support
import torch
import torch.nn.functional as F
from torch import nn

import myops
from myops import policy

pytestmark = [
    pytest.mark.cpu_kernels,
    pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str),
]

WIDTH, HEADS, SIZE, WORDS = 80, 2, 40, 50


@pytest.fixture(autouse=True)
def invariant():
    myops.stats(reset=True)
    with myops.use(batch_invariant=True), torch.no_grad():
        yield
    assert not any("faster" in reason or "instructions" in reason for *_, reason in myops.explain())


def attend_by_parts(q, k, v, attn_mask, enable_gqa=False):
    """As transformers' eager attention."""
    k, v = (own.repeat_interleave(q.size(1) // own.size(1), 1) for own in (k, v))
    scores = (q @ k.mT * SIZE**-0.5).masked_fill(~attn_mask, torch.finfo(q.dtype).min)
    return scores.softmax(-1, dtype=torch.float32).to(q.dtype) @ v


def by_head(x):
    return x.unflatten(-1, (-1, SIZE)).transpose(1, 2)


class Encoder(nn.Module):
    """Like BERT, with mean pooling."""

    def __init__(self, attend):
        super().__init__()
        self.attend, self.words = attend, nn.Embedding(WORDS, WIDTH)
        self.project, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)
        self.feed = nn.Sequential(nn.Linear(WIDTH, 150), nn.GELU(), nn.Linear(150, WIDTH))

    def forward(self, tokens, is_real):
        x = self.words(tokens)
        for _ in range(2):
            heads = self.attend(*map(by_head, self.project(x).chunk(3, -1)), is_real[:, None, None])
            x = self.norm(x + self.mix(heads.transpose(1, 2).flatten(2)))
            x = self.norm(x + self.feed(x))
        weights = is_real[..., None].to(x.dtype)
        return x, (x * weights).sum(1) / weights.sum(1)


class Decoder(nn.Module):
    """Like Llama, with one key head and a window."""

    def __init__(self, attend, window):
        super().__init__()
        self.attend, self.window, self.words = attend, window, nn.Embedding(WORDS, WIDTH)
        self.project, self.mix = nn.Linear(WIDTH, WIDTH + 2 * SIZE), nn.Linear(WIDTH, WIDTH)
        self.norm = nn.RMSNorm(WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 2 * 70), nn.Linear(70, WIDTH)

    def forward(self, tokens, is_real, cache):
        """`is_real` covers the cached tokens too."""
        places = (is_real.cumsum(1) - 1)[:, -tokens.size(1) :]
        angles = places[:, None, :, None] * 0.7 ** torch.arange(SIZE)
        behind = torch.arange(is_real.size(1))[-tokens.size(1) :, None] - torch.arange(
            is_real.size(1)
        )
        shown = is_real[:, None, None] & (behind >= 0) & (behind < self.window)
        x = self.words(tokens)
        for layer in range(2):
            q, k, v = by_head(self.project(self.norm(x))).split([HEADS, 1, 1], 1)
            q, k = (
                (own * angles.cos() + own.flip(-1) * angles.sin()).to(x.dtype) for own in (q, k)
            )
            cache[layer] = torch.cat(
                [cache.get(layer, torch.stack([k, v])[..., :0, :]), torch.stack([k, v])], -2
            )
            heads = self.attend(q, *cache[layer], shown, enable_gqa=True)
            x = x + self.mix(heads.transpose(1, 2).flatten(2))
            gate, value = self.up(x * x.float().pow(2).mean(-1, True).rsqrt().to(x.dtype)).chunk(
                2, -1
            )
            x = x + self.down(F.silu(gate) * value)
        return F.linear(self.norm(x), self.words.weight).log_softmax(-1)


def sequences(*lengths):
    return [torch.randint(WORDS, (length,)) for length in lengths]


def padded(given, extra=0, side="right"):
    length = max(map(len, given)) + extra
    tokens = torch.randint(WORDS, (len(given), length))
    is_real = torch.zeros(tokens.shape, dtype=torch.bool)
    for row, own in enumerate(given):
        part = slice(len(own)) if side == "right" else slice(length - len(own), None)
        tokens[row, part], is_real[row, part] = own, True
    return tokens, is_real


every_attention = pytest.mark.parametrize(
    "attend", [F.scaled_dot_product_attention, attend_by_parts], ids=["fused", "by parts"]
)


@every_attention
def test_an_encoder_in_any_batch(attend, dtype):
    model, given = Encoder(attend).to(dtype), sequences(1, 5, 33, 130, 520)
    alone = [model(*padded([own])) for own in given]
    for count, extra, threads in ((2, 0, 1), (4, 7, 2), (5, 30, 3)):
        tokens, is_real = padded(given[:count], extra)
        with support.threads(threads):
            states, pooled = model(tokens, is_real)
        for row in range(count):
            assert torch.equal(states[row, is_real[row]], alone[row][0][0])
            assert torch.equal(pooled[row], alone[row][1][0])


@pytest.mark.filterwarnings("ignore:.*nested")
@pytest.mark.parametrize("nests", [False, True])
def test_torchs_own_encoder_in_any_batch(nests, dtype):
    layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 90, activation="gelu", batch_first=True)
    model = nn.TransformerEncoder(layer, 2, enable_nested_tensor=nests).to(dtype).eval()
    words, given = torch.randn(WORDS, WIDTH).to(dtype), sequences(3, 140, 20)
    tokens, is_real = padded(given, 2)
    with support.threads(3):
        states = model(words[tokens], src_key_padding_mask=~is_real)
    for row, own in enumerate(given):
        assert torch.equal(states[row, : len(own)], model(words[own][None])[0])


@pytest.mark.parametrize(
    "attend, side, window",
    [
        (F.scaled_dot_product_attention, "right", 9999),
        (F.scaled_dot_product_attention, "left", 9999),
        (F.scaled_dot_product_attention, "left", 50),
        (attend_by_parts, "right", 9999),
    ],
    ids=["fused", "fused, left", "fused, left, window", "by parts"],
)
def test_a_decoder_in_any_batch_and_through_its_cache(attend, side, window, dtype):
    model, given = Decoder(attend, window).to(dtype), sequences(9, 150, 540)
    alone = [model(*padded([own]), {})[0] for own in given]
    tokens, is_real = padded(given, 3, side)
    ends, cache = [0, 1, 2, 5, 127, 128, 129, 500, *range(510, 516), *range(536, 544)], {}
    with support.threads(3):
        at_once = model(tokens, is_real, {})
        steps = [model(tokens[:, a:b], is_real[:, :b], cache) for a, b in itertools.pairwise(ends)]
    for logits, row in itertools.product((at_once, torch.cat(steps, 1)), range(3)):
        assert torch.equal(logits[row, is_real[row]], alone[row])


def test_a_query_alone_among_others_and_under_any_spelling_of_its_mask(dtype):
    rng = random.Random(0)
    for _ in range(24 // support.target.thin):
        keys, size = rng.choice([7, 128, 300, 1030]), rng.choice([5, 32, 64, 150])
        q, (k, v) = (
            torch.randn(1, 4, keys, size).to(dtype),
            torch.randn(2, 1, 2, keys, size).to(dtype),
        )
        causal = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        place, head = rng.randrange(keys), rng.randrange(4)
        one = (q[:, head, None, place, None], k[:, head // 2, None], v[:, head // 2, None])
        seen = torch.arange(keys)[None] <= place
        lowest = torch.zeros(1, keys, dtype=dtype).masked_fill(~seen, torch.finfo(dtype).min)
        with support.threads(rng.choice([1, 3])):
            for out in (
                F.scaled_dot_product_attention(
                    one[0], *(own[:, :, : place + 1] for own in one[1:])
                ),
                *(
                    F.scaled_dot_product_attention(*one, mask)
                    for mask in (seen, lowest, lowest.clamp(min=-1e4))
                ),
            ):
                assert torch.equal(out.flatten(), causal[0, head, place])


@pytest.mark.parametrize(
    "function",
    [torch.softmax, torch.log_softmax, torch.sum, torch.mean, torch.var],
    ids=lambda own: own.__name__,
)
@pytest.mark.parametrize("length", [3, 100, 70_000])
def test_a_row_in_any_layout(function, length, dtype):
    x = (torch.randn(5, length) + 2).to(dtype)
    alone = torch.stack([function(row, 0) for row in x])
    with support.threads(3):
        assert torch.equal(function(x, 1), alone)
        assert torch.equal(function(x.T.contiguous(), 0).movedim(-1, 0), alone)


@pytest.mark.parametrize("format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_a_sample_in_group_norm(format, dtype):
    x = (torch.randn(5, 48, 9, 11) + torch.arange(5).view(5, 1, 1, 1)).to(
        dtype, memory_format=format
    )
    with support.threads(3):
        together = F.group_norm(x, 4)
    assert torch.equal(torch.cat([F.group_norm(own, 4) for own in x.split(1)]), together)


def test_nothing_is_left_for_speed(dtype):
    ops, x = torch.ops.myops, torch.ones(1, 2, 9, 8, dtype=dtype)
    features = ["myops:baseline", "amx_bf16", "mkl", "mkl_tuned"]
    calls = [
        (ops.gelu.default, [x.float()]),
        (ops._softmax.default, [torch.ones(9999, 2, 2), 1, False]),
    ]
    calls += [(ops._scaled_dot_product_flash_attention_for_cpu.default, [x.bfloat16()] * 3)]
    assert not any(policy.reason_to_leave(*call, features=features) for call in calls)
    with myops.use():
        assert all(policy.reason_to_leave(*call, features=features) for call in calls)
