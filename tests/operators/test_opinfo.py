"""PyTorch's own sample, reference and error inputs."""

import itertools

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

OWN_CHECKS = ("empty", "fill", "normal", "sspaddmm")
INFOS = [
    info for info in op_db if info.name in catalogue.operators() and info.name not in OWN_CHECKS
]
LARGE = 100_000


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
        arguments, options = tree_map_only(
            np.generic, np.generic.item, ([sample.input, *sample.args], sample.kwargs)
        )
        # The oracle is slow, and a slice of a huge sample has the same kinds of values.
        if info.name in support.POINTWISE:
            arguments = tree_map_only(
                torch.Tensor,
                lambda t: t[:24] if t.numel() > LARGE and t.dim() > 1 else t,
                arguments,
            )
        yield arguments, options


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
