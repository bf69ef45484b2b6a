// Branch-free paths for ordinary arguments. The loop tests several vectors at once, which lets the
// compiler interleave their arithmetic. Where `holds`, `apply` gives the functor's own bits.
// A math function whose parameter Ordinary is set takes that condition for granted.
#pragma once

#include "math/functors/functors.h"

namespace myops::MYOPS_ISA {

template <class F>
struct OrdinaryPath {
  static constexpr bool kExists = false;
};

#define MYOPS_ORDINARY(Name, function, condition) \
  template <>                                     \
  struct OrdinaryPath<Name> {                     \
    static constexpr bool kExists = true;         \
    template <class V>                            \
    static MYOPS_INLINE auto holds(V x) {         \
      return condition;                           \
    }                                             \
    template <class V>                            \
    static MYOPS_INLINE V apply(V x) {            \
      return function<true>(x);                   \
    }                                             \
  }

MYOPS_ORDINARY(Sin, sin, fabs(x) <= kTrigFastLimit<V>);
MYOPS_ORDINARY(Cos, cos, fabs(x) <= kTrigFastLimit<V>);
MYOPS_ORDINARY(Tan, tan, fabs(x) <= kTrigFastLimit<V>);
MYOPS_ORDINARY(Sigmoid, sigmoid, fabs(x) <= kSigmoidCorrectedLimit<V>);
MYOPS_ORDINARY(Exp2, exp2, has_normal_exp2(x));
MYOPS_ORDINARY(Expm1, expm1, fabs(x) < -kExpm1Lowest<V>);
MYOPS_ORDINARY(Gelu, gelu, is_ordinary_for_gelu(x));
#if !defined(__AVX512F__)
MYOPS_ORDINARY(Exp, exp, fabs(x) < kExpNormalLimit<V>);
MYOPS_ORDINARY(Log, log, is_positive_normal(x));
MYOPS_ORDINARY(Log2, log2, is_positive_normal(x));
MYOPS_ORDINARY(Log10, log10, is_positive_normal(x));
#endif

#undef MYOPS_ORDINARY

template <>
struct OrdinaryPath<Pow> {
  static constexpr bool kExists = true;
  template <class V>
  static MYOPS_INLINE auto holds(V x, V y) {
    return is_ordinary_power(x, y);
  }
  template <class V>
  static MYOPS_INLINE V apply(V x, V y) {
    return ordinary_power(x, y);
  }
};

}  // namespace myops::MYOPS_ISA
