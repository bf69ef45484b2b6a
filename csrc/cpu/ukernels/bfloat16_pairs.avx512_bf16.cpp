// bfloat16 products on vdpbf16ps.
#include "cpu/ukernels/gemv.h"
#include "cpu/ukernels/pack_pairs.h"

namespace myops::avx512_bf16 {
namespace {

using Floats = Vec<float>;

struct DotPairs {
  using Operand = uint32_t;
  using Sum = float;
  static constexpr int kValues = 2;
  static MYOPS_INLINE Floats apply(Pairs a, Pairs b, Floats sum) {
#if defined(__clang__) && !defined(MYOPS_MODELLED)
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
int least_exponent(const char* packed, int64_t row_bytes, int64_t rows, int64_t count) {
  // Doubling drops the sign; subtracting one turns a zero into the largest key.
  const auto key = [](Singles v) { return v + v - 1; };
  constexpr int kStep = kCount<Singles>, kChains = 4;
  Singles least[kChains];
  unroll<kChains>([&](auto c) MYOPS_LAMBDA { least[c] = splat<Singles>(0xffff); });
  for (int64_t row = 0; row < rows; ++row) {
    const uint16_t* run = as<uint16_t>(packed + row * row_bytes);
    int64_t i = 0;
    for (; i + kChains * kStep <= count; i += kChains * kStep) {
      unroll<kChains>([&](auto c) MYOPS_LAMBDA {
        least[c] = min(least[c], key(load<Singles>(run + i + c * kStep)));
      });
    }
    for (; i < count; i += kStep) {
      least[0] = min(least[0], key(load_as<Singles>(run + i, smaller(kStep, count - i))));
    }
  }
  return (uint16_t(~largest_lane(~min(min(least[0], least[1]), min(least[2], least[3])))) + 1) >> 8;
}

// Whether no subnormal can arise, which vdpbf16ps would flush: the last bit of a product is normal.
bool stays_normal(int a_exponent, int b_exponent) {
  return a_exponent > 0 && b_exponent > 0 && a_exponent >= 2 * 127 - 126 + 14 - b_exponent;
}

template <bool IsA>
int pack(char* to, int64_t row_bytes, const Matrices& from, int64_t lines, int64_t depth) {
  (from.dtype == DType::Float ? pack_pairs<float, IsA>
                              : pack_pairs<uint16_t, IsA>)(to, row_bytes, from, lines, depth);
  const int64_t steps = ceil_div(depth, 2);
  // With its padding of zeros, a row needs no partial load.
  return least_exponent(to, row_bytes, IsA ? lines : steps, 2 * padded(IsA ? steps : lines));
}

template <class Step>
constexpr GemmConfig row(const char* name) {
  GemmConfig config = config_of<BFloat16, Step>(name, Operation::Product);
  config.needs |= cpu::kAvx512Bf16;
  config.pack_a = pack<true>, config.pack_b = pack<false>;
  add_gemv<Step, uint32_t>(config);
  return config;
}

constexpr GemmConfig kExact = row<DotPairsExactly>("bfloat16 pairs, with subnormals");

constexpr GemmConfig kFlushing = [] {
  GemmConfig config = row<DotPairs>("bfloat16 pairs");
  config.fallback = &kExact, config.suits = stays_normal, config.summarize = least_exponent;
  return config;
}();

}  // namespace

extern const GemmConfig* const kBFloat16PairConfigs[] = {&kFlushing, nullptr};

}  // namespace myops::avx512_bf16
