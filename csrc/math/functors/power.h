// The elementary functions of two arguments, and pow's shortcuts.
#pragma once

#include "math/functors/functor.h"

namespace myops::MYOPS_ISA {

// Wraps on overflow. A negative exponent truncates 1 / base^n.
template <class V>
MYOPS_INLINE V integer_pow(V base, V exponent) {
  using U = Bits<V>;
  U rest = bits_of(exponent), square = bits_of(base), result = splat<U>(1);
  if constexpr (std::is_signed_v<Lane<V>>) {
    rest = exponent < 0 ? U(rest & 1) : rest;
    result = exponent < 0 && base != 1 && base != -1 ? U{} : result;
  }
  for (; any(rest != 0); rest >>= 1, square *= square) {
    result = (rest & 1) != 0 ? U(result * square) : result;
  }
  return bit_cast<V>(result);
}

struct Pow : Functor<2, kElementary | kForIntegers> {
  template <class V>
  static MYOPS_INLINE V apply(V x, V y) {
    if constexpr (kIsInteger<V>)
      return integer_pow(x, y);
    else
      return pow(x, y);
  }
};

struct Atan2 : Functor<2, kRealElementary> {
  template <class V>
  static MYOPS_INLINE V apply(V y, V x) {
    return atan2(y, x);
  }
};

// The shortcuts for common exponents keep pow's special values and its error bound.

struct Square : Functor<1, kRing> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return x * x;
  }
};

struct Cube : Functor<1, kForFloats | kForComplex | kForBitPatterns> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    if constexpr (kIsComplex<V> || kIsInteger<V>) {
      return x * x * x;
    } else {
      const Pair<V> square = exact_product(x, x);
      const V cube = copysign(fma(square.high, x, square.low * x), x);
      return is_finite(cube) ? cube : square.high * x;
    }
  }
};

struct InverseSquare : Functor<1, kElementary> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    const V inverse = one_like(x) / x, square = inverse * inverse;
    if constexpr (kIsComplex<V>) {
      return square;
    } else {
      const V corrected = fma(inverse, inverse, 2 * fma(-inverse, x, one_like(x)) * square);
      return is_finite(corrected) ? corrected : square;
    }
  }
};

// pow treats -0 and -inf as +0 and +inf for these exponents; sqrt does not.
template <class V>
MYOPS_INLINE V as_fractional_base(V x) {
  if constexpr (kIsComplex<V>)
    return x;
  else
    return x == -kInfinity<V> ? -x : x + 0;
}

struct PowHalf : Functor<1, kElementary> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return sqrt(as_fractional_base(x));
  }
};

struct PowMinusHalf : Functor<1, kElementary> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return rsqrt(as_fractional_base(x));
  }
};

}  // namespace myops::MYOPS_ISA
