import random

import pytest
import support
import torch
from calls import Call, check

import myops
from myops.testing import inputs


@pytest.mark.parametrize("shape", [(9000, 1), (3, 700, 5), (300, 300), (2, 3, 40, 41)], ids=str)
@pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.bfloat16, torch.float32, torch.complex128], ids=str
)
def test_large_pieces_in_any_layout(device, shape, dtype):
    rng = random.Random(f"{shape} {dtype}")
    for dim in range(len(shape)):
        for layouts in (["contiguous"] * 3, ["channels_last"] * 2, rng.sample(inputs.LAYOUTS, 3)):
            with support.threads(rng.choice((1, 3))):
                assert check(
                    Call("cat", [[inputs.tensor(rng, shape, dtype, own) for own in layouts], dim])
                )


@pytest.mark.parametrize("count", [2, 3, 4, 5, 7, 8, 15, 16])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int32, torch.int64], ids=str)
def test_columns(device, count, dtype):
    columns = [torch.randint(100, (5003, 1), dtype=dtype, device=device) for _ in range(count)]
    assert torch.equal(myops.cat(columns, 1), torch.cat(columns, 1))


@pytest.mark.parametrize("dim", [0, -1])
def test_thousands_of_inputs(device, dim):
    whole = torch.randn(30_000 // support.target.thin, 2, 3, device=device)
    assert torch.equal(myops.cat(whole.unbind(), dim), torch.cat(whole.unbind(), dim))


def test_inputs_of_size_zero_are_skipped_but_promote(device):
    x, skipped = torch.ones(2, 3, device=device), torch.empty(0, dtype=torch.float64, device=device)
    support.assert_same(myops.cat([skipped, x, x], 1), torch.ones(2, 6, dtype=torch.float64))


@pytest.mark.parametrize(
    "dtype", [torch.float8_e4m3fn, torch.float8_e5m2, torch.complex32, torch.uint16], ids=str
)
def test_storage_only_dtypes(device, dtype):
    x = torch.arange(12.0).reshape(3, 4).to(dtype).to(device)
    assert torch.equal(
        myops.cat([x, x], 1).view(torch.uint8), torch.cat([x.view(torch.uint8)] * 2, 1)
    )


@pytest.mark.parametrize(
    "convert",
    [
        torch.Tensor.to_sparse,
        torch.Tensor.to_sparse_csr,
        lambda x: torch.quantize_per_tensor(x, 1, 0, torch.qint8),
    ],
)
def test_sparse_and_quantized_inputs_are_refused(convert):
    with pytest.raises(NotImplementedError, match=r"myops\.cat: .*use torch\.cat"):
        myops.cat([convert(torch.eye(2))] * 2)
