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

}  // namespace myops::MYOPS_ISA
