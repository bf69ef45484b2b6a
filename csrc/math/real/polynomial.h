// Evaluating the fitted polynomials.
#pragma once

#include "math/real/coefficients.h"
#include "math/simd/floating.h"

namespace myops::MYOPS_ISA {

template <class V>
using FitFor = Fit<Lane<V>>;

// C[First] + C[First + 1] x + ... Device code cannot refer to a host's array at run time.
template <const auto& C, int First = 0, class V>
MYOPS_INLINE V horner(V x) {
  constexpr auto kFirst = C[First];
  if constexpr (First + 1 == sizeof C / sizeof kFirst)
    return splat<V>(kFirst);
  else
    return mul_add(horner<C, First + 1>(x), x, splat<V>(kFirst));
}

}  // namespace myops::MYOPS_ISA
