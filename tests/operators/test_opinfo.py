"""PyTorch's own sample, reference and error inputs."""

import itertools
import math

import numpy as np
import pytest
import support
import torch
from calls import Call, check
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_map_only

import myops
from myops import catalogue
from myops.testing import inputs

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("quick_samples")]

OWN_CHECKS = ("empty", "fill", "normal", "sspaddmm")
INFOS = [
    info for info in op_db if info.name in catalogue.operators() and info.name not in OWN_CHECKS
]
LARGE = 100_000


@pytest.fixture(autouse=True)
def shorter_samples(monkeypatch):
    """The oracle is slow, and 24 rows of a huge elementwise sample have its kinds of values."""

    def make_tensor(*sizes, **options):
        shape = sizes[0] if len(sizes) == 1 and not isinstance(sizes[0], int) else sizes
        is_huge = len(shape) > 1 and math.prod(shape) > LARGE
        return torch.testing.make_tensor((24, *shape[1:]) if is_huge else shape, **options)

    monkeypatch.setattr("torch.testing._internal.opinfo.core.make_tensor", make_tensor)


def cases(infos):
    return [
        pytest.param(info, dtype, id=f"{info.full_name}-{dtype}")
        for info in infos
        for dtype in inputs.DTYPES
        if dtype in info.supported_dtypes("cpu")
    ]


def samples(info, dtype):
    # Seeding before every sample would take longer than checking it.
    sources = (info.sample_inputs, info.reference_inputs)
    every = itertools.chain(*(source("cpu", dtype, set_seed=False) for source in sources))
    for sample in itertools.islice(every, 0, None, support.target.thin):
        yield tree_map_only(
            np.generic, np.generic.item, ([sample.input, *sample.args], sample.kwargs)
        )


@pytest.mark.parametrize(
    ("info", "dtype"), cases(info for info in INFOS if "decimals" not in info.full_name)
)
def test_samples(device, info, dtype):
    results = [
        check(Call(info.name, arguments, options)) for arguments, options in samples(info, dtype)
    ]
    assert any(results)


@pytest.mark.parametrize(
    ("info", "dtype"), cases(info for info in INFOS if "decimals" in info.full_name)
)
def test_round_to_decimals(device, info, dtype):
    for (x,), options in samples(info, dtype):
        expected, got = torch.round(x, **options), myops.round(x.to(device), **options).cpu()
        # ATen's scaled value overflows early; such a value has no digits to lose.
        torch.testing.assert_close(
            got, expected.where(expected.isfinite() | (options["decimals"] < 0), x), equal_nan=True
        )


@pytest.mark.parametrize(
    ("info", "dtype"), cases(info for info in op_db if info.name in ("fill", "empty"))
)
def test_fill_and_empty(device, info, dtype):
    for arguments, options in samples(info, dtype):
        expected = getattr(torch, info.name)(*arguments, **options)
        arguments = tree_map_only(torch.Tensor, lambda t: inputs.replica(t, device), arguments)
        got = getattr(myops, info.name)(*arguments, **options)
        assert (got.shape, got.stride(), got.dtype) == (
            expected.shape,
            expected.stride(),
            expected.dtype,
        )
        if info.name == "fill":
            support.assert_same(got, expected)


@pytest.mark.parametrize(
    "info", [i for i in INFOS if i.error_inputs_func], ids=lambda info: info.full_name
)
def test_error_inputs(info):
    for error in info.error_inputs("cpu"):
        sample = error.sample_input
        with pytest.raises(error.error_type, match="myops"):
            getattr(myops, info.name)(sample.input, *sample.args, **sample.kwargs)
