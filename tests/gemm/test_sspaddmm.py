import random

import pytest
import support
import torch

import myops
from myops.testing import inputs


def sparse(rows, cols, count, dtype, device):
    """Uncoalesced, with repeated indices and empty rows."""
    indices = torch.stack([torch.randint(rows, (count,)) // 2 * 2, torch.randint(cols, (count,))])
    values = torch.randint(0, 3, (count,)).to(dtype)
    return torch.sparse_coo_tensor(indices, values, (rows, cols), device=device)


def dense(tensor):
    wide = torch.zeros(tensor.shape, dtype=torch.complex128)
    return wide.index_put_(
        tuple(tensor._indices().cpu()), tensor._values().cpu().to(wide.dtype), accumulate=True
    )


@pytest.mark.parametrize("dtype", support.NUMBERS, ids=str)
@pytest.mark.parametrize("cols", [1, 7, 64, 150])
def test_against_the_dense_product(device, dtype, cols):
    rng = random.Random(cols)
    for layout, beta, alpha, count in (
        ("contiguous", 1, 1, 40),
        ("permuted", 2, 3, 9),
        ("stepped", 0, 1, 40),
        ("offset", 2, 1, 0),
    ):
        added, factor = sparse(21, cols, 30, dtype, device), sparse(21, 9, count, dtype, device)
        other = inputs.tensor(rng, (9, cols), dtype, layout, device=device).copy_(
            torch.randint(3, (9, cols))
        )
        result = myops.sspaddmm(added, factor, other, beta=beta, alpha=alpha)
        assert result.dtype == dtype and result.is_coalesced()
        assert (torch.tensor([cols, 1]) @ result.indices().cpu()).diff().gt(0).all()
        assert torch.equal(
            dense(result), beta * dense(added) + alpha * dense(factor) @ other.cpu().cdouble()
        )


def test_it_agrees_with_aten():
    given = (
        sparse(30, 20, 50, torch.float64, "cpu"),
        sparse(30, 9, 50, torch.float64, "cpu"),
        torch.randn(9, 20).double(),
    )
    torch.testing.assert_close(
        myops.sspaddmm(*given, beta=0.5).to_dense(), torch.sspaddmm(*given, beta=0.5).to_dense()
    )


def test_beta_zero_ignores_self(device):
    added, factor = (torch.eye(3, device=device).mul(x).to_sparse() for x in (torch.nan, 1))
    assert (
        myops.sspaddmm(added, factor, torch.ones(3, 3, device=device), beta=0).values() == 1
    ).all()


def test_out_may_be_an_input(device):
    eye = torch.eye(3, device=device)
    added = eye.to_sparse()
    assert myops.sspaddmm(added, added, eye * 2, out=added) is added
    assert torch.equal(added.to_dense(), eye * 3)


def test_memory_follows_the_non_zeros(device):
    rows = 2**40
    added, factor = (
        torch.sparse_coo_tensor([[rows - 1], [1]], [2.0], (rows, 3), device=device)
        for _ in range(2)
    )
    assert myops.sspaddmm(added, factor, torch.ones(3, 3, device=device)).values().tolist() == [
        2,
        4,
        2,
    ]


def test_an_index_out_of_bounds_is_refused(device):
    bad = torch.sparse_coo_tensor([[0], [99]], [1.0], (2, 2), device=device, check_invariants=False)
    with pytest.raises(RuntimeError, match=r"myops\.sspaddmm: index \(0, 99\) of mat1"):
        myops.sspaddmm(torch.eye(2, device=device).to_sparse(), bad, torch.eye(2, device=device))


def test_meta():
    added, factor = (
        myops.empty(size, layout=torch.sparse_coo, device="meta") for size in ((4, 6), (4, 5))
    )
    result = myops.sspaddmm(added, factor, torch.empty(5, 6, device="meta"))
    assert result.is_meta and result.is_sparse and result.shape == (4, 6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64], ids=str)
@pytest.mark.parametrize("count", [64, 65, 128, 200])
def test_long_rows_of_a_strided_product(device, dtype, count):
    factor = torch.randint(1, 3, (2, count), device=device).to(dtype).to_sparse()
    added = sparse(2, 140, 30, dtype, device)
    other = torch.randint(-2, 3, (140, count), device=device).to(dtype).T * (
        1j if dtype.is_complex else 1
    )
    for own in (other, other.conj(), other.contiguous()):
        right = dense(added) + dense(factor) @ own.cpu().cdouble()
        assert torch.equal(dense(myops.sspaddmm(added, factor, own)), right)
