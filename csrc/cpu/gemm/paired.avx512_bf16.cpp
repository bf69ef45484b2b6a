// bfloat16 products on vdpbf16ps.
#include "cpu/gemm/pack_pairs.h"

namespace myops::avx512_bf16 {
namespace {

using Floats = Vec<float>;

struct DotPairs {
  using Operand = uint32_t;
  using Sum = float;
  static constexpr int kValues = 2;
  static MYOPS_INLINE Floats apply(Pairs a, Pairs b, Floats sum) {
#if defined(__clang__)
    // Clang 16 crashes on the intrinsic's vectors of __bf16.
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return _mm512_dpbf16_ps(sum, __m512bh(a), __m512bh(b));
#endif
  }
};

// vdpbf16ps as its specification spells it out, but with subnormals kept.
struct DotPairsExactly : DotPairs {
  static MYOPS_INLINE Floats apply(Pairs a, Pairs b, Floats sum) {
    sum = mul_add(Floats(a & 0xffff0000), Floats(b & 0xffff0000), sum);
    return mul_add(Floats(a << 16), Floats(b << 16), sum);
  }
};

// The smallest biased exponent among the non-zero values.
int least_exponent(const void* packed, int64_t rows, int64_t row_bytes, int count) {
  // Doubling drops the sign; subtracting one turns a zero into the largest key.
  const auto key = [](Singles v) { return v + v - 1; };
  constexpr int kStep = kCount<Singles>, kChains = 4;
  Singles least[kChains];
  unroll<kChains>([&](auto c) MYOPS_LAMBDA { least[c] = splat<Singles>(0xffff); });
  for (int64_t row = 0; row < rows; ++row) {
    const auto* run =
        reinterpret_cast<const uint16_t*>(static_cast<const char*>(packed) + row * row_bytes);
    int i = 0;
    for (; i + kChains * kStep <= count; i += kChains * kStep) {
      unroll<kChains>([&](auto c) MYOPS_LAMBDA {
        least[c] = min(least[c], key(load<Singles>(run + i + c * kStep)));
      });
    }
    for (; i < count; i += kStep) {
      least[0] = min(least[0], key(load_as<Singles>(run + i, smaller(kStep, count - i))));
    }
  }
  const auto all = __m512i(min(min(least[0], least[1]), min(least[2], least[3])));
  const __m256i half =
      _mm256_min_epu16(_mm512_castsi512_si256(all), _mm512_extracti64x4_epi64(all, 1));
  const __m128i quarter =
      _mm_min_epu16(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
  return (_mm_extract_epi16(_mm_minpos_epu16(quarter), 0) + 1) >> 8;
}

// Whether no subnormal can arise, which vdpbf16ps would flush: the last bit of a product is normal.
bool stays_normal(int a_exponent, int b_exponent) {
  return a_exponent > 0 && b_exponent > 0 && a_exponent + b_exponent >= 2 * 127 - 126 + 14;
}

constexpr BlockedKernels kKernels = [] {
  BlockedKernels kernels = kPairedKernels<uint16_t, DotPairs>;
  kernels.general_tile = tile<DotPairsExactly>;
  kernels.summarize = least_exponent;
  kernels.suits_tile = stays_normal;
  return kernels;
}();

}  // namespace

const BlockedKernels* paired_bfloat16_kernels(DType, Summand) {
  return &kKernels;
}

}  // namespace myops::avx512_bf16
