// Integer products on pmaddwd, which multiplies 16-bit pairs into wrapping 32-bit sums.
#include "cpu/gemm/pack_pairs.h"

namespace myops::MYOPS_ISA {

#if defined(__AVX2__)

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

template <class T>
uint64_t magnitudes(const void* first, int64_t stride, int64_t count) {
  using V = Vec<T>;
  const auto magnitude = [](auto x) MYOPS_LAMBDA { return x < 0 ? ~x : x; };
  const T* from = static_cast<const T*>(first);
  V seen{};
  int64_t i = 0;
  for (; stride == 1 && i + kCount<V> <= count; i += kCount<V>)
    seen |= magnitude(load<V>(from + i));
  T result = 0;
  for (; i < count; ++i) result |= magnitude(from[i * stride]);
  unroll<kCount<V>>([&](int lane) MYOPS_LAMBDA { result |= seen[lane]; });
  return result;
}

constexpr ShortIntegerKernels kKernels[] = {
    {kPairedKernels<uint8_t, DotPairs>, nullptr},
    {kPairedKernels<uint16_t, DotPairs>, nullptr},
    {kPairedKernels<uint32_t, DotPairs>, magnitudes<int32_t>},
    {kPairedKernels<uint64_t, DotPairs>, magnitudes<int64_t>},
};

}  // namespace

const ShortIntegerKernels* short_integer_kernels(DType dtype) {
  return &kKernels[__builtin_ctz(element_size(dtype))];
}

const BlockedKernels* paired_byte_kernels() {
  return &kPairedKernels<int8_t, DotPairs>;
}

#else

const ShortIntegerKernels* short_integer_kernels(DType) {
  return nullptr;
}

const BlockedKernels* paired_byte_kernels() {
  return nullptr;
}

#endif

}  // namespace myops::MYOPS_ISA
