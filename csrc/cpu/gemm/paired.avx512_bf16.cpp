// bfloat16 products on vdpbf16ps. A 32-bit lane holds the values for k and k + 1, so that packing
// and tiles keep float32's shapes and a step does twice the work.
#include "cpu/gemm/pack.h"
#include "cpu/gemm/tile.h"

namespace myops::avx512_bf16 {
namespace {

using Pairs = Vec<uint32_t>;
using Floats = Vec<float>;
constexpr int N = kLanes<uint32_t>;

struct DotPairs {
  using Operand = uint32_t;
  using Sum = float;
  static MYOPS_INLINE Floats apply(Pairs a, Pairs b, Floats sum) {
    return _mm512_dpbf16_ps(sum, __m512bh(a), __m512bh(b));
  }
};

// vdpbf16ps as its specification spells it out, but with subnormals kept.
struct DotPairsExactly : DotPairs {
  static MYOPS_INLINE Floats apply(Pairs a, Pairs b, Floats sum) {
    sum = mul_add(Floats(a & 0xffff0000), Floats(b & 0xffff0000), sum);
    return mul_add(Floats(a << 16), Floats(b << 16), sum);
  }
};

// The pairs for k and k + 1 of up to N lines, when lines are adjacent in memory.
MYOPS_INLINE Pairs interleave(const uint16_t* first, int64_t k_stride, bool has_second,
                              int64_t lines) {
  const Pairs low = load_as<Pairs>(first, lines);
  return has_second ? low | load_as<Pairs>(first + k_stride, lines) << 16 : low;
}

uint32_t pair_at(const uint16_t* first, int64_t k_stride, bool has_second) {
  return first[0] | (has_second ? uint32_t{first[k_stride]} << 16 : 0);
}

void pack_a(void* block, int at, const Matrices& a, int64_t rows, int count) {
  constexpr int kStride = kBlockStride<uint32_t>;
  uint32_t* to = static_cast<uint32_t*>(block) + at / 2;
  const auto* from = reinterpret_cast<const uint16_t*>(a.data);
  if (a.col_stride == 1) {
    for (int64_t row = 0; row < rows; ++row) {
      widen_run(reinterpret_cast<uint16_t*>(to + row * kStride), from + row * a.row_stride, count);
    }
  } else if (a.row_stride == 1) {
    for (int64_t row = 0; row < rows; row += N) {
      const int64_t height = smaller(N, rows - row);
      for (int start = 0; start < count; start += 2 * N) {
        Pairs square[N] = {};
        for (int k = start; k < smaller(count, start + 2 * N); k += 2) {
          square[(k - start) / 2] =
              interleave(from + row + k * a.col_stride, a.col_stride, k + 1 < count, height);
        }
        transpose(square);
        for (int i = 0; i < height; ++i) store(to + (row + i) * kStride + start / 2, square[i]);
      }
    }
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      for (int k = 0; k < count; k += 2) {
        to[row * kStride + k / 2] =
            pair_at(from + row * a.row_stride + k * a.col_stride, a.col_stride, k + 1 < count);
      }
    }
  }
}

void pack_b(void* panel, int at, const Matrices& b, int cols, int count) {
  constexpr int kStride = kPanelStride<uint32_t>;
  uint32_t* to = static_cast<uint32_t*>(panel) + at / 2 * kStride;
  const auto* from = reinterpret_cast<const uint16_t*>(b.data);
  int k = 0;
  if (b.col_stride == 1) {
    for (; k < count; k += 2) {
      for (int col = 0; col < cols; col += N) {
        store(to + k / 2 * kStride + col, interleave(from + k * b.row_stride + col, b.row_stride,
                                                     k + 1 < count, smaller(N, cols - col)));
      }
    }
  } else if (b.row_stride == 1) {
    widen_transposed<uint32_t, uint32_t>(to, kStride, b.data, 2 * b.col_stride, count / 2, cols);
    k = count / 2 * 2;
  }
  for (; k < count; k += 2) {
    uint32_t* row = to + k / 2 * kStride;
    store(row + (cols - 1) / N * N, Pairs{});
    for (int col = 0; col < cols; ++col) {
      row[col] = pair_at(from + k * b.row_stride + col * b.col_stride, b.row_stride, k + 1 < count);
    }
  }
}

// The smallest biased exponent among the non-zero values.
int least_exponent(const void* packed, int64_t rows, int64_t row_bytes, int count) {
  using Values = Vec<uint16_t>;
  // Doubling drops the sign; subtracting one turns a zero into the largest key.
  const auto key = [](Values v) { return v + v - 1; };
  Values least = splat<Values>(0xffff);
  for (int64_t row = 0; row < rows; ++row) {
    const auto* run =
        reinterpret_cast<const uint16_t*>(static_cast<const char*>(packed) + row * row_bytes);
    int i = 0;
    for (; i + 2 * N <= count; i += 2 * N) least = min(least, key(load<Values>(run + i)));
    if (i < count) least = min(least, key(load_as<Values>(run + i, count - i)));
  }
  uint16_t result = 0xffff;
  for (int i = 0; i < 2 * N; ++i) result = min<uint16_t>(result, least[i]);
  return (result + 1) >> 8;
}

// Whether no subnormal can arise, which vdpbf16ps would flush: the last bit of a product is normal.
bool stays_normal(int a_exponent, int b_exponent) {
  return a_exponent > 0 && b_exponent > 0 && a_exponent + b_exponent >= 2 * 127 - 126 + 14;
}

constexpr BlockedKernels kKernels = {
    kTileRows,
    kPanelStride<uint32_t>,
    N,
    2 * kSteps,
    2,
    kBlockStride<uint32_t> * sizeof(uint32_t),
    kSteps * kTileVectors * kVectorBytes,
    pack_a,
    pack_b,
    tile<DotPairs, 1, 2>,
    tile<DotPairsExactly, 1, 2>,
    least_exponent,
    stays_normal,
};

}  // namespace

const BlockedKernels* paired_bfloat16_kernels() {
  return &kKernels;
}

}  // namespace myops::avx512_bf16
