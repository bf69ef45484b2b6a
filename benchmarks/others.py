"""cat, fill_, normal_, match and sspaddmm."""

from collections.abc import Iterator
from functools import partial

import torch

import myops
from benchmarks import limits
from benchmarks.cases import Call, Case, Side, random, short
from benchmarks.elementwise import SIZES, pair


def match(rows: int, device: str = "cpu") -> Case:
    m1, m2 = (random(rows, 128, device=device) for _ in range(2))
    exact_cdist = partial(torch.cdist, m1, m2, compute_mode="donot_use_mm_for_euclid_dist")
    name = f"match {rows}x{rows}x128, against exact cdist"
    return Case(
        name, partial(torch.ops.myops.match.default, m1, m2), exact_cdist, 10, device=device
    )


def nearest(width: int) -> Iterator[Case]:
    title = f"match among 100,000 of {width}"
    stored = limits.rotating(random(100_000, width), lambda rows: rows)

    def search(count: int) -> Call:
        queries = random(count, width)
        return lambda: myops.match(queries, next(stored))

    query = random(1, width)
    others: dict[str, Call | Side] = {"cdist": lambda: torch.cdist(query, next(stored))}
    read = limits.read_bandwidth(100_000 * width * 4)
    yield Case(f"{title}, one query, against read bandwidth", search(1), read, 0.8, others=others)
    for count in (2, 4, 8):
        yield Case(f"{title}, {count} queries, against one", search(count), search(1), 0.5)


def cases() -> Iterator[Case]:
    yield pair("cat", "cat into a new 128 MiB result", 3, [random(4096, 4096) for _ in range(2)])
    yield pair("cat", "cat of three 2^20 columns", 2, [random(1 << 20, 1) for _ in range(3)], 1)
    for count in (1000, 30_000):
        yield pair(
            "cat", f"cat of {count:,} small tensors", 1.2, [random(4, 4) for _ in range(count)]
        )
    for where, size in SIZES.items():
        yield pair("fill_.Scalar", f"fill_ float32, {where}", 1, random(size), 1.5)
    for dtype in (torch.float32, torch.float64):
        yield pair("normal_", f"normal_ {short(dtype)}, 1M", 4, random(1 << 20, dtype=dtype))
    yield match(1024)
    for width in (96, 384, 768):
        yield from nearest(width)

    def sparse(rows: int, cols: int) -> torch.Tensor:
        return (random(rows, cols) * (torch.rand(rows, cols) < 0.01)).to_sparse()

    yield pair(
        "sspaddmm",
        "sspaddmm 2000² at 1% times 2000x64",
        3,
        sparse(2000, 64),
        sparse(2000, 2000),
        random(2000, 64),
    )
