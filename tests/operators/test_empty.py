import pickle
import sys

import pytest
import support
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import myops

SPARSE = [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc]


@pytest.mark.parametrize(
    "size, memory_format",
    [
        ((2, 3), None),
        ((), None),
        ((0, 3), None),
        ((2, 3, 4, 5), torch.channels_last),
        ((2, 3, 4, 5, 6), torch.channels_last_3d),
    ],
)
@pytest.mark.parametrize("dtype", [None, torch.int8, torch.float8_e5m2, torch.complex32], ids=str)
def test_strided(device, size, memory_format, dtype):
    for place in (device, "meta"):
        got, expected = (
            m.empty(size, dtype=dtype, device=place, memory_format=memory_format)
            for m in (myops, torch)
        )
        assert (got.shape, got.stride(), got.dtype, got.device) == (
            expected.shape,
            expected.stride(),
            expected.dtype,
            expected.device,
        )


@pytest.mark.parametrize("layout", SPARSE, ids=str)
@pytest.mark.parametrize("size", [(63, 3), (2, 5, 4), (0, 0)], ids=str)
def test_sparse_results_are_well_formed(device, layout, size):
    torch.full((64,), -1, device=device)  # leaves dirty memory behind
    tensor = myops.empty(size, layout=layout, device=device)
    assert (tensor.layout, tensor.shape, tensor._nnz()) == (layout, size, 0)
    if layout != torch.sparse_coo:
        assert not (
            tensor.crow_indices() if layout == torch.sparse_csr else tensor.ccol_indices()
        ).any()
    assert not tensor.to_dense().any()
    assert myops.empty(size, layout=layout, device="meta").layout == layout


def test_opaque_tensors():
    assert myops.empty(2, 3, layout=torch._mkldnn).is_mkldnn
    quantized = myops.empty(2, 3, dtype=torch.qint8)
    assert quantized.is_quantized and quantized.shape == (2, 3)


def test_defaults():
    torch.set_default_dtype(torch.float64)
    try:
        with torch.device("meta"):
            tensor = myops.empty(2, requires_grad=True)
    finally:
        torch.set_default_dtype(torch.float32)
    assert tensor.is_meta and tensor.dtype == torch.float64 and tensor.requires_grad


def test_pin_memory_behaves_as_in_torch():
    if torch.cuda.is_available():
        assert myops.empty(2, pin_memory=True).is_pinned()
    else:
        with pytest.raises(RuntimeError):
            myops.empty(2, pin_memory=True)


def test_out(device):
    out = torch.zeros(1, dtype=torch.int16, device=device)
    assert myops.empty(4, 5, out=out) is out and out.shape == (4, 5)
    with pytest.raises(RuntimeError, match="does not match"):
        myops.empty(1, out=out, dtype=torch.float32)
    assert myops.empty(2, 2, out=torch.eye(3).to_sparse()).shape == (2, 2)


def test_symbolic_sizes():
    graph = make_fx(lambda x: myops.empty(x.shape[0] * 2, 3), tracing_mode="symbolic")(
        torch.ones(5)
    )
    assert graph(torch.ones(7)).shape == (14, 3)


def test_deterministic_mode_marks_the_memory(device):
    torch.use_deterministic_algorithms(True)
    try:
        assert myops.empty(5, device=device).isnan().all()
        assert (myops.empty(5, dtype=torch.int16, device=device) == 32767).all()
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize(
    "size, cause", [((2, -1), "negative"), ((2**40, 2**40), "overflow"), ((2**50,), "allocate")]
)
def test_impossible_sizes(size, cause):
    out = torch.ones(3)
    for options in ({}, {"out": out}):
        with pytest.raises(RuntimeError, match=rf"(?s)(?=.*myops.empty).*{cause}"):
            myops.empty(size, **options)
    assert out.tolist() == [1, 1, 1]


def test_a_huge_page_block_is_an_ordinary_tensor():
    with torch.profiler.profile(profile_memory=True) as profile:
        tensor = myops.fill(torch.ones(1).expand(4 << 20), 2)
    assert max(event.cpu_memory_usage for event in profile.events()) == 16 << 20
    assert pickle.loads(pickle.dumps(tensor)).sum() == 8 << 20
    assert tensor.resize_(5 << 20).share_memory_()[0] == 2


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="transparent huge pages are Linux's")
@pytest.mark.parametrize("setting", ["1", "0"])
def test_huge_pages_are_for_results_that_we_fill(monkeypatch, setting):
    monkeypatch.setenv("MYOPS_HUGE_PAGES", setting)
    done = support.python("""
        import torch, myops
        advised = lambda: open("/proc/self/smaps").read().count(" hg")
        before = advised()
        untouched = myops.empty(16 << 20), myops.empty(16 << 20, out=torch.empty(0))
        assert advised() == before
        result = myops.fill(untouched[0], 1)
        print(advised() - before)
    """)
    assert done.stdout.strip() == setting
