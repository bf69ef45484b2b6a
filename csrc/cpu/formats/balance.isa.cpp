// The passes of balance.cpp. Lanes are input features and no rounding is fused, so every
// instruction set finds the same balance.
#include "cpu/formats/format.h"
#include "cpu/formats/group_math.h"
#include "cpu/ukernels/pack.h"

namespace myops::MYOPS_ISA {
namespace {

using V = Vec<float>;
using I = Vec<int32_t>;
constexpr int N = kCount<V>;
constexpr int kRows = 16, kDepth = 256;  // of a block: a third of L1

// Calls body(row, first, values, count) for pieces of rows, widened and padded with zeros.
template <class T, class Body>
void each_piece(const Matrices& plain, int64_t rows, int64_t k, Body body) {
  alignas(kLineBytes) float block[kRows][kDepth];
  for (int64_t top = 0; top < rows; top += kRows) {
    for (int64_t first = 0; first < k; first += kDepth) {
      const int height = smaller(kRows, rows - top), count = smaller(kDepth, k - first);
      widen_block<T>(block[0], kDepth, plain.from(0, top, first), height, count);
      for (int r = 0; r < height; ++r) body(top + r, first, block[r], count);
    }
  }
}

template <class T>
void row_peaks(float* peaks, const Matrices& plain, int64_t rows, int64_t k) {
  each_piece<T>(plain, rows, k, [&](int64_t row, int64_t, const float* values, int count) {
    I largest = I(splat<V>(peaks[row]));
    for (int i = 0; i < count; i += N) largest = max(largest, size_of(load<V>(values + i)));
    peaks[row] = bit_cast<float>(largest_lane(largest));
  });
}

template <class T>
void column_sizes(float* squares, float* peaks, const Matrices& plain, const float* factors,
                  int64_t rows, int64_t k) {
  each_piece<T>(plain, rows, k, [&](int64_t row, int64_t first, const float* values, int count) {
    for (int64_t i = 0, at = first; i < count; i += N, at += N) {
      const V size = fabs(load<V>(values + i)) * factors[row];
      store(squares + at, load<V>(squares + at) + size * size);
      store(peaks + at, max(load<V>(peaks + at), size));
    }
  });
}

template <class T>
void row_squares(float* sums, const Matrices& plain, const float* factors, const float* of_columns,
                 int64_t rows, int64_t k) {
  each_piece<T>(plain, rows, k, [&](int64_t row, int64_t first, const float* values, int count) {
    constexpr int kParts = 16;  // the lanes of the widest vector
    V parts[kParts / N] = {};
    for (int i = 0; i < count; i += N) {
      const V size = load<V>(values + i) * factors[row] * load<V>(of_columns + first + i);
      parts[i % kParts / N] += size * size;
    }
    for (int span = kParts / N / 2; span > 0; span /= 2) {
      for (int i = 0; i < span; ++i) parts[i] += parts[i + span];
    }
    sums[row] += sum_lanes(parts[0]);
  });
}

}  // namespace

BalanceKernels balance_kernels(DType dtype) {
  return visit_narrow_float(dtype, [](auto tag) {
    using T = typename decltype(tag)::type;
    return BalanceKernels{row_peaks<T>, column_sizes<T>, row_squares<T>};
  });
}

}  // namespace myops::MYOPS_ISA
