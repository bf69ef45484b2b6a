import random

import pytest
import support
import torch

import myops
from myops.testing import inputs

RARE = (torch.uint16, torch.uint64, torch.float8_e4m3fn, torch.float8_e5m2, torch.complex32)


@pytest.mark.parametrize("dtype", inputs.DTYPES, ids=str)
@pytest.mark.parametrize("layout", inputs.LAYOUTS)
def test_only_the_view_is_filled(device, dtype, layout):
    tensor = inputs.tensor(random.Random(0), (5, 67, 33), dtype, layout, device=device)
    expected = inputs.replica(tensor)
    value = 3 - 2j if dtype.is_complex else 3
    expected.fill_(value)
    for given in (value, torch.tensor(value).to(device, dtype)):
        filled = myops.fill_(inputs.replica(tensor), given)
        assert torch.equal(inputs.storage_bytes(filled), inputs.storage_bytes(expected))


@pytest.mark.parametrize("dtype", RARE, ids=str)
def test_storage_only_dtypes(device, dtype):
    got = myops.fill(torch.empty(37, dtype=dtype, device=device), 3).cpu()
    assert torch.equal(got.view(torch.uint8), torch.full((37,), 3.0).to(dtype).view(torch.uint8))


@pytest.mark.parametrize(
    "dtype, value",
    [(torch.int64, 2**63 - 1), (torch.uint64, 2**64 - 1), (torch.float16, -torch.inf)],
)
def test_extreme_values_arrive(device, dtype, value):
    assert myops.fill_(torch.empty(3, dtype=dtype, device=device), value).tolist() == [value] * 3


@pytest.mark.parametrize(
    "dtype, value",
    [(torch.uint8, 256), (torch.int8, -129), (torch.int64, 2.0**63), (torch.int32, torch.nan),
     (torch.float16, 70000), (torch.float32, 1e39), (torch.float32, 1j)],
)  # fmt: skip
@pytest.mark.parametrize("size", [1, 9])
def test_a_value_that_does_not_fit_raises(device, dtype, value, size):
    tensor = torch.ones(size, dtype=dtype, device=device)
    with pytest.raises(RuntimeError, match=r"myops\.fill: value cannot be converted"):
        myops.fill_(tensor, value)
    assert (tensor == 1).all()


def test_the_value_may_lie_in_the_tensor(device):
    tensor = torch.arange(1000.0, device=device)
    support.assert_same(myops.fill_(tensor, tensor[7]), torch.full((1000,), 7.0))
