// A layer's whole epilogue for a result with contiguous rows: in one pass over a tile, or in two
// around an activation other than relu.
#include "cpu/gemm/wide.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {
namespace {

template <class T>
void finish_fused(const FusedRows& own, int64_t row, int64_t col, void* wide_sums,
                  int64_t sums_stride, int64_t rows, int64_t cols) {
  using L = WideLane<T>;
  using V = Vec<L>;
  L* const sums = static_cast<L*>(wide_sums);
  T* const out = &own.out.at<T>(0, row, col);
  const T* const residual = own.residual.data ? &own.residual.at<T>(0, row, col) : nullptr;
  const int64_t out_stride = own.out.row_stride, residual_stride = own.residual.row_stride;
  const bool adds_first = residual && own.joining == Joining::AddedFirst,
             adds = residual && own.joining == Joining::Added,
             multiplies = residual && own.joining == Joining::Multiplied;
  const bool activates = own.activate;
  const V floor = splat<V>(own.is_rectified ? 0 : -std::numeric_limits<L>::infinity());

  const auto write = [&](V value, int64_t r, int64_t at, auto... partial) MYOPS_LAMBDA {
    if (adds) value += load_as<V>(residual + r * residual_stride + at, partial...);
    if (multiplies) value *= load_as<V>(residual + r * residual_stride + at, partial...);
    store_as(out + r * out_stride + at, value, partial...);
  };
  each_vector<V>(cols, [&](int64_t at, auto... partial) MYOPS_LAMBDA {
    const auto per_column = [&](const Matrices& row_of, L neutral) MYOPS_LAMBDA {
      if (!row_of.data) return splat<V>(neutral);
      return row_of.dtype == own.out.dtype ? load_as<V>(as<T>(row_of.data) + col + at, partial...)
                                           : load_as<V>(as<L>(row_of.data) + col + at, partial...);
    };
    const V scale = per_column(own.scale, 1), bias = per_column(own.bias, -0.0);
    for (int64_t r = 0; r < rows; ++r) {
      L* const sum = sums + r * sums_stride + at;
      V value = mul_add(load_as<V>(sum, partial...), scale, bias);
      if (adds_first) value += load_as<V>(residual + r * residual_stride + at, partial...);
      activates ? store_as(sum, value, partial...) : write(max(floor, value), r, at, partial...);
    }
  });
  if (!activates) return;
  own.activate(sums, rows * sums_stride);
  for (int64_t r = 0; r < rows; ++r) {
    each_vector<V>(cols, [&](int64_t at, auto... partial) MYOPS_LAMBDA {
      write(load_as<V>(sums + r * sums_stride + at, partial...), r, at, partial...);
    });
  }
}

}  // namespace

FusedRows::Kernel fused_rows_kernel(DType dtype) {
  return dtype == DType::Float    ? finish_fused<float>
         : dtype == DType::Double ? finish_fused<double>
         : dtype == DType::Half   ? finish_fused<Half>
                                  : finish_fused<BFloat16>;
}

}  // namespace myops::MYOPS_ISA
