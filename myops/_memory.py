"""When memory stays with the process, and when it goes back to the system."""

import ctypes
import functools
import mmap
import os

import torch

_libc = ctypes.CDLL(None)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MALLOC_SETTINGS = (
    "MALLOC_MMAP_",
    "MALLOC_TOP_PAD_",
    "MALLOC_TRIM_THRESHOLD_",
    "glibc.malloc.mmap_",
    "glibc.malloc.top_pad",
    "glibc.malloc.trim_threshold",
)


@functools.cache
def keep_freed_blocks() -> None:
    """Keeps the memory of one pass of a model for the next.

    By itself, glibc's malloc returns freed memory to the system beyond 64 MiB at most, and a model
    then takes a page fault for every page of its results. ResNet-50 frees 100 MiB for 8 images.
    """
    settings = *os.environ, *os.environ.get("GLIBC_TUNABLES", "").split(":")
    if not any(name.startswith(_MALLOC_SETTINGS) for name in settings):
        _libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it takes
        _libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def return_freed_blocks() -> None:
    """Those between blocks that live on, which malloc would keep."""
    _libc.malloc_trim(0)


def discard(tensor: torch.Tensor) -> None:
    """Gives up the pages of a dense tensor that is no longer needed. Those of a mapped file would
    count as the process's until the whole file is unmapped."""
    first = -(-tensor.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
    size = (tensor.data_ptr() + tensor.nbytes - first) // mmap.PAGESIZE * mmap.PAGESIZE
    _libc.madvise(ctypes.c_void_p(first), ctypes.c_size_t(max(size, 0)), mmap.MADV_DONTNEED)
