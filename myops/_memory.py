"""Keeps the memory of one pass of a model for the next."""

import functools

import torch


@functools.cache
def keep_freed_blocks() -> None:
    """glibc's malloc returns freed memory to the system beyond twice the largest block that it has
    unmapped, of up to 32 MiB, and a model then takes a page fault for every page of its results.

    This block is never touched. It changes nothing where the user has set malloc's thresholds.
    """
    torch.empty(31 << 20, dtype=torch.uint8, device="cpu")
