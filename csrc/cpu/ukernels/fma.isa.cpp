// The rows that multiply and add one value of k in each step, for every dtype.
#include "cpu/ukernels/gemv.h"
#include "cpu/ukernels/pack_lifted.h"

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

template <class T, template <class> class Step = MultiplyAdd>
constexpr GemmConfig plain_row(const char* name, Operation operation) {
  GemmConfig config = config_of<T, Step<WideLane<T>>>(name, operation);
  if (!kIsComplex<T>)
    config.conversion = std::is_same_v<T, WideLane<T>> ? Conversion::None : Conversion::Widening;
  config.pack_a = pack_a<T>, config.pack_b = pack_b<T>;
  return config;
}

template <class T>
constexpr GemmConfig kProduct = [] {
  using L = WideLane<T>;
  GemmConfig config = plain_row<T>("fma", Operation::Product);
  config.skinny = skinny_kernels;
  if constexpr (std::is_floating_point_v<Computed<T>>) {
    add_gemv<MultiplyAdd<L>, T>(config);
    config.gemm_transposed = gemm<MultiplyAdd<L>, 1, Access::Columns>;
    config.gemm_indirect_a = gemm<MultiplyAdd<L>, 1, Access::IndirectA>;
    config.gemm_indirect_b = gemm<MultiplyAdd<L>, 1, Access::IndirectB>;
  }
  if constexpr (kIsHalfWidth<T>) config.gemm_widening = gemm<MultiplyAdd<L>, 1, Access::Rows, T>;
  return config;
}();

template <class T>
constexpr GemmConfig kDistance = [] {
  GemmConfig config =
      plain_row<T, AddSquaredDifference>("squared difference", Operation::SquaredDifference);
  if (!std::is_integral_v<T>) config.skinny = skinny_kernels_for_distances;
  return config;
}();

bool are_both_true(int a, int b) {
  return a && b;
}

template <class T, bool LiftsA>
constexpr GemmConfig kLifting = [] {
  GemmConfig config = config_of<T, MultiplyAdd<WideLane<T>>>(
      "lifting", LiftsA ? Operation::LiftingA : Operation::LiftingB);
  config.pack_a = pack_shifted<T, true, LiftsA>, config.pack_b = pack_shifted<T, false, !LiftsA>;
  config.fallback = &kProduct<T>, config.suits = are_both_true;
  return config;
}();

int pack_bytes(char* to, int64_t, const Matrices& b, int64_t cols, int64_t depth) {
  widen_transposed<float, int8_t>(as<float>(to), kPanelStride<float>, b.data, b.row_stride, depth,
                                  cols);
  return kAnyValues;
}

template <class T>
constexpr GemmConfig kByBytes = [] {
  GemmConfig config = plain_row<T>("bytes", Operation::ByteProduct);
  if (!std::is_integral_v<T>) config.pack_b = pack_bytes;
  config.skinny = skinny_kernels_for_bytes;
  return config;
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

void full_int64_gemm(int rows, int cols, int64_t depth, const TileOperands& operands,
                     const Accumulators& acc, Prefetch& prefetch) {
  using V = Vec<uint64_t>;
  V partial[kTileRows * kTileVectors] = {};
  char* const dense = reinterpret_cast<char*>(partial);
  Prefetch none;
  gemm<AddCrossTerms>(rows, cols, depth, operands, {nullptr, dense, sizeof(V) * kTileVectors},
                      none);
  for (int i = 0; i < rows * kTileVectors; ++i) {
    partial[i] = (partial[i] + (partial[i] >> 32)) << 32;
    if (acc.earlier) partial[i] += load<V>(acc.earlier + i * sizeof(V));
  }
  Accumulators rest = acc;
  rest.earlier = dense;
  gemm<AddLowProduct>(rows, cols, depth, operands, rest, prefetch);
}

#else

constexpr auto full_int64_gemm = gemm<MultiplyAdd<uint64_t>>;

#endif

// The summary says whether all values fit 32 bits. Packing pads each row to a whole vector.
template <bool IsA>
int pack_int64(char* to, int64_t row_bytes, const Matrices& from, int64_t lines, int64_t depth) {
  (IsA ? pack_a<uint64_t> : pack_b<uint64_t>)(to, row_bytes, from, lines, depth);
  Vec<uint64_t> seen{};
  for (int64_t row = 0; row < (IsA ? lines : depth); ++row, to += row_bytes) {
    for (int64_t byte = 0; byte < (IsA ? depth : lines) * 8; byte += kVectorBytes)
      seen |= load<Vec<uint64_t>>(to + byte) + 0x80000000;
  }
  return sum_lanes(seen >> 32) == 0;
}

constexpr GemmConfig kFullInt64 = [] {
  GemmConfig config = config_of<uint64_t, MultiplyAddNarrow>("int64", Operation::Product);
  config.pack_a = pack_int64<true>, config.pack_b = pack_int64<false>;
  config.gemm = full_int64_gemm, config.skinny = skinny_kernels;
  return config;
}();

constexpr GemmConfig kInt64 = [] {
  GemmConfig config = kFullInt64;
  config.name = "int64 by 32 bits", config.gemm = gemm<MultiplyAddNarrow>;
  config.fallback = &kFullInt64, config.suits = are_both_true;
  return config;
}();

#else

constexpr GemmConfig kInt64 = kProduct<uint64_t>;

#endif

}  // namespace

// clang-format off
extern const GemmConfig* const kFmaConfigs[] = {
    &kProduct<float>, &kProduct<BFloat16>, &kProduct<Half>, &kProduct<double>,
    &kProduct<Complex<float>>, &kProduct<Complex<double>>,
    &kProduct<uint8_t>, &kProduct<uint16_t>, &kProduct<uint32_t>, &kInt64,
    &kDistance<float>, &kDistance<BFloat16>, &kDistance<Half>, &kDistance<double>,
    &kDistance<uint8_t>, &kDistance<uint16_t>, &kDistance<uint32_t>, &kDistance<uint64_t>,
    &kByBytes<float>, &kByBytes<BFloat16>, &kByBytes<Half>, &kByBytes<int8_t>,
    &kLifting<float, true>, &kLifting<BFloat16, true>, &kLifting<double, true>,
    &kLifting<float, false>, &kLifting<BFloat16, false>, &kLifting<double, false>,
    nullptr};
// clang-format on

}  // namespace myops::MYOPS_ISA
