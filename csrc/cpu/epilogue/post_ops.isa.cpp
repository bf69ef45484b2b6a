// A layer's post-ops: in one pass over a tile, or in two around an activation other than relu.
#include "cpu/epilogue/epilogue.h"
#include "cpu/pointwise/kernels.h"
#include "cpu/ukernels/vectors.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {
namespace {

template <class L>
void activate(Activation activation, void* acc, int64_t count) {
  constexpr DType kDType = kIsFloat<L> ? DType::Float : DType::Double;
  const auto of = [](Function function) { return float_kernel(function, kDType).run; };
  // In the order of `Activation`.
  static const decltype(MapKernel::run) kRuns[] = {nullptr,
                                                   nullptr,
                                                   of(Function::Gelu),
                                                   of(Function::GeluTanh),
                                                   of(Function::Silu),
                                                   of(Function::Sigmoid),
                                                   of(Function::Tanh)};
  kRuns[static_cast<int>(activation)](acc, &acc, 0, count);
}

template <class T, bool ByRows>
void apply(const PostOps& ops, const Matrices& result, const Tile& tile) {
  using L = WideLane<T>;
  using V = Vec<L>;
  const int64_t batch = tile.batch, row = tile.rows.first, col = tile.cols.first;
  const int64_t rows = tile.rows.count, cols = tile.cols.count, acc_stride = tile.acc_stride;
  L* const acc = as<L>(tile.acc);
  T* const out = &result.at<T>(batch, row, col);
  const T* const residual = ops.residual.data ? &ops.residual.at<T>(batch, row, col) : nullptr;
  const int64_t out_stride = result.row_stride, residual_stride = ops.residual.row_stride;
  const bool adds_first = residual && ops.residual_op == ResidualOp::AddBeforeActivation,
             adds = residual && ops.residual_op == ResidualOp::AddAfterActivation,
             multiplies = residual && ops.residual_op == ResidualOp::MultiplyAfterActivation;
  const bool is_relu = ops.activation == Activation::Relu,
             activates = !is_relu && ops.activation != Activation::None;
  const V floor = splat<V>(is_relu ? 0 : -std::numeric_limits<L>::infinity());

  const auto write = [&](V value, int64_t r, int64_t at, auto... partial) MYOPS_LAMBDA {
    if (adds) value += load_as<V>(residual + r * residual_stride + at, partial...);
    if (multiplies) value *= load_as<V>(residual + r * residual_stride + at, partial...);
    store_as(out + r * out_stride + at, value, partial...);
  };
  each_vector<V>(cols, [&](int64_t at, auto... partial) MYOPS_LAMBDA {
    const auto read = [&](const Matrices& operand, int64_t r, L neutral) MYOPS_LAMBDA {
      if (!operand.data) return splat<V>(neutral);
      return operand.dtype == result.dtype
                 ? load_as<V>(&operand.at<T>(batch, r, col + at), partial...)
                 : load_as<V>(&operand.at<L>(batch, r, col + at), partial...);
    };
    V scale = read(ops.scale, 0, 1), bias = read(ops.bias, 0, -0.0);
    for (int64_t r = 0; r < rows; ++r) {
      if (ByRows) scale = read(ops.scale, row + r, 1), bias = read(ops.bias, row + r, -0.0);
      L* const sum = acc + r * acc_stride + at;
      V value = mul_add(load_as<V>(sum, partial...), scale, bias);
      if (adds_first) value += load_as<V>(residual + r * residual_stride + at, partial...);
      activates ? store_as(sum, value, partial...) : write(max(floor, value), r, at, partial...);
    }
  });
  if (!activates) return;
  activate<L>(ops.activation, acc, rows * acc_stride);
  for (int64_t r = 0; r < rows; ++r) {
    each_vector<V>(cols, [&](int64_t at, auto... partial) MYOPS_LAMBDA {
      write(load_as<V>(acc + r * acc_stride + at, partial...), r, at, partial...);
    });
  }
}

}  // namespace

PostOpsKernel post_ops_kernel(DType out, bool by_rows) {
  return visit_float(out, [&](auto tag) -> PostOpsKernel {
    using T = typename decltype(tag)::type;
    return by_rows ? apply<Computed<T>, true> : apply<T, false>;
  });
}

}  // namespace myops::MYOPS_ISA
