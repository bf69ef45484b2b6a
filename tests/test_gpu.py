"""What only a GPU can show. Needs --device cuda."""

import pytest
import samples
import support
import torch

import myops

DENSE = samples.cases(lambda op: samples.name_of(op) not in ("empty", "normal"))


@pytest.mark.parametrize("overload", DENSE)
def test_a_captured_graph_replays(device, overload):
    function, tensors = samples.as_function(overload, torch.float32, device)
    function(*tensors)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function(*tensors)
    for tensor, other in zip(
        tensors, samples.as_function(overload, torch.float32, device)[1], strict=True
    ):
        tensor.copy_(other)
    graph.replay()
    assert torch.equal(result, function(*tensors))


def test_a_captured_normal_draws_anew(device):
    x, graph = torch.empty(1000, device=device), torch.cuda.CUDAGraph()
    myops.normal_(x)
    with torch.cuda.graph(graph):
        myops.normal_(x)
    graph.replay()
    first = x.clone()
    graph.replay()
    assert not torch.equal(x, first)


def test_the_current_stream_is_used(device):
    x = torch.zeros(1 << 20, device=device)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        x.fill_(1)
        assert (myops.add(x, 1) == 2).all()


def test_mixed_devices(device):
    x = torch.ones(2, device=device)
    assert myops.add(x, torch.tensor(2.0)).tolist() == [3, 3]
    with pytest.raises(RuntimeError, match="same device"):
        myops.add(x, torch.ones(2))


def test_integer_division_by_zero_gives_a_value(device):
    x = torch.tensor([5], device=device)
    assert myops.div(x, x * 0, rounding_mode="trunc").item() == -1
    assert myops.fmod(x, x * 0).item() == 5


def test_the_tf32_setting(device, monkeypatch):
    a = torch.randn(512, 512, device=device)
    errors = []
    for allowed in (False, True):
        monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", allowed)
        errors.append((myops.mm(a, a) - a.double() @ a.double()).abs().max())
    assert errors[0] < 1e-3
    assert (errors[1] > 10 * errors[0]) == (torch.cuda.get_device_capability()[0] >= 8)


@pytest.mark.parametrize(
    "m, k, n", [(64, 64, 64), (3, 50_000, 1)], ids=["cuBLAS", "scratch memory"]
)
def test_larger_products_are_captured(device, m, k, n):
    given = [torch.randn(shape, device=device) for shape in ((n,), (m, k), (k, n))]
    myops.addmm(*given)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = myops.addmm(*given)
    given[1].normal_()
    graph.replay()
    torch.testing.assert_close(result, myops.addmm(*given))


def test_a_seed_set_before_cuda_starts_counts():
    code = (
        "import torch, myops; torch.manual_seed(%d); print(myops.normal_(myops.empty(3, device=0)))"
    )
    assert support.python(code % 1).stdout != support.python(code % 2).stdout
