// Integer products on pmaddwd, which multiplies 16-bit pairs into wrapping 32-bit sums.
#include "cpu/ukernels/pack_pairs.h"

#if defined(__AVX2__)

namespace myops::MYOPS_ISA {
namespace {

struct DotPairs {
  using Operand = uint32_t;
  using Sum = uint32_t;
  static constexpr int kValues = 2;
  static MYOPS_INLINE Pairs apply(Pairs a, Pairs b, Pairs sum) {
#if defined(__AVX512F__)
    return sum + Pairs(_mm512_madd_epi16(__m512i(a), __m512i(b)));
#else
    return sum + Pairs(_mm256_madd_epi16(__m256i(a), __m256i(b)));
#endif
  }
};

template <class T, Operation kOperation = Operation::Int16Product>
constexpr GemmConfig kRow = [] {
  GemmConfig config = config_of<T, DotPairs>("int16 pairs", kOperation);
  config.pack_a = pack_pairs<T, true>, config.pack_b = pack_pairs<T, false>;
  return config;
}();

}  // namespace

extern const GemmConfig* const kInt16PairConfigs[] = {&kRow<uint8_t>,
                                                      &kRow<uint16_t>,
                                                      &kRow<uint32_t>,
                                                      &kRow<uint64_t>,
                                                      &kRow<int8_t, Operation::ByteProduct>,
                                                      nullptr};

}  // namespace myops::MYOPS_ISA

#endif
