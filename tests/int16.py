"""Helpers for the tests of products in 16-bit integers."""

import contextlib

import support
import torch

import myops
from myops._library import control

# Of an element, relative to the sum over its groups of both operands' norms: docs/int16.md.
BOUND = 3.5e-4
USUAL_ERROR = 1.2e-4  # in norm, for normal values


def gains():
    return control.cpu_capability().startswith("avx")


@contextlib.contextmanager
def in_int16(**options):
    """On the kernels of this processor, or on AMD's where it would stay in floats."""
    has_vnni = torch.cpu.get_capabilities().get("avx512_vnni")
    with contextlib.ExitStack() as stack:
        if not has_vnni or not control.cpu_capability().startswith("avx512"):
            stack.enter_context(support.processor("amd"))
        stack.enter_context(myops.use(precision="int16", **options))
        yield


def error(got, expected):
    return float((got.double() - expected).norm() / expected.double().norm())


def group_norms(a, b):
    """The scale of the bound for a @ b."""

    def norms(lines):
        padded = torch.nn.functional.pad(lines.double(), (0, -lines.size(1) % 128))
        return padded.unflatten(1, (-1, 128)).norm(dim=2)

    return norms(a) @ norms(b.T).T


def tf32(values):
    return ((values.view(torch.int32) + 0x1000) & -0x2000).view(torch.float32)


def assert_same_specials(got, expected):
    for kind in (torch.isnan, torch.isposinf, torch.isneginf):
        assert torch.equal(kind(got), kind(expected))
