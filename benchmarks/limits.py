"""This machine's FMA peak and read bandwidth, as sides that are timed in turn with the others."""

import ctypes
import functools
import itertools
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import torch

import myops
from benchmarks.cases import Call, Side
from myops.testing.timing import median_seconds

T = TypeVar("T")

# A probe runs for at least this much, beside which starting it costs nothing.
_LEAST_FLOPS, _READ_BYTES = 1 << 27, 32 << 20
_MOST_ROWS_BOUND_BY_MEMORY = 4


@functools.cache
def cold_bytes() -> int:
    """More than the caches hold."""
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max(256 << 20, 4 * sum(int(file.read_text().strip("K\n")) << 10 for file in sizes))


def has_vnni() -> bool:
    return any(map(torch.cpu.get_capabilities().get, ("avx512_vnni", "avx_vnni")))


def rotating(tensor: torch.Tensor, prepare: Callable[[torch.Tensor], T]) -> Iterator[T]:
    """Copies of `tensor` without end, each gone from the caches when its turn comes again."""
    copies = -(-cold_bytes() // tensor.nbytes)
    yield from itertools.cycle([prepare(tensor.clone()) for _ in range(copies)])


@functools.cache
def _probes() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as directory:
        library = f"{directory}/limits.so"
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-fopenmp", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, Path(__file__).with_suffix(".c"), "-o", library], check=True)
        return ctypes.CDLL(library)


def fma_peak(flops: int, dtype: torch.dtype) -> Side:
    """The time that `flops` take at the peak, which is float32's for 16-bit floats."""
    flops *= max(dtype.itemsize // 4, 1)
    repeats = -(-_LEAST_FLOPS // flops)
    count = ctypes.c_int64(flops * repeats)
    return Side(lambda: _probes().multiply_add(count, torch.get_num_threads()), repeats=repeats)


@functools.cache
def _parts() -> Iterator[torch.Tensor]:
    memory = myops.fill(torch.empty(cold_bytes(), dtype=torch.uint8), 1)  # on huge pages
    return itertools.cycle(memory.split(_READ_BYTES)[: cold_bytes() // _READ_BYTES])


def _read(threads: int, streams: int, ahead: int) -> None:
    data = ctypes.c_void_p(next(_parts()).data_ptr())
    _probes().read_all(data, ctypes.c_int64(_READ_BYTES), threads, streams, ahead)


@functools.cache
def _fastest_read(threads: int) -> Callable[[], None]:
    ways = [
        functools.partial(_read, threads, streams, ahead)
        for streams, ahead in itertools.product((1, 2, 4, 8), (0, 2048))
    ]
    times = median_seconds(ways)
    return ways[times.index(min(times))]


def read_bandwidth(size: int) -> Side:
    """The time that `size` bytes take from memory, read in the fastest of several ways."""
    return Side(lambda: _fastest_read(torch.get_num_threads())(), repeats=_READ_BYTES / size)


def nearest(m: int, k: int, n: int, dtype: torch.dtype) -> dict[str, Call | Side]:
    """The limit that an m x k x n product meets first."""
    if m <= _MOST_ROWS_BOUND_BY_MEMORY:
        return {"share of read bandwidth": read_bandwidth(k * n * dtype.itemsize)}
    return {"share of FMA peak": fma_peak(2 * m * k * n, dtype)}
