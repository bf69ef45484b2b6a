"""The paged cache of generation, and attention over it."""

import math

import pytest
import support
import torch

pytestmark = pytest.mark.cpu_kernels

# A dtype, and whether float32 is kept in 16 bits.
FORMATS = [
    (torch.float32, False),
    (torch.float32, True),
    (torch.bfloat16, False),
    (torch.half, False),
]


def filled(keys, values, narrows=False, padding=(), window=0):
    cache = torch.classes._myops.PagedCache([window], narrows)
    cache.assign(0, keys, values, 0, list(padding))
    return cache


def causal(queries, keys):
    return torch.full((queries, keys), -math.inf).triu(keys - queries + 1)[None, None]


def exact(query, keys, values, mask):
    operands = (tensor.double() for tensor in (query, keys, values, mask))
    return torch.nn.functional.scaled_dot_product_attention(*operands, enable_gqa=True)


@pytest.mark.parametrize(("dtype", "narrows"), FORMATS)
@pytest.mark.parametrize("size", [1, 24, 64, 80])
def test_what_is_written_is_read(dtype, narrows, size):
    magnitudes = (
        10.0 ** torch.linspace(*(-3, 3) if dtype == torch.half else (-25, 37), 150)[:, None]
    )
    keys, values = ((torch.randn(2, 3, 150, n) * magnitudes).to(dtype) for n in (size, size + 7))
    keys[0, 0, 5, 0], values[1, 2, 77, 0] = math.inf, math.nan
    held = filled(keys, values, narrows, [3, 100]).tensors(0)
    for got, given in zip(held, (keys, values), strict=True):
        largest = given.nan_to_num(0, 0).abs().amax(-1, keepdim=True) if narrows else 1
        torch.testing.assert_close(
            got / largest, given / largest, rtol=0, atol=2**-11 * narrows, equal_nan=True
        )


@pytest.mark.parametrize(("dtype", "narrows"), FORMATS)
@pytest.mark.parametrize(
    ("group", "queries", "length", "size"),
    [(1, 1, 1, 8), (3, 1, 700, 64), (2, 5, 257, 24), (1, 200, 300, 80), (4, 40, 40, 130)],
)
def test_attention_is_right(dtype, narrows, group, queries, length, size):
    cache = filled(*torch.randn(2, 2, 2, length, size).to(dtype), narrows, [0, length // 3])
    query = torch.randn(2, queries, 2 * group, size).to(dtype).transpose(1, 2)
    biases = torch.randn(2, 2 * group, queries, length)
    holes = biases.masked_fill(torch.rand_like(biases) < 0.3, -math.inf)
    holes[1, 0, 0] = -math.inf  # which gives zeros
    window = causal(queries, length) + torch.full((queries, length), -math.inf).tril(
        length - queries - 20
    )
    for mask in (causal(queries, length), window, holes, torch.zeros(1, 1, 1, 1)):
        wider = torch.nn.functional.pad(mask, (0, 9 * (mask.size(3) > 1)), value=math.nan)
        expected = exact(query, *cache.tensors(0), mask)
        tolerance = torch.finfo(dtype).eps / 2
        got = cache.attend(0, query, wider, None, None).double()
        torch.testing.assert_close(got, expected, rtol=tolerance, atol=3e-6)


@pytest.mark.parametrize(("dtype", "narrows"), FORMATS)
def test_a_query_depends_on_no_other_query_no_padding_and_no_thread(dtype, narrows):
    keys, values = torch.randn(2, 1, 3, 600, 40).to(dtype)
    query, mask = torch.randn(1, 6, 600, 40).to(dtype), causal(600, 600)
    whole = filled(keys, values, narrows).attend(0, query, mask, None, None)
    for end, count, padding, threads in (
        (600, 1, 0, 2),
        (531, 3, 77, 1),
        (260, 11, 300, 3),
        (9, 1, 1, 2),
    ):
        padded = [
            torch.nn.functional.pad(part[:, :, :end], (0, 0, padding, 0), value=math.nan)
            for part in (keys, values)
        ]
        cache = filled(*padded, narrows, [padding])
        cache.select(0, 1, [0, 0])
        hidden = torch.nn.functional.pad(causal(count, end), (padding, 0), value=-math.inf)
        with support.threads(threads):
            got = cache.attend(
                0, query[:, :, end - count : end].expand(2, -1, -1, -1), hidden, None, None
            )
        assert torch.equal(got, whole[:, :, end - count : end].expand_as(got))


def test_a_softcap_and_sinks():
    keys, values = torch.randn(2, 2, 1, 300, 24)
    query, sinks, mask = 4 * torch.randn(2, 3, 7, 24), torch.tensor([-9.0, 5, 800]), causal(7, 300)
    scores = 3 * torch.tanh(query.double() @ keys.double().mT / 24**0.5 / 3) + mask
    scores = torch.cat([scores, sinks[:, None, None].expand(2, 3, 7, 1)], -1)
    expected = scores.softmax(-1)[..., :-1] @ values.double()
    got = filled(keys, values).attend(0, query, mask, 3.0, sinks)
    torch.testing.assert_close(got.double(), expected, rtol=0, atol=1e-6)


def test_bad_calls_are_refused():
    cache, query = filled(*torch.randn(2, 2, 2, 9, 8), window=4), torch.randn(2, 2, 1, 8)
    for call, cause in (
        (lambda: cache.attend(0, query[:1], None, None, None), "holds nothing that fits"),
        (lambda: cache.attend(0, query.half(), None, None, None), "holds nothing that fits"),
        (
            lambda: cache.attend(0, query, torch.zeros(1, 1, 1, 8), None, None),
            "the mask has 8 keys",
        ),
        (lambda: cache.attend(1, query, None, None, None), "no layer 1"),
        (lambda: cache.select(0, 1, [2]), "no sequence 2"),
        (lambda: cache.crop(0, 1, 2), "sliding window"),
        (lambda: torch.ops._myops.append_to_cache(query, query, 0), "only within a step"),
    ):
        with pytest.raises((RuntimeError, IndexError), match=cause):
            call()
    assert cache.sizes(0) == [2, 9] and cache.tensors(0)[0].size(2) == 4
