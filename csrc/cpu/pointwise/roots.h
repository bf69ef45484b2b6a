// Correctly rounded square roots for AVX-512, whose instruction alone is slower than MKL. The
// divider takes some vectors while the multipliers refine estimates for others, to the same bits.
#pragma once

#include "cpu/pointwise/kernels.h"
#include "math/simd/floating.h"

namespace myops::MYOPS_ISA {

// Below this a root's residual could be subnormal.
template <class V>
constexpr Lane<V> kLeastRefinedRoot = kIsFloat<V> ? 0x1p-35 : 0x1p-450;

// Not above kLeastRefinedRoot where it may be wrong, as for zeros, infinities and NaN.
template <class V>
MYOPS_INLINE V refined_root(V x) {
  V inverse;
  if constexpr (kIsFloat<V>)
    inverse = _mm512_rsqrt14_ps(x);
  else
    inverse = _mm512_rsqrt14_pd(x);
  // From 14 bits, Goldschmidt's step gives the root and half its reciprocal to 27.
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
    const V correction = fma(-close, close, x) * half;
    const V under = fma(correction, splat<V>(1 - kMargin), close),
            over = fma(correction, splat<V>(1 + kMargin), close);
    return under == over ? under : V{};
  }
}

// Of every four vectors, `Refined` are refined.
template <class T, int Refined>
void map_roots(void* to, const void* const* inputs, unsigned constants, int64_t count,
               const MapRows&) {
  using V = Vec<T>;
  constexpr int N = kCount<V>;
  T* const out = static_cast<T*>(to);
  const T* const from = static_cast<const T*>(inputs[0]);
  int64_t at = 0;
  for (; !constants && at + 4 * N <= count; at += 4 * N) {
    const auto x = [&](int i) MYOPS_LAMBDA { return load_as<V>(from + at + i * N); };
    V roots[4];
    unroll<4>([&](auto i)
                  MYOPS_LAMBDA { roots[i] = i < Refined ? refined_root(x(i)) : sqrt(x(i)); });
    auto is_right = roots[0] > kLeastRefinedRoot<V>;
    unroll<Refined - 1>([&](auto i)
                            MYOPS_LAMBDA { is_right &= roots[i + 1] > kLeastRefinedRoot<V>; });
    if (__builtin_expect(!all(is_right), 0))
      unroll<Refined>([&](auto i) MYOPS_LAMBDA { roots[i] = sqrt(x(i)); });
    unroll<4>([&](auto i) MYOPS_LAMBDA { store_as(out + at + i * N, roots[i]); });
  }
  for (; at < count; at += N)
    store_as(out + at, sqrt(constants ? splat<V>(load<T>(from)) : load_as<V>(from + at)));
}

// Zen 4 takes as long to refine a vector as to divide one. Intel's cores have twice the
// multipliers.
template <class T>
MapKernel roots_kernel(bool has_quick_divider) {
  return {has_quick_divider ? map_roots<T, 2> : map_roots<T, 3>, kLanes<T>, true};
}

}  // namespace myops::MYOPS_ISA
