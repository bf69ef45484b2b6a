// Branch-free paths for ordinary arguments. The loop tests several vectors at once, which lets the
// compiler interleave their arithmetic. Where `holds` for two vectors' arguments, `apply` gives the
// functor's own bits. A math function whose parameter Ordinary is set takes that condition for
// granted.
#pragma once

#include "math/functors/functors.h"

namespace myops::MYOPS_ISA {

template <class F>
struct OrdinaryPath {
  static constexpr bool kExists = false;
};

// On AVX-512 a quiet NaN may pass, which these functions' ordinary paths keep there. A signalling
// one hides the other vector's lane, and so must not.
template <class V>
MYOPS_INLINE bool are_below(V x, V y, Lane<V> limit) {
#if defined(__AVX512F__)
  constexpr int kLargerSize = 0b1011;
  if constexpr (kIsFloat<V>)
    return !_mm512_cmp_ps_mask(_mm512_range_ps(x, y, kLargerSize), splat<V>(limit), _CMP_NLT_UQ);
  else
    return !_mm512_cmp_pd_mask(_mm512_range_pd(x, y, kLargerSize), splat<V>(limit), _CMP_NLT_UQ);
#else
  return all(max(bit_cast<Ints<V> >(fabs(x)), bit_cast<Ints<V> >(fabs(y))) <
             bit_cast<Ints<V> >(splat<V>(limit)));
#endif
}

#define MYOPS_ORDINARY(Name, function, condition) \
  template <>                                     \
  struct OrdinaryPath<Name> {                     \
    static constexpr bool kExists = true;         \
    template <class V>                            \
    static MYOPS_INLINE bool holds(V x, V y) {    \
      return condition;                           \
    }                                             \
    template <class V>                            \
    static MYOPS_INLINE V apply(V x) {            \
      return function<true>(x);                   \
    }                                             \
  }

MYOPS_ORDINARY(Sin, sin, are_below(x, y, kTrigFastLimit<V>));
MYOPS_ORDINARY(Cos, cos, are_below(x, y, kTrigFastLimit<V>));
MYOPS_ORDINARY(Tan, tan, are_below(x, y, kTrigFastLimit<V>));
MYOPS_ORDINARY(Sigmoid, sigmoid, are_below(x, y, kSigmoidCorrectedLimit<V>));
MYOPS_ORDINARY(Exp, exp, are_below(x, y, kExpNormalLimit<V>));
MYOPS_ORDINARY(Exp2, exp2, are_below(x, y, kExp2NormalLimit<V>));
MYOPS_ORDINARY(Expm1, expm1, are_below(x, y, -kExpm1Lowest<V>));
MYOPS_ORDINARY(Gelu, gelu, all(is_ordinary_for_gelu(x) & is_ordinary_for_gelu(y)));
#if !defined(__AVX512F__)
MYOPS_ORDINARY(Log, log, all(is_positive_normal(x) & is_positive_normal(y)));
MYOPS_ORDINARY(Log2, log2, all(is_positive_normal(x) & is_positive_normal(y)));
MYOPS_ORDINARY(Log10, log10, all(is_positive_normal(x) & is_positive_normal(y)));
#endif

#undef MYOPS_ORDINARY

template <>
struct OrdinaryPath<Pow> {
  static constexpr bool kExists = true;
  template <class V>
  static MYOPS_INLINE bool holds(V x, V y, V next_x, V next_y) {
    return all(is_ordinary_power(x, y) & is_ordinary_power(next_x, next_y));
  }
  template <class V>
  static MYOPS_INLINE V apply(V x, V y) {
    return ordinary_power(x, y);
  }
};

}  // namespace myops::MYOPS_ISA
