// Rounded quotients and remainders.
#pragma once

#include "math/division.h"
#include "math/functors/functor.h"

namespace myops::MYOPS_ISA {

template <bool Floored, bool Rest>
struct Divide : Functor<2, kForFloats | kForIntegers | (Floored || Rest ? kCostly : kDivides)> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b) {
    if constexpr (kIsInteger<V>) {
      const Division<V> division = divide_given<Floored>(a, b, integer_quotient(a, b));
      return Rest ? division.rest : division.quotient;
    } else if constexpr (Rest) {
      return Floored ? float_remainder(a, b) : float_fmod(a, b);
    } else {
      return Floored ? float_floor_quotient(a, b) : to_integer<kToZero>(a / b);
    }
  }
};

template <bool Floored, bool Rest>
struct DivideByFixed : Functor<4, kForInt64 | kCostly> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b, V multiplier, V shift) {
    const Division<V> division =
        divide_given<Floored>(a, b, quotient_by_reciprocal(a, b, multiplier, shift));
    return Rest ? division.rest : division.quotient;
  }
};

using DivTrunc = Divide<false, false>;
using DivTruncByFixed = DivideByFixed<false, false>;
using DivFloor = Divide<true, false>;
using DivFloorByFixed = DivideByFixed<true, false>;
using Fmod = Divide<false, true>;
using FmodByFixed = DivideByFixed<false, true>;
using Remainder = Divide<true, true>;
using RemainderByFixed = DivideByFixed<true, true>;

}  // namespace myops::MYOPS_ISA
