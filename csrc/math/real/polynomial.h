// Evaluating the fitted polynomials.
#pragma once

#include "math/real/coefficients.h"
#include "math/simd/floating.h"

namespace myops::MYOPS_ISA {

template <class V>
using FitFor = Fit<Lane<V>>;

// c[First] + c[First + 1] x + ...
template <int First = 0, class V, class C, int N>
MYOPS_INLINE V horner(V x, const C (&c)[N]) {
  const V first = c[First] - V{};
  if constexpr (First + 1 == N)
    return first;
  else
    return mul_add(horner<First + 1>(x, c), x, first);
}

// The same for device code too, which cannot refer to a host's array at run time.
template <const auto& C, int First = 0, class V>
MYOPS_INLINE V horner_of(V x) {
  constexpr auto kFirst = C[First];
  if constexpr (First + 1 == sizeof C / sizeof kFirst)
    return splat<V>(kFirst);
  else
    return mul_add(horner_of<C, First + 1>(x), x, splat<V>(kFirst));
}

}  // namespace myops::MYOPS_ISA
