"""What is left to ATen, on machines that are described instead of present."""

import pytest
import support
import torch
from torch import bfloat16, float16, float32, float64, int32

import myops
from myops.policy import reason_to_leave

ops = torch.ops.myops

SSE2 = ["myops:baseline", "mkl"]
ZEN3 = ["myops:avx2", "mkl"]
HASWELL = [*ZEN3, "mkl_tuned"]
ZEN4 = ["myops:avx512_bf16", "avx512_bf16", "mkl"]
SKYLAKE = ["myops:avx512", "mkl", "mkl_tuned"]
COOPER_LAKE = [*SKYLAKE, "avx512_bf16"]
SAPPHIRE_RAPIDS = [*COOPER_LAKE, "avx512_fp16", "amx_bf16"]
GRAVITON2 = ["myops:neon", "fp16_arith"]
GRAVITON3 = [*GRAVITON2, "bf16"]


def empty(*shape, dtype=float32):
    return torch.empty(shape, dtype=dtype, device="meta")


def product(features, dtype, rows=8, device="cpu", **options):
    given = empty(4, dtype=dtype), empty(rows, 5, dtype=dtype), empty(5, 4, dtype=dtype)
    return reason_to_leave(ops.addmm.default, given, features=features, device=device, **options)


@pytest.mark.parametrize(
    "features, left",
    [
        (ZEN3, set()),
        (ZEN4, set()),
        (SKYLAKE, set()),
        (COOPER_LAKE, {bfloat16}),
        (SAPPHIRE_RAPIDS, {bfloat16, float16}),
        (GRAVITON2, set()),
        (GRAVITON3, {bfloat16}),
    ],
)
def test_matrix_instructions(features, left):
    dtypes = (bfloat16, float16, float32, float64, int32)
    assert {dtype for dtype in dtypes if product(features, dtype)} == left
    assert not any(product(features, dtype, rows=1) for dtype in dtypes)


def wide_convolution(features, dtype):
    return convolution(features, dtype, (1, 128, 28, 28), (128, 128, 3, 3))


@pytest.mark.parametrize("ask, kind", [(product, "matmul"), (wide_convolution, "conv")])
def test_only_matrix_hardware_takes_narrowed_float32(ask, kind):
    setting = getattr(torch.backends.mkldnn, kind)
    before, setting.fp32_precision = setting.fp32_precision, "bf16"
    try:
        assert all(
            "matrix instructions" in ask(own, float32) for own in (SAPPHIRE_RAPIDS, GRAVITON3)
        )
        assert [ask(own, float32) for own in (SKYLAKE, ZEN4, COOPER_LAKE)] == [None] * 3
    finally:
        setting.fp32_precision = before
    assert ask(GRAVITON3, float16) is None


def test_the_caches_are_as_torch_knows_them():
    known, limits = torch.cpu.get_capabilities(), {"l1d": (32, 64), "l2": (512, 2048)}
    assert torch.ops._myops.cache_bytes() == [
        min(max(known.get(f"{name}_cache_size", 0), least << 10), most << 10)
        for name, (least, most) in limits.items()
    ]


def test_the_users_settings_count():
    with torch.backends.mkldnn.flags(enabled=False):
        assert product(SAPPHIRE_RAPIDS, bfloat16) is None


@pytest.mark.parametrize(
    "features, dtype, m, k, n, is_left",
    [
        (SKYLAKE, float32, 512, 1024, 512, True),
        (SKYLAKE, float32, 4096, 1023, 4096, False),
        (SKYLAKE, float32, 511, 4096, 4096, False),
        (SKYLAKE, float32, 4096, 4096, 511, False),
        (HASWELL, float64, 512, 512, 512, True),
        (HASWELL, torch.complex64, 128, 128, 128, True),
        (HASWELL, bfloat16, 4096, 4096, 4096, False),
        (ZEN4, bfloat16, 1024, 16, 512, True),
        (ZEN4, bfloat16, 1024, 17, 512, False),
        (ZEN4, bfloat16, 1023, 16, 512, False),
        (ZEN3, float64, 4096, 4096, 4096, False),
        (GRAVITON2, float32, 4096, 4096, 4096, False),
        ([*SSE2, "mkl"], float32, 32, 32, 32, True),
        ([*SSE2, "mkl"], torch.int32, 32, 32, 32, False),
    ],
)
def test_large_products_go_to_mkl_unless_rows_must_keep_their_bits(
    features, dtype, m, k, n, is_left
):
    def reason():
        given = [empty(m, k, dtype=dtype), empty(k, n, dtype=dtype)]
        return reason_to_leave(ops.mm.default, given, features=features, device="cpu")

    assert (reason() is not None) == is_left
    with myops.use(batch_invariant=True):
        assert reason() is None


