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


def test_the_tf32_setting(device):
    a = torch.randn(512, 512, device=device)
    errors = []
    for allowed in (False, True):
        with support.matmul_setting("allow_tf32", allowed):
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


@pytest.mark.parametrize("library", ["cublas", "cublaslt"])
@pytest.mark.parametrize("splits", [True, False])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.complex128], ids=str)
def test_the_blas_settings_keep_the_result(device, library, splits, dtype):
    bias, a, b = (torch.randint(-1, 2, shape) for shape in ([72], [3, 40, 1000], [3, 1000, 72]))
    given = [own.to(device, dtype) for own in (bias, a, b)]
    torch.backends.cuda.preferred_blas_library(library)
    try:
        with support.matmul_setting("allow_fp16_reduced_precision_reduction", (False, splits)):
            batched = myops.baddbmm(*given)
            first = myops.addmm(given[0], given[1][0], given[2][0])
    finally:
        torch.backends.cuda.preferred_blas_library("default")
    assert torch.equal(batched.cpu(), (bias + a @ b).to(dtype)) and torch.equal(first, batched[0])


def test_products_on_several_streams_repeat(device):
    a, b = torch.randn(64, 50_000, device=device), torch.randn(50_000, 64, device=device)
    expected, results = myops.mm(a, b), []
    torch.cuda.synchronize()
    for stream in [torch.cuda.Stream() for _ in range(4)] * 8:
        with torch.cuda.stream(stream):
            results.append(myops.mm(a, b))
    torch.cuda.synchronize()
    assert all(torch.equal(own, expected) for own in results)


def test_enable_finds_code_for_this_gpu(device):
    x = torch.ones(2, 2, dtype=torch.int32, device=device)
    with myops.use():
        assert (x @ x).tolist() == [[2, 2]] * 2
