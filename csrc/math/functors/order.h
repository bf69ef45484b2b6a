// Clamps and extremes.
#pragma once

#include "math/functors/functor.h"

namespace myops::MYOPS_ISA {

// A NaN in any argument gives NaN.
struct ClampMin : Functor<2, kForFloats | kForIntegers> {
  template <class V>
  static MYOPS_INLINE V apply(V x, V low) {
    return x < low || low != low ? low : x;
  }
};

struct ClampMax : Functor<2, kForFloats | kForIntegers> {
  template <class V>
  static MYOPS_INLINE V apply(V x, V high) {
    return x > high || high != high ? high : x;
  }
};

struct Clamp : Functor<3, kForFloats | kForIntegers> {
  template <class V>
  static MYOPS_INLINE V apply(V x, V low, V high) {
    return ClampMax::apply(ClampMin::apply(x, low), high);
  }
};

// As in IEEE 754, +0 is above -0. `max` and `min` give their second argument for a tie or a NaN, so
// the two orders differ only there, and a NaN's bits survive an or.
struct Minimum : Functor<2, kForFloats | kForIntegers> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b) {
    if constexpr (kIsInteger<V>)
      return min(a, b);
    else
      return bit_cast<V>(bits_of(min(a, b)) | bits_of(min(b, a)));
  }
};

struct Maximum : Functor<2, kForFloats | kForIntegers> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b) {
    if constexpr (kIsInteger<V>)
      return max(a, b);
    else
      return -Minimum::apply(-a, -b);
  }
};

}  // namespace myops::MYOPS_ISA
