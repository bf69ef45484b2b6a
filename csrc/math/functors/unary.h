// Functors of one argument.
#pragma once

#include "core/functions.h"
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
    // At most two of the factors differ from 1, and dividing by the others is not free.
    const auto over = [](V a, V b) MYOPS_LAMBDA { return any(b != 1) ? a / b : a; };
    const V units = over(x * up * further, down);
    const V whole = to_integer<kToNearest>(units);
    const V rounded = whole == 0 ? whole : over(over(whole * down, further), up);
    return fabs(units) < 2 * kAllIntegers<V> ? rounded : x;
  }
};

struct Reciprocal : Functor<1, kQuotient> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return one_like(x) / x;
  }
};

template <class V>
MYOPS_INLINE V exp_of_minus_size(V x) {
  return exp(-fabs(x));
}

template <class V>
MYOPS_INLINE V log_sigmoid(V x) {
  return at_most(x, 0) - log1p(exp_of_minus_size(x));
}

#define MYOPS_ELEMENTARY(Name, function, traits) \
  struct Name : Functor<1, traits> {             \
    template <class V>                           \
    static MYOPS_INLINE V apply(V x) {           \
      return function(x);                        \
    }                                            \
  };

MYOPS_ELEMENTARY_FUNCTIONS(MYOPS_ELEMENTARY)

#undef MYOPS_ELEMENTARY

}  // namespace myops::MYOPS_ISA
