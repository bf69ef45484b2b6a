"""What a training step needs of enable(), besides its products."""

import itertools

import pytest
import support
import torch

import myops

aten, ours = torch.ops.aten, torch.ops.myops


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
def test_an_embeddings_gradient(dtype):
    for size, length, padding, scales in itertools.product(
        ((), (0,), (700,), (3, 9)), (1, 70), (-1, 2), (False, True)
    ):
        indices = torch.randint(11, size[::-1], dtype=torch.int32 if scales else torch.int64).t()
        gradient = torch.randn(*size, 2 * length).to(dtype)[..., ::2]
        expected = aten.embedding_dense_backward(gradient.double(), indices, 13, padding, scales)
        with support.threads(3):
            got = ours.embedding_dense_backward(gradient, indices, 13, padding, scales)
        torch.testing.assert_close(got, expected.to(dtype))


@pytest.mark.cpu_kernels
@pytest.mark.parametrize("rows", [1, 2, 5])
@pytest.mark.parametrize("length", [63, 130, 777])
def test_threads_share_the_columns_of_a_short_table(rows, length):
    gradient, indices = torch.randint(-9, 9, (2000, length)).float(), torch.randint(rows, (2000,))
    with support.threads(3):
        got = ours.embedding_dense_backward(gradient, indices, rows, -1, False)
    assert torch.equal(got, torch.zeros(rows, length).index_add(0, indices, gradient))


def test_enable_takes_it_unless_an_index_is_out_of_range():
    table, indices = torch.nn.Embedding(5, 3), torch.tensor([1, 1, 4])
    myops.stats(reset=True)
    with myops.use("embedding_backward"):
        table(indices).sum().backward()
        assert not aten.embedding_dense_backward(torch.ones(1, 3), indices[2:], 4, -1, False).any()
    assert myops.stats() == {"embedding_backward": (1, 1)}
    assert table.weight.grad[:, 0].tolist() == [0, 2, 0, 0, 1]
    with pytest.raises(IndexError, match="embedding_backward: index 4 is out of range"):
        ours.embedding_dense_backward(torch.ones(3, 3), indices, 4, -1, False)


def test_large_results_are_reused_and_behave_as_any_others():
    x = torch.ones(9 << 20)
    with myops.use():
        place = (x + 1).data_ptr()
        blocker, kept, other = torch.empty_like(x), x + 2, x + 3
        assert kept.data_ptr() == place not in (other.data_ptr(), blocker.data_ptr())
        lazy = torch._lazy_clone(kept)
        kept += 1
        other.resize_(10 << 20)[len(x) :] = 4
    assert (lazy == 3).all() and (kept.share_memory_() == 4).all() and (other == 4).all()


@pytest.mark.slow
@pytest.mark.memory
def test_spare_results_never_raise_the_peak_and_go_with_the_switch():
    support.python(
        """
        import torch, myops

        def mib():
            return int(open("/proc/self/statm").read().split()[1]) >> 8

        x = torch.ones(1).expand(20 << 20)
        with myops.use():
            x[: 1 << 20] + 1
            before = mib()
            for size in range(9, 20):
                x[: size << 20] + 1
            assert 60 < mib() - before < 100, mib() - before
        assert mib() - before < 20
        """
    )
