"""scaled_dot_product_attention and torch's transformer layers, with and without enable()."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import myops
from benchmarks.cases import Call, Case, Side, is_wanted, random, short

# A decoder's layers take turns, so none finds its cache in L2.
CACHE_BYTES = 16 << 20

Attend = Callable[..., Tensor]


def _heads(batches: int, heads: int, length: int, size: int, dtype: torch.dtype) -> Tensor:
    """As a projection leaves them."""
    return random(batches, length, heads, size, dtype=dtype).transpose(1, 2)


def _padding(batches: int, length: int) -> Tensor:
    """Half of the sequences are padded. transformers passes a row for each query."""
    lengths = torch.randint(length // 4, length, (batches,))
    lengths[batches // 2 :] = length
    return (torch.arange(length) < lengths[:, None, None, None]).expand(-1, 1, length, -1)


def _whole_sequences() -> Iterator[tuple[str, tuple[int, int, int, int], Attend]]:
    attend = F.scaled_dot_product_attention
    yield "6 x 1500 x 64", (1, 6, 1500, 64), attend
    yield (
        "8 x 12 x 128 x 32, padded",
        (8, 12, 128, 32),
        partial(attend, attn_mask=_padding(8, 128)),
    )
    yield "9 x 1024 x 64, causal", (1, 9, 1024, 64), partial(attend, is_causal=True)


def _other_sequences() -> Iterator[tuple[str, tuple[int, int, int, int], Attend]]:
    attend = F.scaled_dot_product_attention
    yield "12 x 16 x 32", (1, 12, 16, 32), attend
    yield "6 x 257 x 64", (1, 6, 257, 64), attend
    yield "2 x 8 x 333 x 80, causal", (2, 8, 333, 80), partial(attend, is_causal=True)
    yield "4 x 2048 x 128, causal", (1, 4, 2048, 128), partial(attend, is_causal=True)
    bias = random(1, 8, 200, 200)
    yield "4 x 8 x 200 x 64, biased", (4, 8, 200, 64), partial(attend, attn_mask=bias)
    # Many weights of these two are near the subnormals.
    yield "4 x 512 x 64, peaked", (1, 4, 512, 64), partial(attend, scale=4)
    distances = (torch.arange(700.0) - torch.arange(700.0)[:, None]).abs()
    alibi = -distances * 0.5 ** torch.arange(1, 9).view(1, 8, 1, 1)
    yield "8 x 700 x 64, ALiBi", (1, 8, 700, 64), partial(attend, attn_mask=alibi)


def _under_enable(name: str, call: Call, target: float) -> Case:
    return Case(name, call, call, target, context=myops.use)


def _against_float32(name: str, narrow: Call, wide: Call) -> Case:
    name, ours = f"{name}, against our float32", Side(wide, myops.use)
    return Case(name, narrow, ours, 0.95, others={"ATen": narrow}, context=myops.use)


def _backward(attend: Attend, inputs: list[Tensor]) -> Call:
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    out = attend(*leaves)
    return partial(torch.autograd.grad, out, leaves, torch.randn_like(out), retain_graph=True)


def _sequences() -> Iterator[Case]:
    for target, shapes in ((1.6, _whole_sequences()), (1, _other_sequences())):
        for name, shape, attend in shapes:
            inputs = [_heads(*shape, torch.float32) for _ in range(3)]
            wide = partial(attend, *inputs)
            yield _under_enable(f"attention {name}", wide, target)
            if is_wanted(backward := f"attention backward {name}"):
                yield _under_enable(backward, _backward(attend, inputs), min(target, 1.3))
            yield _under_enable(
                f"attention float64 {name}",
                partial(attend, *(tensor.double() for tensor in inputs)),
                1,
            )
            for dtype in (torch.bfloat16, torch.float16) if target > 1 else ():
                narrow = partial(attend, *(tensor.to(dtype) for tensor in inputs))
                yield _against_float32(f"attention {short(dtype)} {name}", narrow, wide)


def _decoding_step(heads: int, key_heads: int, keys: int, size: int, dtype: torch.dtype) -> Call:
    copies = min(32, -(-CACHE_BYTES // (8 * key_heads * keys * size)))
    caches = cycle(
        [random(2, 1, key_heads, keys, size, dtype=dtype).unbind() for _ in range(copies)]
    )
    query = _heads(1, heads, 1, size, dtype)
    attend: Attend = partial(F.scaled_dot_product_attention, query, enable_gqa=True)
    return lambda: attend(*next(caches))


def _decoding() -> Iterator[Case]:
    for heads, key_heads, size in ((9, 3, 64), (32, 8, 128), (8, 1, 64), (12, 12, 64)):
        for keys in (64, 512, 4096):
            name = f"one query, {heads} heads on {key_heads} x {keys} x {size}"
            if not any(map(is_wanted, (name, f"{name}, bfloat16, against our float32"))):
                continue
            wide, narrow = (
                _decoding_step(heads, key_heads, keys, size, dtype)
                for dtype in (torch.float32, torch.bfloat16)
            )
            yield _under_enable(name, wide, 1.3 if heads > key_heads else 1)
            yield _against_float32(f"{name}, bfloat16", narrow, wide)


def _layers() -> Iterator[Case]:
    layer = nn.TransformerEncoderLayer(384, 12, 1536, activation="gelu", batch_first=True).eval()
    encoder, attention = nn.TransformerEncoder(layer, 2).eval(), layer.self_attn
    x, padding = random(4, 256, 384), ~_padding(4, 256)[:, 0, 0]
    calls: dict[str, Call] = {
        "MultiheadAttention": partial(attention, x, x, x, need_weights=False),
        "MultiheadAttention with weights, padded": partial(attention, x, x, x, padding),
        "TransformerEncoderLayer": partial(layer, x),
        "TransformerEncoderLayer, padded": partial(layer, x, src_key_padding_mask=padding),
        "TransformerEncoder, padded": partial(encoder, x, src_key_padding_mask=padding),
    }
    for name, call in calls.items():
        yield _under_enable(f"{name}, 4 x 256 x 384", torch.no_grad()(call), 1)


def _not_finite() -> Iterator[Case]:
    """Queries with such a result are computed again."""
    for name, operand, value in (("a NaN value", 2, torch.nan), ("an infinite key", 1, torch.inf)):
        inputs = [_heads(1, 4, 4096, 64, torch.float32) for _ in range(3)]
        inputs[operand][:, :, 4000, 3] = value
        attend: Attend = F.scaled_dot_product_attention
        yield _under_enable(
            f"attention 4 x 4096 x 64, {name} in each head", partial(attend, *inputs), 1 / 3
        )


def cases() -> Iterator[Case]:
    yield from _sequences()
    yield from _not_finite()
    yield from _decoding()
    yield from _layers()
