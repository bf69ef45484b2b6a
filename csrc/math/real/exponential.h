// exp and the functions built on its reduction, x = n ln 2 + r.
#pragma once

#include "math/real/lookup.h"
#include "math/real/polynomial.h"

namespace myops::MYOPS_ISA {

// Beyond these exp is 0 or infinite.
template <class V>
constexpr Lane<V> kExpLowest = by_precision<V>(-104, -745.2);
template <class V>
constexpr Lane<V> kExpHighest = by_precision<V>(90, 711);

// Within this exp is normal.
template <class V>
constexpr Lane<V> kExpNormalLimit = by_precision<V>(87, 708);

template <class V>
struct ExpReduction {
  V n;
  Pair<V> r;  // r.high is exact
};

template <class V>
MYOPS_INLINE ExpReduction<V> reduce_by_ln2(V x) {
  using F = FitFor<V>;
  const V n = mul_add(x, splat<V>(F::kLog2OfE[0]), splat<V>(kRoundingShift<V>)) - kRoundingShift<V>;
  return {n, {fma(n, splat<V>(-F::kLn2[0]), x), n * -F::kLn2[1]}};
}

// exp(r) for |r| <= ln 2 / 2, to about 0.2 ULP.
template <class V>
MYOPS_INLINE Pair<V> exp_reduced(Pair<V> r) {
  const V whole = r.high + r.low;
  const V tail = mul_add(whole * whole, horner<FitFor<V>::kExp>(whole), r.low);
  const Pair<V> head = ordered_sum(splat<V>(1), r.high);
  return {head.high, head.low + tail};
}

// 2^floor(n) * fraction.
template <class V>
struct Scaled {
  V fraction, n;
  Bits<V> octaves;  // floor(n), in the exponent's place
};

// With eight lanes a permute can fetch 2^(i/8), which halves the polynomial. AVX-512's can fetch
// 2^(i/16).
template <class V>
constexpr int kExpTableBits = kCount<V> < 8        ? 0
                              : kVectorBytes == 64 ? 4
                                                   : 3;

#if defined(__AVX512F__)
template <class T>
constexpr PiecewiseTable kExp2Table{Fit<T>::kExp2OfSixteenths};
template <class T>
constexpr auto& kExpOfStep = Fit<T>::kExpOfSixteenth;
#else
template <class T>
constexpr PiecewiseTable kExp2Table{Fit<T>::kExp2OfEighths};
template <class T>
constexpr auto& kExpOfStep = Fit<T>::kExpOfEighth;
#endif

// Adding this rounds to a multiple of the table's step, which is left in the low bits.
template <class V>
constexpr Lane<V> kExpShift = kRoundingShift<V> / (1 << kExpTableBits<V>);

// 2^(shifted - kExpShift) exp(r). Only without a table must r be a pair.
template <class V, class Rest>
MYOPS_INLINE Scaled<V> scaled_from(V shifted, Rest r) {
  const V n = shifted - kExpShift<V>;
  const Bits<V> octaves = bits_of(shifted) >> kExpTableBits<V> << kMantissaBits<V>;
  if constexpr (kExpTableBits<V> == 0) {
    const Pair<V> e = exp_reduced<V>(r);
    return {e.high + e.low, n, octaves};
  } else {
    const auto row = look_up<V>(kExp2Table<Lane<V>>, bits_of(shifted));
    const V power = entry<0>(row), relative_rest = entry<1>(row);
    const V tail = mul_add(horner<kExpOfStep<Lane<V>>>(r), r, relative_rest);
    return {mul_add(power, tail, power), n, octaves};
  }
}

// exp(x + low), where `low` is at most one further term below x's last bit.
template <class V, class... Low>
MYOPS_INLINE Scaled<V> scaled_exp(V x, Low... low) {
  using F = FitFor<V>;
  const V shifted = mul_add(x, splat<V>(F::kLog2OfE[0]), splat<V>(kExpShift<V>));
  const V n = shifted - kExpShift<V>, high = fma(n, splat<V>(-F::kLn2[0]), x);
  if constexpr (kExpTableBits<V> == 0)
    return scaled_from(shifted, Pair<V>{high, ((n * -F::kLn2[1]) + ... + low)});
  else
    return scaled_from(shifted, (mul_add(n, splat<V>(-F::kLn2[1]), high) + ... + low));
}

template <class V>
MYOPS_INLINE Scaled<V> scaled_exp2(V x) {
  const V shifted = x + kExpShift<V>, rest = x - (shifted - kExpShift<V>);
  const Pair<V> r = exact_product(rest, splat<V>(FitFor<V>::kLn2[0]));
  if constexpr (kExpTableBits<V> == 0)
    return scaled_from(shifted,
                       Pair<V>{r.high, mul_add(rest, splat<V>(FitFor<V>::kLn2[1]), r.low)});
  else
    return scaled_from(shifted, r.high);
}

template <class V>
MYOPS_INLINE V normal_value(const Scaled<V>& e) {
  if constexpr (kVectorBytes == 64) return times_power_of_two(e.fraction, e.n);
  return bit_cast<V>(bits_of(e.fraction) + e.octaves);
}

// Lanes that underflow scale a zero: scaling anything else would cost a microcode assist.
template <class V, class Mask>
MYOPS_INLINE V any_value(const Scaled<V>& e, Mask underflows) {
  return times_power_of_two(underflows ? V{} : e.fraction,
                            kVectorBytes == 32 ? to_integer<kDown>(e.n) : e.n);
}

template <class V, class... Low>
MYOPS_INLINE V exp_of_sum(V x, Low... low) {
  // Without a scaling instruction, normal results have a much cheaper way to the same bits.
  if (kVectorBytes < 64 && __builtin_expect(all(fabs(x) < kExpNormalLimit<V>), 1)) {
    return normal_value(scaled_exp(x, low...));
  }
  const V bounded = at_most(at_least(x, kExpLowest<V>), kExpHighest<V>);
  return any_value(scaled_exp(bounded, (bounded == x ? low : V{})...), bounded <= kExpLowest<V>);
}

template <bool Ordinary = false, class V>
MYOPS_INLINE V exp(V x) {
  return Ordinary ? normal_value(scaled_exp(x)) : exp_of_sum(x);
}

template <class V>
constexpr Lane<V> kExp2NormalLimit = kExponentBias<V> - 2;

template <bool Ordinary = false, class V>
MYOPS_INLINE V exp2(V x) {
  if (Ordinary) return normal_value(scaled_exp2(x));
  constexpr Lane<V> kLowest = -kExponentBias<V> - kMantissaBits<V>;
  const V bounded = at_most(at_least(x, kLowest), kExponentBias<V> + 2);
  return any_value(scaled_exp2(bounded), bounded <= kLowest);
}

// Below this expm1 rounds to -1.
template <class V>
constexpr Lane<V> kExpm1Lowest = by_precision<V>(-18, -38);

// 2^n ((1 - 2^-n) + r + r^2/2 + r^3 P(r)), with all but the last term summed as pairs.
template <bool Ordinary = false, class V>
MYOPS_INLINE V expm1(V x) {
  const auto [n, r] =
      reduce_by_ln2(Ordinary ? x : at_most(at_least(x, kExpm1Lowest<V>), kExpHighest<V>));
  const V half_r = Lane<V>{0.5} * r.high, high = fma(half_r, r.high, r.high);
  const V lost = fma(half_r, r.high, r.high - high);
  const V higher = r.high * r.high * r.high * horner<FitFor<V>::kExpm1>(r.high);
  const V tail = higher + mul_add(r.low, sizeof(Lane<V>) == 8 ? high + higher : high, r.low + lost);
  const V inverse = power_of_two(Ordinary ? -n : at_least(-n, -3 * kMantissaBits<V>));
  const Pair<V> head = exact_sum(splat<V>(1), -inverse), sum = ordered_sum(head.high, high);
  const V fraction = sum.high + ((sum.low + head.low) + tail);
  return copysign(Ordinary ? fraction * power_of_two(n) : times_power_of_two(fraction, n), x);
}

// Further left the quotient needs no correction, which would be subnormal.
template <class V>
constexpr Lane<V> kSigmoidCorrectedLimit = by_precision<V>(30, 60);

// With e = exp(-|x|): (1 or e) / (1 + e), corrected by its residual so that 1 + e is never rounded.
template <bool Ordinary = false, class V>
MYOPS_INLINE V sigmoid(V x) {
  const V e = exp<Ordinary>(-fabs(x));
  const V numerator = x < 0 ? e : splat<V>(1);
  const V reciprocal = half_precise_reciprocal(1 + e), quotient = numerator * reciprocal;
  const V small_e = Ordinary ? e : x < -kSigmoidCorrectedLimit<V> ? V{} : e;
  return mul_add(fma(-quotient, small_e, numerator - quotient), reciprocal, quotient);
}

// sinh (Sign = -1) or cosh (Sign = 1) of a >= 0, with u = Sign / 4^n:
// 2^(n-1) ((1 + u) cosh r + (1 - u) sinh r). Needs no division.
template <int Sign, class V>
MYOPS_INLINE V hyperbolic(V a) {
  const auto [n, r] = reduce_by_ln2(at_most(a, kExpHighest<V>));
  const V u = Sign * power_of_two(at_least(-2 * n, -2 * kMantissaBits<V>));
  const V whole = r.high + r.low, z = whole * whole;
  const V cosh_tail = z * horner<FitFor<V>::kCosh>(z);
  const V sinh_tail = mul_add(whole * z, horner<FitFor<V>::kSinh>(z), r.low);
  const Pair<V> even = ordered_sum(splat<V>(1), u), odd = ordered_sum(splat<V>(1), -u);
  const V high = fma(odd.high, r.high, even.high);
  const V low = fma(odd.high, r.high, even.high - high) + mul_add(odd.low, r.high, even.low);
  const V sum = high + mul_add(even.high, cosh_tail, mul_add(odd.high, sinh_tail, low));
  return times_power_of_two(sum, n - 1);
}

template <class V>
MYOPS_INLINE V sinh(V x) {
  return flip_sign(hyperbolic<-1>(fabs(x)), x);
}

template <class V>
MYOPS_INLINE V cosh(V x) {
  return hyperbolic<1>(fabs(x));
}

}  // namespace myops::MYOPS_ISA
