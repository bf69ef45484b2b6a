// Sums of products of unsigned and signed bytes, four to a lane.
#pragma once

#include "math/simd/vec.h"

namespace myops::MYOPS_ISA {

using Quads = Vec<int32_t>;  // of bytes, or their sums
using Shorts = Vec<int16_t>;

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
// sum + the four products in each lane
MYOPS_INLINE Quads add_products(Quads sum, Quads weights, Quads input) {
#if defined(__ARM_FEATURE_DOTPROD)
  return vdotq_s32(sum, int8x16_t(weights), int8x16_t(input));
#elif defined(MYOPS_MODELLED)
  return model::dot_bytes(sum, weights, input);
#elif defined(__AVX512VNNI__)  // left the choice, GCC moves the sums about
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(input));
  return sum;
#else
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(weights), "x"(input));
  return sum;
#endif
}
#else
// Of neighbouring bytes. The packer keeps them within 16 bits.
MYOPS_INLINE Shorts paired_products(Quads weights, Quads input) {
#if defined(__AVX512F__)
  return Shorts(_mm512_maddubs_epi16(__m512i(weights), __m512i(input)));
#elif defined(__AVX2__)
  return Shorts(_mm256_maddubs_epi16(__m256i(weights), __m256i(input)));
#else
  using Unsigned = Vec<uint16_t>;
  const Unsigned w = Unsigned(weights), x = Unsigned(input);
  return Shorts((w & 0xff) * Unsigned(Shorts(x << 8) >> 8) + (w >> 8) * Unsigned(Shorts(x) >> 8));
#endif
}

MYOPS_INLINE Quads sum_of_pairs(Shorts pairs) {
#if defined(__AVX512F__)
  return Quads(_mm512_madd_epi16(__m512i(pairs), __m512i(splat<Shorts>(1))));
#elif defined(__AVX2__)
  return Quads(_mm256_madd_epi16(__m256i(pairs), _mm256_set1_epi16(1)));
#else
  return (Quads(Bits<Quads>(pairs) << 16) >> 16) + (Quads(pairs) >> 16);
#endif
}

MYOPS_INLINE Quads add_products(Quads sum, Quads weights, Quads input) {
  return sum + sum_of_pairs(paired_products(weights, input));
}
#endif

}  // namespace myops::MYOPS_ISA
