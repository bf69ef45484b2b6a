"""Small generated calls of the routed and packed operators, against ATen in float64."""

import math
from dataclasses import dataclass, field

import support
import torch
from convolutions import laid_out, significant_strides, small_integers
from row_calls import as_tuple, assert_near
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from myops.testing import inputs

ours, aten = torch.ops.myops, torch.ops.aten
SIZES = (0, 1, 1, 2, 2, 3, 3, 4, 5, 8, 9, 16, 17)


@dataclass
class RoutedCall:
    name: str
    arguments: list
    options: dict = field(default_factory=dict)
    scale: float = 1  # of the terms, where they may exceed the result
    exact: object = None  # the right results, if ATen cannot give them in float64

    def run(self, side, convert=inputs.replica):
        given, options = tree_map_only(Tensor, convert, (self.arguments, self.options))
        return as_tuple(getattr(side, self.name)(*given, **options)), given

    def __str__(self):
        shown = tree_map_only(
            Tensor, lambda t: f"<{t.dtype} {tuple(t.shape)} {t.stride()}>", self.arguments
        )
        return f"{self.name}{shown} {list(self.options.items())}"


def _shape(rng, least_dims, least_size=0):
    shape = [max(rng.choice(SIZES), least_size) for _ in range(rng.randint(least_dims, 4))]
    if shape and math.prod(shape) < 60 and rng.random() < 0.2:
        shape[rng.randrange(len(shape))] = rng.randint(18, 300)
    return shape


def _tensor(rng, shape, dtype):
    return inputs.tensor(rng, shape, dtype, rng.choice(inputs.LAYOUTS))


def _optional(rng, shape, dtype):
    return _tensor(rng, shape, dtype) if rng.random() < 0.7 else None


def softmax(rng, dtype):
    x, name = _tensor(rng, _shape(rng, 0), dtype), rng.choice(["_softmax", "_log_softmax"])
    dim = rng.randrange(-max(x.dim(), 1), max(x.dim(), 1))
    if rng.random() < 0.5:
        return RoutedCall(name, [x, dim, False])
    result = getattr(aten, name)(x, dim, False)
    scale = 9 * (x.size(dim) if x.dim() else 1)
    return RoutedCall(name + "_backward_data", [x, result, dim, dtype], scale=scale)


def norm(rng, dtype):
    x = _tensor(rng, _shape(rng, 2, 1), dtype)
    row, kind = list(x.shape[rng.randrange(x.dim()) :]), rng.random()
    if kind < 0.4:
        parameters = [_optional(rng, row, dtype) for _ in range(2)]
        return RoutedCall("native_layer_norm", [x, row, *parameters, 0.01], scale=9)
    if kind < 0.6:
        return RoutedCall("rms_norm", [x, row, _optional(rng, row, dtype), 0.01])
    batch, channels, *pixels = x.shape
    groups = rng.choice([own for own in (1, 2, 3, channels) if channels % own == 0])
    parameters = [_tensor(rng, [channels], dtype).contiguous() for _ in range(2)]
    x = x.contiguous(memory_format=torch._prims_common.suggest_memory_format(x))  # as ATen needs
    sizes = [batch, channels, math.prod(pixels), groups]
    return RoutedCall("native_group_norm", [x, *parameters, *sizes, 0.01], scale=9)


