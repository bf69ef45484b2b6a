"""The emulation runs the CUDA kernels, and notices broken ones. Needs --emulate-cuda."""

import itertools

import pytest
import support
import torch

import myops

emulation = torch.ops._emulation
pytestmark = pytest.mark.kernels


def planted(fault, is_reversed=False):
    return support.python(
        f"""
        import torch, myops
        torch.ops.load_library({str(support.EMULATION)!r})
        torch.ops._emulation.install(True, {is_reversed})
        values = torch.arange(256.0)
        torch.ops._emulation.planted({fault!r}, values)
        print(values.tolist() == list(range(255, -1, -1)))
        """,
        status=None,
    )


def test_a_right_kernel_passes():
    assert planted("none").stdout == "True\n"


@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_missing_barrier_gives_wrong_values(is_reversed):
    assert planted("missing barrier", is_reversed).stdout == "False\n"


@pytest.mark.parametrize(
    "fault, complaint",
    [
        ("shared overrun", "AddressSanitizer"),
        ("global overrun", "AddressSanitizer"),
        ("misaligned", "misaligned"),
        ("divergent barrier", "barrier"),
        ("empty grid", "grid"),
        ("too much shared memory", "shared memory"),
    ],
)
def test_a_fault_stops_the_process(fault, complaint):
    done = planted(fault)
    assert done.returncode != 0 and complaint in done.stderr


def test_every_family_launches_a_kernel():
    x = torch.ones(3, 3)
    sparse = x.to_sparse()
    for call in (
        lambda: myops.exp(x),
        lambda: myops.mm(x.int(), x.int()),
        lambda: myops.cat([x, x]),
        lambda: myops.fill(x, 1),
        lambda: myops.normal_functional(x),
        lambda: myops.match(x, x),
        lambda: myops.sspaddmm(sparse, sparse, x),
        lambda: torch.ops.myops.gelu(x),
        lambda: torch.ops.myops._softmax(x, 0, False),
        lambda: torch.ops.myops.rms_norm(x, [3]),
        lambda: torch.ops.myops.sum(x),
    ):
        before = emulation.launches()
        call()
        assert emulation.launches() > before


def test_cat_needs_few_launches():
    before = emulation.launches()
    myops.cat([torch.ones(4, 3).T] * 1000)
    assert emulation.launches() - before <= 25


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex128, torch.bfloat16], ids=str)
def test_the_mapping_to_blas_arguments(dtype):
    """The emulation's BLAS is a plain column-major product."""

    def laid_out(rows, cols, layout):
        values = torch.randint(-2, 3, (2, rows + 3, cols + 3, 2)).double()
        values = (
            (torch.view_as_complex(values) if dtype.is_complex else values[..., 0])
            .to(dtype)
            .contiguous()
        )
        values = values if layout == "rows" else values.mT.contiguous().mT
        return (values.conj() if layout == "adjoint" else values)[:, :rows, :cols]

    layouts = ("rows", "columns", "adjoint")
    before = emulation.blas_calls()
    for first, second, result in itertools.product(layouts, layouts, layouts[:2]):
        a, b, out = laid_out(70, 65, first), laid_out(65, 67, second), laid_out(70, 67, result)
        expected = 2 * out.cdouble() + a.cdouble() @ b.cdouble()
        assert torch.equal(myops.baddbmm_(out, a, b, beta=2).cdouble(), expected)
    assert emulation.blas_calls() - before >= 12


def counted(function, *given):
    """The result, the launches and the BLAS calls."""
    before = emulation.launches(), emulation.blas_calls()
    return function(*given), emulation.launches() - before[0], emulation.blas_calls() - before[1]


def small_integers(*shape, dtype=torch.float32):
    return torch.randint(-2, 3, shape).to(dtype)


@pytest.mark.parametrize("has_kernel", [True, False])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_blas_adds_a_bias_if_it_can(dtype, has_kernel):
    bias, x, weight = (small_integers(*shape, dtype=dtype) for shape in ([50], [40, 33], [50, 33]))
    emulation.set_has_bias_kernel(has_kernel)
    result, *counts = counted(lambda: myops.addmm(bias, x, weight.T, alpha=2))
    emulation.set_has_bias_kernel(True)
    assert torch.equal(result.double(), bias + 2 * x.double() @ weight.double().T)
    assert counts == [0 if has_kernel else 1, 1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8], ids=str)
def test_a_row_times_a_row_major_matrix_is_one_launch(dtype):
    row, matrix = small_integers(1, 3001, dtype=dtype), small_integers(3001, 72, dtype=dtype)
    result, *counts = counted(myops.mm, row, matrix)
    assert torch.equal(result, (row.long() @ matrix.long()).to(dtype)) and counts == [1, 0]


def test_the_split_k_setting():
    a, b = (small_integers(*shape, dtype=torch.float16) for shape in ([2, 20_000], [20_000, 3]))
    for splits in (True, False):
        with support.matmul_setting("allow_fp16_reduced_precision_reduction", (False, splits)):
            result, launches, _ = counted(myops.mm, a, b)
        assert torch.equal(result, (a.double() @ b.double()).half()) and launches == 1 + splits


def test_a_product_without_a_kernel_writes_nothing_and_falls_back():
    bias, x, weight = (
        small_integers(*s, dtype=torch.float16) for s in ([40, 50], [40, 33], [33, 50])
    )
    out = torch.full_like(bias, 7)
    emulation.set_has_unsplit_kernel(False)
    try:
        with support.matmul_setting("allow_fp16_reduced_precision_reduction", (False, False)):
            with pytest.raises(RuntimeError, match=r"(?s)without split-K.*myops\.addmm"):
                myops.addmm(bias, x, weight, out=out)
            assert (out == 7).all()
            myops.stats(reset=True)
            with myops.use():
                torch.addmm(bias, x, weight, out=out)
    finally:
        emulation.set_has_unsplit_kernel(True)
    assert torch.equal(out.double(), bias + x.double() @ weight.double())
    assert ["split-K" in reason for _, _, reason in myops.explain()] == [True]
