"""Huge tensors, threads, fork and memory."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import support
import torch

import myops

HUGE = 2**31 + 77


def is_everywhere(tensor, value):
    return all(tuple(part.aminmax()) == (value, value) for part in tensor.split(1 << 28))


@pytest.mark.slow
@pytest.mark.huge
def test_more_elements_than_int32_counts(device):
    x = myops.fill_(myops.empty(HUGE, dtype=torch.int8, device=device), 3)
    assert is_everywhere(x, 3)
    x[-1] = 5
    myops.mul_(x, x)
    assert x[-1] == 25 and is_everywhere(x[:-1], 9)
    myops.add_(x[:: 2**30], 1)
    assert x[2**31 - 1 : 2**31 + 2].tolist() == [9, 10, 9]

    joined = myops.cat([x, x[-2:]])
    assert joined[-5:].tolist() == [9, 9, 25, 9, 25] and torch.equal(joined[:HUGE], x)
    del joined

    matrix = myops.fill_(x, 0)[: 2**31 + 64].view(-1, 64)
    matrix[-1], matrix[0, 1] = 1, 7
    ones = x.new_ones(1)
    rows = myops.addmv(ones, matrix, ones.expand(64))
    assert (rows[0], rows[-1]) == (8, 65) and is_everywhere(rows[1:-1], 1)
    assert myops.addmv(ones, matrix.T, ones.expand(len(matrix))).tolist() == [2, 9] + [2] * 62


def test_many_python_threads(device):
    def work(seed):
        x = torch.randn(150, 150, generator=torch.Generator().manual_seed(seed)).to(device)
        return myops.cat([myops.tanh(myops.mm(x, x.T)), myops.erf(x.bfloat16()), myops.match(x, x)])

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(32)))
    assert all(torch.equal(result, work(seed)) for seed, result in enumerate(results))


@pytest.mark.slow
def test_fork_after_use():
    support.python(
        """
        import torch, myops
        torch.set_num_threads(2)
        myops.enable()
        x = torch.ones(400, 400)
        expected = (x @ x).bfloat16().sqrt().sum().item()

        def collate(batch):
            return (x @ x).bfloat16().sqrt().sum().item()

        loader = torch.utils.data.DataLoader(
            range(4), num_workers=2, collate_fn=collate, multiprocessing_context="fork"
        )
        assert list(loader) == [expected] * 4
        """,
        timeout=120,
    )


@pytest.mark.slow
@pytest.mark.memory
def test_a_failed_allocation_leaves_the_process_usable():
    support.python("""
        import resource, pytest, torch, myops
        column, out = torch.ones(1 << 15, 1), torch.ones(3)
        myops.mm(column[:999], column[:999].T)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (1 << 30),) * 2)
        wide = column.expand(-1, 1 << 15)
        calls = (myops.mm, (column, column.T)), (myops.exp, (wide,)), (myops.cat, ([wide],))
        for options in ({}, {"out": out}):
            for function, given in calls:
                with pytest.raises(RuntimeError, match="(?s)allocate.*in myops"):
                    function(*given, **options)
        assert myops.add_(out, 1).tolist() == [2, 2, 2]
    """)


@pytest.mark.slow
@pytest.mark.memory
@pytest.mark.parametrize(
    "set_up, call, most_mebibytes",
    [
        ("x = torch.ones(8, 8, requires_grad=True); y = x.detach()",
         "for _ in range(25_000): myops.exp(x), myops.mm(x, x), myops.cat([y, y]), y + 1", 2),
        ("x = torch.ones(4096, 4096, dtype=torch.bfloat16); y = torch.ones(4096, 4096).double()",
         "myops.add_(y, x.T)", 8),
        ("x = torch.ones(8192, 8192, dtype=torch.bfloat16)", "myops.mm(x[:64], x)", 16),
        ("x = torch.ones(1024, 512)", "myops.match(x, x)", 16),
    ],
    ids=["100,000 calls", "conversion", "16-bit product", "match"],
)  # fmt: skip
def test_memory_stays_small(set_up, call, most_mebibytes):
    done = support.python(f"""
        import resource, torch, myops
        torch.set_num_threads(2)
        myops.enable()
        {set_up}
        warm = torch.ones(8, 8, requires_grad=True)
        myops.exp(myops.mm(warm, warm)), myops.cat([warm])
        peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        before = peak()
        {call}
        print(peak() - before)
    """)
    assert int(done.stdout) < most_mebibytes << 10
