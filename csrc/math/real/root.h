// Correctly rounded square roots. AVX-512's instruction is slower than refining its estimate.
#pragma once

#include "math/complex/elementary.h"

namespace myops::MYOPS_ISA {

// Further down a root's residual could be subnormal.
template <class V>
constexpr Lane<V> kLeastRefinedSquare = by_precision<V>(0x1p-70, 0x1p-900);

template <class V>
MYOPS_INLINE auto can_refine_root(V x) {
  return x > kLeastRefinedSquare<V> && x < kInfinity<V>;
}

// From 1 / sqrt(x) to 14 bits. Goldschmidt's step gives the root and half its reciprocal to 27.
template <class V>
MYOPS_INLINE V refined_root(V x, V inverse) {
  const V rough = x * inverse, rough_half = Lane<V>{0.5} * inverse;
  const V error = fma(-rough, rough_half, splat<V>(0.5));
  const V root = fma(rough, error, rough), half = fma(rough_half, error, rough_half);
  const V close = fma(fma(-root, root, x), half, root);
  if constexpr (kIsFloat<V>) {
    return close;  // the tests try every mantissa
  } else {
    // The true root lies between two more corrections, one too small and one too large. They round
    // apart for one argument in some millions.
    constexpr double kMargin = 0x1p-24;
    const V residual = fma(-close, close, x);
    const V under = fma(residual, half * (1 - kMargin), close),
            over = fma(residual, half * (1 + kMargin), close);
    return __builtin_expect(any(under != over), 0) ? sqrt(x) : under;
  }
}

template <bool Ordinary = false, class V>
MYOPS_INLINE V quick_sqrt(V x) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<V, Vec<float>>) {
    if (Ordinary || all(can_refine_root(x))) return refined_root<V>(x, _mm512_rsqrt14_ps(x));
  } else if constexpr (std::is_same_v<V, Vec<double>>) {
    if (Ordinary || all(can_refine_root(x))) return refined_root<V>(x, _mm512_rsqrt14_pd(x));
  }
#endif
  return sqrt(x);
}

}  // namespace myops::MYOPS_ISA