@pytest.mark.parametrize(
    "rows, length, is_left", [(127, 20_000, True), (128, 20_000, False), (2, 16_384, False)]
)
def test_the_gradient_of_a_layer_norm_of_few_long_rows_is_left(rows, length, is_left):
    x, statistic, weight = empty(rows, length), empty(rows, 1), empty(length)
    given = [x, x, [length], statistic, statistic, weight, weight, [True] * 3]
    reason = reason_to_leave(ops.native_layer_norm_backward.default, given, device="cpu")
    assert (reason is not None) == is_left
    frozen = [*given[:-1], [True, False, False]]
    assert reason_to_leave(ops.native_layer_norm_backward.default, frozen, device="cpu") is None
    forward = [x, [length], weight, weight, 1e-5]
    assert reason_to_leave(ops.native_layer_norm.default, forward, device="cpu") is None


@pytest.mark.parametrize(
    "shape, dtype, is_left",
    [
        ((100, 400), float32, True),
        ((10, 50_000), float64, True),
        ((100, 400), bfloat16, False),
        ((10, 400), float32, False),
        ((2, 70_000), float32, False),
        ((9000, 1000), float32, False),
    ],
)
def test_the_gradient_of_softmax_is_left_where_memory_bounds_both(shape, dtype, is_left):
    given = [empty(*shape, dtype=dtype)] * 2 + [-1, dtype]
    reason = reason_to_leave(ops._softmax_backward_data.default, given, device="cpu")
    assert (reason is not None) == is_left


def test_mkl_gets_no_operand_that_is_rich_in_subnormals(on_intel):
    def reason(*given):
        return reason_to_leave(ops.mm.default, given, features=SKYLAKE, device="cpu")

    assert "unless an operand is rich" in reason(empty(512, 1024), empty(1024, 512))
    plain = torch.randn(512, 1024)
    tails = ops.gelu(plain * 4 - 9)
    freed = tails.clone()
    freed.untyped_storage().resize_(0)
    assert reason(plain, plain.T) and reason(freed, plain.T)
    assert reason(tails, plain.T) is None and reason(plain, tails.T) is None


def test_no_processor_is_pretended_whose_instructions_would_not_run():
    for features in (["myops:neon", "myops:avx512_bf16"], []):
        with pytest.raises(ValueError, match="cannot run"):
            torch.ops._myops.pretend_processor(features)


@pytest.mark.parametrize(
    "features, name, dtype, is_left",
    [
        (SSE2, "tanh", float32, True),
        (SSE2, "tanh", bfloat16, False),
        (SSE2, "sqrt", float32, False),
        (ZEN3, "erf", float64, True),
        (["myops:avx2"], "erf", float64, False),
        (ZEN3, "erfc", float32, False),
        (HASWELL, "erfc", float32, True),
        (SKYLAKE, "exp", float32, False),
        (ZEN3, "exp", float32, False),
        (HASWELL, "exp", float32, True),
        (HASWELL, "exp", bfloat16, False),
        (SKYLAKE, "erf", float32, False),
        (GRAVITON2, "erf", float32, False),
    ],
)
def test_transcendentals(features, name, dtype, is_left):
    given = [empty(1 << 16, dtype=dtype)]
    reason = reason_to_leave(getattr(ops, name).default, given, features=features, device="cpu")
    assert bool(reason) == is_left


def test_cuda_gets_only_what_aten_lacks_unless_asked():
    assert "cuda=True" in product(SKYLAKE, float32, device="cuda")
    assert product(SKYLAKE, int32, device="cuda") is None
    assert product(SAPPHIRE_RAPIDS, bfloat16, device="cuda", cuda=True) is None
    on_gpu = {"features": SKYLAKE, "device": "cuda"}
    assert "cuda=True" in reason_to_leave(ops.neg.default, [empty(9, dtype=int32)], **on_gpu)
    softmax = ops._softmax.default, [empty(9), 0, False]
    assert "cuda=True" in reason_to_leave(*softmax, **on_gpu)
    assert reason_to_leave(*softmax, cuda=True, **on_gpu) is None
    pooling = ops.max_pool2d.default, [empty(1, 1, 4, 4), [2]]
    assert reason_to_leave(*pooling, cuda=True, **on_gpu) == "no kernel for this device"


def test_float16_accumulation_is_atens():
    on_gpu = {"device": "cuda", "cuda": True}
    with support.matmul_setting("allow_fp16_accumulation", True):
        assert "allow_fp16_accumulation" in product(SKYLAKE, torch.float16, **on_gpu)
        assert product(SKYLAKE, bfloat16, **on_gpu) is None


