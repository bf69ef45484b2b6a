// Functors of one argument.
#pragma once

#include "math/functors/functor.h"

namespace myops::MYOPS_ISA {

struct Copy : Functor<1, kRing> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return x;
  }
};

struct Neg : Functor<1, kRing> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return -x;
  }
};

struct Conj : Functor<1, kForComplex | kKeepsComplex64> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return {x.re, -x.im};
  }
};

struct Abs : Functor<1, kForFloats | kForComplex | kForIntegers> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    if constexpr (kIsComplex<V>)
      return {modulus(x), Real<V>{}};
    else if constexpr (std::is_unsigned_v<Lane<V>>)
      return x;
    else if constexpr (kIsInteger<V>)
      return x < 0 ? V(-bits_of(x)) : x;
    else
      return fabs(x);
  }
};

template <Rounding Mode>
struct ToInteger : Functor<1, kForFloats> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return to_integer<Mode>(x);
  }
};

using Ceil = ToInteger<kUp>;
using Floor = ToInteger<kDown>;
using Round = ToInteger<kToNearest>;
using Trunc = ToInteger<kToZero>;

struct Frac : Functor<1, kForFloats> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return x - to_integer<kToZero>(x);
  }
};

// Rounds x * up * further / down to an integer and scales back. A value with no digits to lose is
// kept.
struct RoundScaled : Functor<4, kForFloats> {
  template <class V>
  static MYOPS_INLINE V apply(V x, V up, V further, V down) {
    const V units = x * up * further / down;
    const V whole = to_integer<kToNearest>(units);
    const V rounded = whole == 0 ? whole : whole * down / further / up;
    return fabs(units) < 2 * kAllIntegers<V> ? rounded : x;
  }
};

struct Reciprocal : Functor<1, kElementary> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return one_like(x) / x;
  }
};

template <class V>
MYOPS_INLINE auto can_refine_root(V x) {
  return x > 0x1p-100f && x < kInfinity<V>;
}

// The same bits as sqrt. AVX-512's instruction is slower than refining its estimate.
template <bool Ordinary = false, class V>
MYOPS_INLINE V quick_sqrt(V x) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<V, Vec<float>>) {
    if (Ordinary || all(can_refine_root(x))) {
      const V inverse = _mm512_rsqrt14_ps(x), rough = x * inverse, half = 0.5f * inverse;
      const V error = fma(-rough, half, splat<V>(0.5)), root = fma(rough, error, rough);
      return fma(fma(-root, root, x), fma(half, error, half), root);
    }
  }
#endif
  return sqrt(x);
}

#define MYOPS_ELEMENTARY(Name, function, traits) \
  struct Name : Functor<1, traits> {             \
    template <class V>                           \
    static MYOPS_INLINE V apply(V x) {           \
      return function(x);                        \
    }                                            \
  }

MYOPS_ELEMENTARY(Sqrt, quick_sqrt, kElementary);
MYOPS_ELEMENTARY(Rsqrt, rsqrt, kElementary);
MYOPS_ELEMENTARY(Exp, exp, kElementary);
MYOPS_ELEMENTARY(Log2, log2, kElementary);
MYOPS_ELEMENTARY(Log10, log10, kElementary);
MYOPS_ELEMENTARY(Log1p, log1p, kElementary);
MYOPS_ELEMENTARY(Sigmoid, sigmoid, kElementary);
MYOPS_ELEMENTARY(Erf, erf, kForFloats | kCostly);
MYOPS_ELEMENTARY(Erfc, erfc, kForFloats | kCostly);
MYOPS_ELEMENTARY(Sin, sin, kElementary);
MYOPS_ELEMENTARY(Cos, cos, kElementary);
MYOPS_ELEMENTARY(Tan, tan, kElementary);
MYOPS_ELEMENTARY(Asin, asin, kElementary);
MYOPS_ELEMENTARY(Acos, acos, kElementary);
MYOPS_ELEMENTARY(Atan, atan, kElementary);
MYOPS_ELEMENTARY(Sinh, sinh, kElementary);
MYOPS_ELEMENTARY(Cosh, cosh, kElementary);
MYOPS_ELEMENTARY(Tanh, tanh, kElementary);

#undef MYOPS_ELEMENTARY

}  // namespace myops::MYOPS_ISA