def layer_norm_backward(rng, dtype):
    """With wide parameters, so that the statistics are not rounded to 16 bits."""
    x, wide = _tensor(rng, _shape(rng, 1, 1), dtype), torch.promote_types(dtype, torch.float32)
    row, gradient = list(x.shape[-1:]), _tensor(rng, x.shape, dtype)
    weight, bias = (_tensor(rng, row, wide) for _ in range(2))
    statistics = [
        own.to(wide) for own in aten.native_layer_norm(x.double(), row, None, None, 1)[1:]
    ]
    wanted = [rng.random() < 0.7 for _ in range(3)]
    scale = 81 * max(9, x.numel() // row[0])
    given = [gradient, x, row, *statistics, weight, bias, wanted]
    return RoutedCall("native_layer_norm_backward", given, scale=scale)


def reduction(rng, dtype):
    name = rng.choice(["sum", "mean", "var", "var_mean"])
    x = _tensor(rng, _shape(rng, 0, int(name != "sum")), dtype)
    dims, options = rng.sample(range(x.dim()), rng.randint(0, x.dim())), {}
    options["keepdim"] = rng.random() < 0.5
    if name.startswith("var"):
        options["correction"] = rng.choice([0, 0.5])
    terms = math.prod(x.size(d) for d in dims or range(x.dim())) if name == "sum" else 1
    return RoutedCall(name, [x, dims], options, scale=4 * terms)


def activation(rng, dtype):
    name, x = rng.choice(["gelu", "silu"]), _tensor(rng, _shape(rng, 0), dtype)
    options = {"approximate": rng.choice(["none", "tanh"])} if name == "gelu" else {}
    if rng.random() < 0.5:
        return RoutedCall(name, [x], options)
    return RoutedCall(name + "_backward", [_tensor(rng, x.shape, dtype), x], options, scale=9)


def attention(rng, dtype):
    batch, heads, queries, keys, size = (max(rng.choice(SIZES), 1) for _ in range(5))
    q, k, v = (
        torch.randn(min(batch, 2), length, min(heads, 3), size).to(dtype).transpose(1, 2)
        for length in (queries, keys, keys)
    )
    options = {"is_causal": rng.random() < 0.3, "scale": rng.choice([None, 0.3])}
    if not options["is_causal"] and rng.random() < 0.5:
        options["attn_mask"] = torch.randn(rng.choice([1, queries]), keys).to(dtype)
    return RoutedCall("_scaled_dot_product_flash_attention_for_cpu", [q, k, v], options, scale=4)


def convolution(rng, dtype):
    dims, groups, is_transposed = rng.randint(1, 2), rng.choice([1, 1, 2, 5]), rng.random() < 0.3
    channels, filters = (max(rng.choice(SIZES), 1) for _ in range(2))
    taps, stride, dilation = ([rng.randint(1, 3) for _ in range(dims)] for _ in range(3))
    padding = [rng.randint(0, 1) for _ in range(dims)]
    sides = [rng.randint(7, 12) for _ in range(dims)]
    kinds = (groups * channels, filters) if is_transposed else (groups * filters, channels)
    x = laid_out(small_integers(rng.randint(1, 2), groups * channels, *sides, dtype=dtype), rng)
    weight = laid_out(small_integers(*kinds, *taps, dtype=dtype), rng)
    geometry = [stride, padding, dilation, is_transposed, [0] * dims, groups]
    return RoutedCall(
        "convolution", [x, weight, _optional(rng, [groups * filters], dtype), *geometry]
    )


def pooling(rng, dtype):
    x = _tensor(rng, [rng.randint(1, 2), rng.randint(1, 9), *rng.choices(range(4, 20), k=2)], dtype)
    taps, stride = ([rng.randint(1, 4) for _ in range(2)] for _ in range(2))
    padding = [rng.randint(0, own // 2) for own in taps]
    return RoutedCall(
        "max_pool2d_with_indices", [x, taps, stride, padding, [1], rng.random() < 0.5]
    )


def batch_norm(rng, dtype):
    x = _tensor(rng, _shape(rng, 2, 1), dtype)
    mean, variance = (_tensor(rng, x.shape[1:2], dtype) for _ in range(2))
    parameters = [_optional(rng, x.shape[1:2], dtype) for _ in range(2)]
    given = [x, *parameters, mean, variance.abs(), False, 0.1, 1]
    return RoutedCall("native_batch_norm", given, scale=162)


def layer(rng, dtype):
    """Operators that ATen lacks, or has no float64 for."""
    m, k, n = (max(rng.choice(SIZES), 1) for _ in range(3))
    x, weight, bias = (_tensor(rng, shape, dtype) for shape in ([m, k], [n, k], [n]))
    a, b = (torch.randint(-128, 128, (rows, k), dtype=torch.int8) for rows in (m, n))
    kind = rng.random()
    if kind < 0.2:
        return RoutedCall("_int_mm", [a, b.T], exact=a.int() @ b.int().T)
    if kind < 0.4 and dtype != torch.float64:
        exact = x.double() @ b.double().T * (bias / 99).double()
        return RoutedCall("_weight_int8pack_mm", [x, b, bias / 99], scale=99 * k, exact=exact)
    exact = torch.addmm(bias.double(), x.double(), weight.double().T).relu()
    given = [x, ours.pack_weight(weight), bias, n, "relu", None]
    return RoutedCall("packed_linear", given, scale=81 * k, exact=exact)


def packed_convolution(rng, dtype):
    x, weight, bias, *geometry = convolution(rng, dtype).arguments
    exact = aten.convolution(*tree_map_only(Tensor, Tensor.double, (x, weight, bias)), *geometry)
    packed = ours.pack_weight(weight.movedim(1, -1).flatten(1))
    given = [x, packed, bias, list(weight.shape), *geometry, rng.random() < 0.5, "relu6"]
    return RoutedCall("packed_convolution", given, scale=99, exact=exact.clamp(0, 6))


def quantized_layer(rng, dtype):
    """Against the stored weight, so that only the input's rounding counts."""
    dtype = torch.float32 if dtype == torch.float64 else dtype
    m, n = (max(rng.choice(SIZES), 1) for _ in range(2))
    k, bits = rng.choice([1, 7, 32, 63, 64, 65, 130, 200]), rng.choice([16, 8, 4])
    x, weight = _tensor(rng, [m, k], dtype), torch.randn(n, k)
    packed = ours.quantize_weight(weight, bits)
    stored = ours.unpack_weight(packed, n, k, None, torch.float32).double()
    norms = x.double().norm(dim=1).max() * stored.norm(dim=1).max()
    given, rounding = [x, packed, None, n, "none", None], (3.5e-4 if bits == 16 else 0.02) * norms
    scale = rounding / (8 * torch.finfo(torch.float32).eps)  # of which `_check` allows 8 roundings
    return RoutedCall("packed_linear", given, scale=float(scale), exact=x.double() @ stored.T)


def grouped_product(rng, dtype):
    dtype = torch.float32 if dtype == torch.float64 else dtype
    counts = [rng.choice(SIZES) for _ in range(rng.randint(1, 4))]
    k, n = (8 * rng.randint(1, 5) for _ in range(2))
    x, weights = (
        small_integers(sum(counts) + 1, k, dtype=dtype),
        small_integers(len(counts), k, n, dtype=dtype),
    )
    counts[-1] += 1
    exact = torch.cat(
        [rows.double() @ w.double() for rows, w in zip(x.split(counts), weights, strict=True)]
    )
    weights = weights.mT.contiguous().mT if rng.random() < 0.5 else weights
    return RoutedCall(
        "_grouped_mm", [x, weights, torch.tensor(counts).cumsum(0).int()], exact=exact
    )


def embedding_backward(rng, dtype):
    gradient, rows = _tensor(rng, _shape(rng, 1, 1), dtype), rng.randint(1, 9)
    # Rows are added in order, as in ATen. Integers make those sums exact, in any layout.
    gradient.new_empty(0).set_(gradient.untyped_storage()).round_()
    indices = torch.randint(rows, gradient.shape[:-1])
    given = [gradient, indices, rows, rng.randrange(-1, rows), rng.random() < 0.3]
    return RoutedCall("embedding_dense_backward", given)


KINDS = (
    *[softmax, norm, reduction] * 2,
    *(layer_norm_backward, activation, attention, convolution, pooling, batch_norm, layer),
    *(packed_convolution, quantized_layer, grouped_product, embedding_backward),
)


def generate(rng):
    torch.default_generator.manual_seed(rng.getrandbits(62))
    return rng.choice(KINDS)(rng, rng.choice(inputs.FLOATS))


def _layouts(results):
    return [
        None if own is None else (own.shape, own.dtype, own.numel() and significant_strides(own))
        for own in results
    ]


def _check(call):
    results, given = call.run(ours)
    for before, after in zip(tree_leaves(call.arguments), tree_leaves(given), strict=True):
        assert not torch.is_tensor(before) or inputs.has_same_memory(before, after), "input changed"
    assert _layouts(call.run(ours, lambda t: inputs.replica(t, "meta"))[0]) == _layouts(results)
    if call.exact is None:
        assert _layouts(results) == _layouts(call.run(aten)[0]), "the layouts are not ATen's"
        rights = call.run(aten, lambda t: t.double() if t.is_floating_point() else t)[0]
    else:
        rights = (call.exact,)
    for own, right in zip(results, rights, strict=True):
        if own is None or not own.numel():
            continue
        if not own.is_floating_point():
            support.assert_same(own, right)
            continue
        # ATen's float64 is the judge, and less accurate than ours.
        roundings = 4096 if own.dtype == torch.float64 else 8
        assert_near(own, right, right.abs().max().clamp(min=call.scale), roundings)


def check(call):
    try:
        _check(call)
    except (AssertionError, RuntimeError) as error:
        raise AssertionError(
            f"{(str(error) or 'differs').splitlines()[0][:400]}\n  in {call}"
        ) from error
    return True
