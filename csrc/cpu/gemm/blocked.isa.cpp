// Packing and tile kernels for every dtype.
//
// A complex product runs on the real kernel: a row of A stays (re, im, ...), and each row of B is
// followed by i times itself.
#include "cpu/gemm/abreast.h"
#include "cpu/gemm/pack.h"
#include "cpu/gemm/tile.h"

namespace myops::MYOPS_ISA {
namespace {

template <class L>
struct AddSquaredDifference {
  using Operand = L;
  using Sum = L;
  static constexpr int kValues = 1;
  static MYOPS_INLINE Vec<L> apply(Vec<L> a, Vec<L> b, Vec<L> sum) {
    return mul_add(a - b, a - b, sum);
  }
};

template <class T>
void pack_a(void* block, int64_t row_bytes, const Matrices& a, int64_t rows, int count) {
  using L = WideLane<T>;
  widen_block<T>(static_cast<L*>(block), row_bytes / sizeof(L), a, rows, count);
}

template <class T>
void pack_b(void* panel, const Matrices& b, int cols, int count) {
  using L = WideLane<T>;
  constexpr int kStride = kParts<T> * kPanelStride<L>;
  L* first = static_cast<L*>(panel);
  widen_block<T>(first, kStride, b, count, cols);
  if constexpr (kIsComplex<T>) {
    for (L* row = first; row < first + count * kStride; row += kStride) {
      for (int lane = 0; lane < 2 * cols; lane += kLanes<L>) {
        store(row + kPanelStride<L> + lane, times_i(load<Vec<L>>(row + lane)));
      }
    }
  }
}

template <class T, template <class> class Step>
constexpr BlockedKernels kKernels = [] {
  using L = WideLane<T>;
  BlockedKernels kernels{};
  kernels.tile_rows = kTileRows;
  kernels.tile_cols = kPanelStride<L> / kParts<T>;
  kernels.vector_cols = kLanes<L> / kParts<T>;
  kernels.least_slice_depth = kRunLength / kParts<T>;
  kernels.depth_multiple = 1;
  kernels.a_bytes = kParts<T> * sizeof(L);
  kernels.b_bytes = kParts<T> * kTileVectors * kVectorBytes;
  kernels.packing_only_copies = std::is_same_v<T, L>;
  kernels.pack_a = pack_a<T>;
  kernels.pack_b = pack_b<T>;
  kernels.tile = tile<Step<L>, kParts<T>>;
  if constexpr (kIsHalfWidth<T> && std::is_same_v<Step<L>, MultiplyAdd<L>>)
    kernels.widening_tile = widening_tile<Step<L>, T>;
  if constexpr (std::is_floating_point_v<L> && !kIsComplex<T> &&
                std::is_same_v<Step<L>, MultiplyAdd<L>>) {
    kernels.abreast = abreast<Step<L>, T>;
  }
  return kernels;
}();

#if defined(__AVX2__)

// x86 multiplies 32 by 32 bits several times as fast as 64 by 64, and most int64 values are small.
struct MultiplyAddNarrow : MultiplyAdd<uint64_t> {
  using V = Vec<uint64_t>;
  static MYOPS_INLINE V apply(V a, V b, V sum) {
#if defined(__AVX512F__)
    return sum + V(_mm512_mul_epi32(__m512i(a), __m512i(b)));
#else
    return sum + V(_mm256_mul_epi32(__m256i(a), __m256i(b)));
#endif
  }
};

#if !defined(__AVX512F__)

// AVX2 has no 64-bit multiplication. One pass sums the low halves' products and another the cross
// terms, so that each needs one multiplication and one register per sum.
struct AddLowProduct : MultiplyAdd<uint64_t> {
  using V = Vec<uint64_t>;
  static MYOPS_INLINE V apply(V a, V b, V sum) {
    return sum + V(_mm256_mul_epu32(__m256i(a), __m256i(b)));
  }
};

struct AddCrossTerms : MultiplyAdd<uint64_t> {
  using V = Vec<uint64_t>;
  using Halves = Vec<uint32_t>;
  static MYOPS_INLINE V apply(V a, V b, V sum) {
    return V(Halves(sum) + Halves(a) * shuffle<SwapBlocks<1>>(Halves(b), Halves(b)));
  }
};

void wide_int64_tile(int rows, int cols, int count, const TileFactors& factors,
                     const TileSums& sums, Prefetch& prefetch) {
  using V = Vec<uint64_t>;
  V partial[kTileRows * kTileVectors] = {};
  char* const dense = reinterpret_cast<char*>(partial);
  Prefetch none;
  tile<AddCrossTerms>(rows, cols, count, factors,
                      {nullptr, dense, sizeof(V) * kTileVectors, nullptr, 0}, none);
  for (int i = 0; i < rows * kTileVectors; ++i) {
    partial[i] = (partial[i] + (partial[i] >> 32)) << 32;
    if (sums.earlier) partial[i] += load<V>(sums.earlier + i * sizeof(V));
  }
  TileSums rest = sums;
  rest.earlier = dense;
  tile<AddLowProduct>(rows, cols, count, factors, rest, prefetch);
}

#else

constexpr auto wide_int64_tile = tile<MultiplyAdd<uint64_t>>;

#endif

// Packing pads each row with zeros to a whole vector.
int fits_int32(const void* packed, int64_t rows, int64_t row_bytes, int count) {
  Vec<uint64_t> seen{};
  for (int64_t row = 0; row < rows; ++row) {
    for (int byte = 0; byte < count * 8; byte += kVectorBytes) {
      seen |= load<Vec<uint64_t>>(static_cast<const char*>(packed) + row * row_bytes + byte) +
              0x80000000;
    }
  }
  return sum_lanes(seen >> 32) == 0;
}

constexpr BlockedKernels kInt64Kernels = [] {
  BlockedKernels kernels = kKernels<uint64_t, MultiplyAdd>;
  kernels.tile = tile<MultiplyAddNarrow>;
  kernels.general_tile = wide_int64_tile;
  kernels.packing_only_copies = false;  // `summarize` reads the packed blocks
  kernels.summarize = fits_int32;
  kernels.suits_tile = [](int a_fits, int b_fits) { return a_fits && b_fits; };
  return kernels;
}();

#endif

}  // namespace

BlockedKernels blocked_kernels_for_bytes(DType a) {
  if (a == DType::Int8 && paired_byte_kernels()) return *paired_byte_kernels();
  BlockedKernels kernels = *blocked_kernels(a, Summand::Product);
  if (a == DType::Int8) {  // whose usual kernels keep no sign
    kernels.pack_a = pack_a<int8_t>, kernels.pack_b = pack_b<int8_t>;
    return kernels;
  }
  kernels.pack_b = [](void* panel, const Matrices& b, int cols, int count) {
    widen_transposed<float, int8_t>(static_cast<float*>(panel), kPanelStride<float>, b.data,
                                    b.col_stride, count, cols);
  };
  return kernels;
}

const BlockedKernels* blocked_kernels(DType dtype, Summand summand) {
#if defined(__AVX2__)
  if (dtype == DType::Int64 && summand == Summand::Product) return &kInt64Kernels;
#endif
  return visit_factor(dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr (!kIsComplex<T>) {
      if (summand == Summand::SquaredDifference) return &kKernels<T, AddSquaredDifference>;
    }
    return &kKernels<T, MultiplyAdd>;
  });
}

}  // namespace myops::MYOPS_ISA
