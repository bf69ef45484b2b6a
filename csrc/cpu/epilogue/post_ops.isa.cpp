// A layer's post-ops: in one pass over a tile, or in two around a costly activation.
#include "cpu/epilogue/epilogue.h"
#include "cpu/epilogue/piecewise.h"
#include "cpu/pointwise/staging.h"
#include "cpu/ukernels/vectors.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {
namespace {

template <class L>
void activate(Activation activation, L* acc, int64_t count) {
  constexpr DType kDType = kIsFloat<L> ? DType::Float : DType::Double;
  const auto of = [](Function function) { return float_kernel(function, kDType); };
  // In the order of `Activation`.
  static const MapKernel kKernels[] = {of(Function::Gelu), of(Function::GeluTanh),
                                       of(Function::Silu), of(Function::Sigmoid),
                                       of(Function::Tanh)};
  const void* const input = acc;
  cpu::run_kernel(kKernels[activation - Activation::Gelu], sizeof(L), reinterpret_cast<char*>(acc),
                  &input, /*arity=*/1, /*constants=*/0, count);
}

// Gelu stands for all costly activations.
template <class T, bool ByRows, Activation::Kind Kind, bool HasResidual>
void apply(const PostOps& ops, const Matrices& result, const Tile& tile) {
  using L = WideLane<T>;
  using V = Vec<L>;
  constexpr bool kIsCostly = Kind == Activation::Gelu;
  const int64_t batch = tile.batch, row = tile.rows.first, col = tile.cols.first;
  const int64_t rows = tile.rows.count, cols = tile.cols.count, acc_stride = tile.acc_stride;
  L* const acc = as<L>(tile.acc);
  T* const out = &result.at<T>(batch, row, col);
  const T* const residual = HasResidual ? &ops.residual.at<T>(batch, row, col) : nullptr;
  const int64_t out_stride = result.row_stride, residual_stride = ops.residual.row_stride;
  const bool adds_first = HasResidual && ops.residual_op == ResidualOp::AddBeforeActivation,
             multiplies = ops.residual_op == ResidualOp::MultiplyAfterActivation;
  const V slope = splat<V>(ops.activation.slope);

  // A scale or a bias.
  struct Vector {
    const char* data;
    int64_t row_bytes;
    bool is_wide;
  };
  const auto vector_of = [&](const Matrices& operand) MYOPS_LAMBDA {
    const bool is_wide = !kIsHalfWidth<T> || operand.dtype != result.dtype;
    const int64_t size = is_wide ? sizeof(L) : sizeof(T),
                  row_bytes = ByRows * operand.row_stride * size;
    return Vector{operand.data
                      ? operand.data + (batch * operand.batch_stride + col) * size + row * row_bytes
                      : nullptr,
                  row_bytes, is_wide};
  };
  const Vector scales = vector_of(ops.scale), biases = vector_of(ops.bias);

  const auto write = [&](V value, int64_t r, int64_t at, auto... partial) MYOPS_LAMBDA {
    if (HasResidual && !adds_first) {
      const V other = load_as<V>(residual + r * residual_stride + at, partial...);
      value = multiplies ? value * other : value + other;
    }
    store_as(out + r * out_stride + at, value, partial...);
  };
  each_vector<V>(cols, [&](int64_t at, auto... partial) MYOPS_LAMBDA {
    const auto read = [&](const Vector& vector, int64_t r, L neutral) MYOPS_LAMBDA {
      if (!vector.data) return splat<V>(neutral);
      const char* const first = vector.data + r * vector.row_bytes;
      return vector.is_wide ? load_as<V>(as<L>(first) + at, partial...)
                            : load_as<V>(as<T>(first) + at, partial...);
    };
    V scale = read(scales, 0, 1), bias = read(biases, 0, -0.0);
    for (int64_t r = 0; r < rows; ++r) {
      if (ByRows) scale = read(scales, r, 1), bias = read(biases, r, -0.0);
      L* const sum = acc + r * acc_stride + at;
      V value = mul_add(load_as<V>(sum, partial...), scale, bias);
      if (adds_first) value += load_as<V>(residual + r * residual_stride + at, partial...);
      kIsCostly ? store_as(sum, value, partial...)
                : write(piecewise<Kind>(value, slope), r, at, partial...);
    }
  });
  if (!kIsCostly) return;
  activate<L>(ops.activation, acc, rows * acc_stride);
  for (int64_t r = 0; r < rows; ++r) {
    each_vector<V>(cols, [&](int64_t at, auto... partial) MYOPS_LAMBDA {
      write(load_as<V>(acc + r * acc_stride + at, partial...), r, at, partial...);
    });
  }
}

}  // namespace

PostOpsKernel post_ops_kernel(DType out, const PostOps& ops, bool by_rows) {
  return visit_float(out, [&](auto tag) {
    using T = typename decltype(tag)::type;
    return with_piecewise(ops.activation, [&](auto kind) -> PostOpsKernel {
      if (by_rows)
        return ops.residual.data ? apply<Computed<T>, true, kind, true>
                                 : apply<Computed<T>, true, kind, false>;
      return ops.residual.data ? apply<T, false, kind, true> : apply<T, false, kind, false>;
    });
  });
}

}  // namespace myops::MYOPS_ISA
