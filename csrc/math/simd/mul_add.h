// a * b + c, fused where the hardware can. The build turns implicit contraction off, so that a
// result does not depend on how the compiler happened to arrange a loop.
#pragma once

#include <cmath>

#include "math/simd/vec.h"

namespace myops::MYOPS_ISA {

#if defined(__FMA__) || defined(__aarch64__) || defined(MYOPS_SCALAR)
constexpr bool kHasFma = true;
#else
constexpr bool kHasFma = false;
#endif

template <class V>
MYOPS_INLINE V mul_add(V a, V b, V c) {
  if constexpr (!kHasFma || kIsInteger<V>)
    return a * b + c;
  else if constexpr (std::is_same_v<V, float>)
    return ::fmaf(a, b, c);
  else if constexpr (std::is_same_v<V, double>)
    return ::fma(a, b, c);
#if defined(__AVX512F__)
  else if constexpr (sizeof(V) == 64 && kIsFloat<V>)
    return _mm512_fmadd_ps(a, b, c);
  else if constexpr (sizeof(V) == 64)
    return _mm512_fmadd_pd(a, b, c);
#endif
#if defined(__FMA__)
  else if constexpr (sizeof(V) == 32 && kIsFloat<V>)
    return _mm256_fmadd_ps(a, b, c);
  else if constexpr (sizeof(V) == 32)
    return _mm256_fmadd_pd(a, b, c);
  else if constexpr (kIsFloat<V>)
    return _mm_fmadd_ps(a, b, c);
  else
    return _mm_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  else if constexpr (kIsFloat<V>)
    return vfmaq_f32(c, a, b);
  else
    return vfmaq_f64(c, a, b);
#endif
}

}  // namespace myops::MYOPS_ISA