def test_empty_lists():
    assert reason_to_leave(ops.sum.dim_IntList, [empty(9), []], device="cpu") is None
    assert reason_to_leave(ops.cat.default, [[]]) == "invalid arguments"


def test_the_kernels_own_refusals_count():
    square = torch.ones(2, 2)
    assert reason_to_leave(ops.mm.default, [square, torch.ones(3, 2)]) == "invalid arguments"
    assert reason_to_leave(ops.mm.default, [square.bool()] * 2) == "unsupported dtype"
    assert "not strided" in reason_to_leave(ops.mm.default, [square.to_sparse(), square])


def convolution(features, dtype, size, kernel, last=False, groups=1, stride=1, gradients=None):
    layout = torch.channels_last if last else torch.contiguous_format
    input, weight = (empty(*own, dtype=dtype).to(memory_format=layout) for own in (size, kernel))
    geometry = [stride], [kernel[-1] // 2], [1], False, [0], groups
    overload, given = ops.convolution.default, (input, weight, None, *geometry)
    if gradients:
        overload, given = ops.convolution_backward.default, (overload(*given), *given, gradients)
    return reason_to_leave(overload, given, features=features, device="cpu")


@pytest.mark.parametrize(
    "features, left",
    [
        (ZEN3, set()),
        (SKYLAKE, set()),
        (ZEN4, {bfloat16}),
        (SAPPHIRE_RAPIDS, {bfloat16, float16}),
        (SSE2, {float32}),
        (GRAVITON3, {bfloat16, float32}),
    ],
)
def test_convolutions_by_processor(features, left):
    sizes = (1, 128, 28, 28), (128, 128, 3, 3)
    dtypes = (bfloat16, float16, float32, float64)
    assert {dtype for dtype in dtypes if convolution(features, dtype, *sizes)} == left
    assert convolution(features, bfloat16, sizes[0], (128, 1, 3, 3), groups=128) is None
    with torch.backends.mkldnn.flags(enabled=False):
        assert not any(convolution(features, dtype, *sizes) for dtype in dtypes)


@pytest.mark.parametrize(
    "size, kernel, options, is_left",
    [
        ((1, 64, 56, 56), (64, 64, 3, 3), {}, False),
        ((8, 64, 56, 56), (64, 64, 3, 3), {"last": True}, False),
        ((8, 64, 56, 56), (64, 64, 3, 3), {"last": True, "gradients": [True] * 3}, False),
        ((8, 64, 56, 56), (64, 64, 3, 3), {"last": True, "stride": 2}, True),
        ((1, 256, 14, 14), (256, 256, 5, 5), {"last": True}, False),
        ((8, 256, 56, 56), (64, 256, 1, 1), {"last": True}, False),
        ((1, 64, 56, 56), (3, 64, 3, 3), {}, False),
        ((1, 64, 56, 56), (3, 64, 3, 3), {"last": True}, False),
        ((1, 128, 56, 56), (128, 4, 3, 3), {"groups": 32}, False),
        (
            (1, 128, 56, 56),
            (128, 4, 3, 3),
            {"groups": 32, "gradients": [True, False, False]},
            False,
        ),
        ((1, 128, 56, 56), (128, 4, 3, 3), {"groups": 32, "gradients": [True] * 3}, True),
        ((1, 3, 224, 224), (64, 3, 7, 7), {"gradients": [True] * 3}, False),
        # oneDNN kills the process on this gradient.
        ((8, 8, 224, 224), (96, 8, 1, 1), {"last": True, "stride": 2}, True),
        (
            (8, 8, 224, 224),
            (96, 8, 1, 1),
            {"last": True, "stride": 2, "gradients": [True] * 3},
            False,
        ),
    ],
)
def test_convolutions_by_shape(size, kernel, options, is_left):
    assert (convolution(SKYLAKE, float32, size, kernel, **options) is not None) == is_left
    assert convolution(ZEN3, bfloat16, size, kernel, **options) is None
    with myops.use(batch_invariant=True):
        assert convolution(SKYLAKE, float32, size, kernel, **options) is None


def test_float64_convolutions_that_are_one_product_of_mkls():
    pointwise, stem = ((1, 64, 28, 28), (64, 64, 1, 1)), ((1, 3, 64, 64), (64, 3, 7, 7))
    assert convolution(SKYLAKE, float64, *pointwise) and not convolution(ZEN3, float64, *pointwise)
    assert convolution(ZEN3, float64, *stem) is None
    assert convolution(ZEN3, float64, *stem, gradients=[True] * 3)
