// The conjugation and negation that a view leaves pending.
#pragma once

#include "core/dtype.h"

namespace myops {

struct ViewBits {
  bool conj = false;
  bool neg = false;

  // T must be the view's own element type: a real negated after promotion to complex would get an
  // imaginary part of -0, on the other side of a branch cut.
  template <class T>
  MYOPS_INLINE T applied_to(T value) const {
    if constexpr (kIsComplex<T>)
      return {neg ? -value.re : value.re, neg != conj ? -value.im : value.im};
    else if constexpr (kIsHalfWidth<T>)
      return {static_cast<uint16_t>(neg ? value.bits ^ 0x8000 : value.bits)};
    else if constexpr (std::is_same_v<T, bool>)
      return value;
    else if constexpr (std::is_integral_v<T>)
      return neg ? static_cast<T>(0 - static_cast<uint64_t>(value)) : value;
    else
      return neg ? -value : value;
  }
};

}  // namespace myops
