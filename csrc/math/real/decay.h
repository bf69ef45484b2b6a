// exp(x) for x <= 0, without a table or a branch, within 1.1 ULP: the core of softmax, attention
// and the gated activations.
#pragma once

#include "math/real/polynomial.h"

namespace myops::MYOPS_ISA {

// ln 2 in two parts. An exponent times the first is exact, also without a fused multiply-add.
template <class V>
constexpr Lane<V> kLn2Head = by_precision<V>(0x1.62e4p-1, 0x1.62e42feep-1);
template <class V>
constexpr Lane<V> kLn2Tail = (FitFor<V>::kLn2[0] - kLn2Head<V>)+FitFor<V>::kLn2[1];

// A value is lifted by this many octaves, so that only its last product can be subnormal.
template <class V>
constexpr int kLift = kIsFloat<V> ? 40 : 80;
template <class V>
constexpr Lane<V> kUnlift = by_precision<V>(0x1p-40, 0x1p-80);

template <class V>
struct Octaves {
  V n, power;  // the integer nearest to x / ln 2, and 2^(n + Lift), or 0 if that is just subnormal
};

template <int Lift, class V>
MYOPS_INLINE Octaves<V> octaves_in(V x) {
  constexpr Lane<V> kShift = kRoundingShift<V> + kExponentBias<V> + Lift;
  const V shifted = mul_add(x, splat<V>(FitFor<V>::kLog2OfE[0]), splat<V>(kShift));
  return {shifted - kShift, bit_cast<V>(bits_of(shifted) << kMantissaBits<V>)};
}

// factor exp(r), for |r| <= ln 2 / 2.
template <class V>
MYOPS_INLINE V times_exp_reduced(V factor, V r) {
  return mul_add(mul_add(r * r, horner<FitFor<V>::kExp>(r), r), factor, factor);
}

// 2^Lift exp(x), or exactly 0 where that is subnormal. It is exactly 2^Lift at 0, and keeps a NaN.
// With Margin, 0 begins that many octaves above the subnormals.
template <int Lift = 0, int Margin = 0, class V>
MYOPS_INLINE V decay(V x) {
  x = at_least(x, -(kExponentBias<V> + Lift - Margin) * FitFor<V>::kLn2[0]);
  const auto [n, power] = octaves_in<Lift - Margin>(x);
  const V r = mul_add(n, splat<V>(-kLn2Tail<V>), mul_add(n, splat<V>(-kLn2Head<V>), x));
  return times_exp_reduced(Margin ? power * Lane<V>{1 << Margin} : power, r);
}

}  // namespace myops::MYOPS_ISA
