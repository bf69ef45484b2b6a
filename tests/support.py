"""What several test files need."""

import contextlib
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

from myops import catalogue
from myops._library import control
from myops.testing import exact, inputs
from myops.testing.accuracy import ulp_errors
from myops.testing.subjects import allowed_ulps, subjects


@dataclass
class Target:
    device: str = "cpu"
    emulation: str | None = None
    thin: int = 1
    whole_suites: bool = False

    @property
    def is_gpu(self):
        return self.device != "cpu"

    @property
    def has_cuda_kernels(self):
        return self.is_gpu or self.emulation is not None


target = Target()

TESTS = Path(__file__).resolve().parent
EMULATION = TESTS.parent / "build/emulation/emulation.so"

# At Python's own threshold, a quarter of the time of an import or a trace goes into collections.
GC_THRESHOLD = 100_000

needs_torchscript = pytest.mark.skipif(
    not hasattr(torch.jit, "trace"), reason="this torch has no TorchScript"
)

NUMBERS = (*inputs.FLOATS, *inputs.COMPLEX, *inputs.INTEGERS)
_PUBLIC = [record for record in catalogue.records().values() if record.is_public]
PRODUCTS = tuple(record.name for record in _PUBLIC if record.family in ("product", "distance"))
POINTWISE = tuple(record.name for record in _PUBLIC if record.family == "elementwise")
UNARY = tuple(name for name in POINTWISE if subjects()[name].signature == 1)


def is_inexact(dtype):
    return dtype.is_floating_point or dtype.is_complex


@contextlib.contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextlib.contextmanager
def processor(*features, l1_bytes=0, l2_bytes=0):
    """The kernels and the policy take this processor for another, with the same instructions."""
    control.pretend_processor([f"myops:{control.cpu_capability()}", *features], l1_bytes, l2_bytes)
    try:
        yield
    finally:
        control.pretend_processor(None)


@contextlib.contextmanager
def flushing_to_zero():
    assert torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextlib.contextmanager
def matmul_setting(name, value):
    """monkeypatch cannot undo these: they are no attributes."""
    before = getattr(torch.backends.cuda.matmul, name)
    setattr(torch.backends.cuda.matmul, name, value)
    try:
        yield
    finally:
        setattr(torch.backends.cuda.matmul, name, before)


def python(code, *, status=0, **options):
    """Runs `code` in a new process."""
    prelude = f"import atexit, gc; gc.set_threshold({GC_THRESHOLD}); atexit.register(gc.freeze)\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(code)]
    done = subprocess.run(command, cwd=TESTS, capture_output=True, text=True, **options)
    assert status is None or done.returncode == status, done.stdout + done.stderr
    return done


def assert_same(got, expected):
    """Equal in dtype, shape and value, with NaNs equal and zeros told apart."""
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    got, expected = (t.detach().cpu().resolve_conj().resolve_neg() for t in (got, expected))
    if got.is_complex():
        got, expected = torch.view_as_real(got), torch.view_as_real(expected)
    if got.is_floating_point():
        got, expected = got.double(), expected.double()
        same = (got == expected) & (got.signbit() == expected.signbit())
        assert (same | (got.isnan() & expected.isnan())).all(), f"{got} != {expected}"
    else:
        assert torch.equal(got, expected), f"{got} != {expected}"


def excess_errors(name, result, operands, options, dtype=None):
    """Which elements of `result` miss the exact one by more than the documented bound."""
    dtype = dtype or result.dtype
    if name == "abs":
        dtype = operands[0].dtype
    value, scale = exact.evaluate(name, dtype, *operands, **options), 0
    limit = allowed_ulps(name, dtype, target.has_cuda_kernels)
    is_scaled = name in ("add", "sub") and dtype.is_complex
    if is_inexact(dtype) and (is_scaled or catalogue.records()[name].is_sum):
        scale = exact.size_of_terms("add" if is_scaled else name, dtype, *operands, **options)
    if name == "sigmoid" and dtype == torch.complex128:
        scale = np.abs(value) ** 2  # near a pole 1 + exp(-z) cancels, as it does in ATen
    if name == "pow" and dtype == torch.complex128:
        # The error of log(z) is magnified by the exponent.
        with np.errstate(all="ignore"):
            base, exponent = (exact.evaluate("neg", dtype, operand) for operand in operands)
            limit = 8 * (1 + np.nan_to_num(np.abs(exponent * np.log(-base))))
    if name == "exp2" and dtype.is_complex:
        # The oracle rounds the angle, imag * ln 2, to 64 bits.
        angle = np.abs(exact.evaluate("neg", dtype, *operands).imag)
        limit = 8 + np.nan_to_num(angle) * 2.0**-63 / torch.finfo(dtype).eps
    if options.get("rounding_mode") and is_inexact(dtype):
        # Whole numbers beyond the precision are rounded, and trunc sees the rounded quotient.
        limit = 1
        if options["rounding_mode"] == "trunc":
            with np.errstate(all="ignore"):
                narrow = np.float64 if dtype == torch.float64 else np.float32
                rounded = np.trunc(exact.evaluate("div", dtype, *operands).astype(narrow))
            return np.minimum(*(ulp_errors(result, v) for v in (value, rounded))) > limit
    return ulp_errors(result, value, scale) > limit


def assert_right(name, result, *operands, **options):
    wrong = excess_errors(name, result, operands, options)
    assert not wrong.any(), (
        f"{name}: {wrong.sum()} wrong elements, first at {np.argwhere(wrong)[0]}"
    )


def two_ranks(module, place):
    """Runs `python -m module RANK place` for both ranks of a gloo group."""
    # torch's own rules break ties in the order of a set, and the ranks must agree.
    settings = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    environment = os.environ | settings | {"PYTHONHASHSEED": "0"}
    ranks = [
        subprocess.Popen([sys.executable, "-m", module, rank, place], cwd=TESTS, env=environment)
        for rank in "01"
    ]
    try:
        assert [rank.wait(timeout=600) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
