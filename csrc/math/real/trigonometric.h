// sin, cos and tan from x = n pi/2 + r, and their inverses.
#pragma once

#include "math/real/lookup.h"
#include "math/real/polynomial.h"

namespace myops::MYOPS_ISA {

// Up to here three words of pi/2 leave r accurate, however close x lies to a multiple.
template <class V>
constexpr Lane<V> kTrigFastLimit = by_precision<V>(0x1p17, 0x1p36);

template <class V>
struct Quadrant {
  Bits<V> n;         // only the low bits count
  Pair<V> sin, cos;  // of r
};

template <class V>
MYOPS_INLINE Quadrant<V> quadrant_of(V a) {
  using F = FitFor<V>;
  const V shifted = mul_add(a, splat<V>(M_2_PI), splat<V>(kRoundingShift<V>));
  const V n = shifted - kRoundingShift<V>;
  const Pair<V> second = exact_product(n, splat<V>(-F::kHalfPi[1]));
  auto [r, r_low] = ordered_sum(fma(n, splat<V>(-F::kHalfPi[0]), a), second.high);
  r_low += mul_add(n, splat<V>(-F::kHalfPi[2]), second.low);

  const V z = r * r, half_r = Lane<V>{0.5} * r;
  const V cos_high = fma(-half_r, r, splat<V>(1));
  const V cos_low = mul_add(-r, r_low, fma(-half_r, r, 1 - cos_high));
  return {bits_of(shifted),
          {r, mul_add(r * z, horner(z, F::kSin), r_low * cos_high)},
          {cos_high, mul_add(z * z, horner(z, F::kCos), cos_low)}};
}

// sin(a + Turn pi/2).
template <int Turn, class V>
MYOPS_INLINE V sin_from(const Quadrant<V>& q) {
  const Bits<V> n = q.n + Turn;
  const V value = (n & 1) != 0 ? q.cos.high + q.cos.low : q.sin.high + q.sin.low;
  return flip_sign(value, bit_cast<V>(n << (8 * sizeof(Lane<V>) - 2)));
}

// (cos y, sin y), for |y| <= kTrigFastLimit.
template <class V>
MYOPS_OUTLINE Complex<V> unit_at(V y) {
  const Quadrant<V> q = quadrant_of(fabs(y));
  return {sin_from<1>(q), flip_sign(sin_from<0>(q), y)};
}

// The same for |r| <= pi/4, to about 1 ULP.
template <class V>
MYOPS_INLINE Complex<V> unit_near_one(V r) {
  const V z = r * r, cos_slope = mul_add(z, horner(z, FitFor<V>::kCos), splat<V>(-0.5));
  return {mul_add(z, cos_slope, splat<V>(1)), mul_add(r * z, horner(z, FitFor<V>::kSin), r)};
}

template <double (*Function)(double)>
struct Library {
  static MYOPS_INLINE double apply(double x) { return Function(x); }
};

template <class V>
MYOPS_INLINE V sin(V x) {
  const V a = fabs(x);
  return unless_rare<Library<::sin>>(a > kTrigFastLimit<V>,
                                     flip_sign(sin_from<0>(quadrant_of(a)), x), x);
}

template <class V>
MYOPS_INLINE V cos(V x) {
  const V a = fabs(x);
  return unless_rare<Library<::cos>>(a > kTrigFastLimit<V>, sin_from<1>(quadrant_of(a)), x);
}

// sin / cos or -cos / sin, divided as pairs.
template <class V>
MYOPS_INLINE V tan(V x) {
  const V a = fabs(x);
  const Quadrant<V> q = quadrant_of(a);
  const Pair<V> s = ordered_sum(q.sin.high, q.sin.low), c = ordered_sum(q.cos.high, q.cos.low);
  const auto odd = (q.n & 1) != 0;
  const Pair<V> top{odd ? -c.high : s.high, odd ? -c.low : s.low};
  const Pair<V> bottom{odd ? s.high : c.high, odd ? s.low : c.low};
  const V reciprocal = 1 / bottom.high, quotient = top.high * reciprocal;
  const V residual =
      fma(-quotient, bottom.high, top.high) + mul_add(-quotient, bottom.low, top.low);
  const V result = flip_sign(mul_add(residual, reciprocal, quotient), x);
  return unless_rare<Library<::tan>>(a > kTrigFastLimit<V>, result, x);
}

// turns * pi/2 + angle, where turns is 0 or the larger term's.
template <class V>
MYOPS_INLINE V add_half_pis(V turns, Pair<V> angle) {
  const Pair<V> sum = ordered_sum(turns * FitFor<V>::kHalfPi[0], angle.high);
  return sum.high + (mul_add(turns, splat<V>(FitFor<V>::kHalfPi[1]), sum.low) + angle.low);
}

// asin(a) for a <= 1/2, else acos(a) = 2 asin(sqrt((1 - a) / 2)).
template <class V>
MYOPS_INLINE Pair<V> arc_from_nearer_axis(V a) {
  const auto small = a <= Lane<V>{0.5};
  const V z = small ? a * a : mul_add(a, splat<V>(-0.5), splat<V>(0.5));
  const V root = sqrt(z), high = small ? a : root + root;
  const V lost = fma(-root, root, z) * rough_reciprocal(at_least(root, 0x1p-100));
  return {high, mul_add(high * z, horner(z, FitFor<V>::kAsin), small ? V{} : lost)};
}

template <class V>
MYOPS_INLINE V asin(V x) {
  const V a = fabs(x);
  const Pair<V> arc = arc_from_nearer_axis(a);
  const V large = add_half_pis<V>(splat<V>(1), {-arc.high, -arc.low});
  return flip_sign(a <= Lane<V>{0.5} ? arc.high + arc.low : large, x);
}

template <class V>
MYOPS_INLINE V acos(V x) {
  const V a = fabs(x);
  const Pair<V> arc = arc_from_nearer_axis(a);
  const auto small = a <= Lane<V>{0.5};
  const V turns = small ? splat<V>(1) : x < 0 ? splat<V>(2) : V{}, sign = small ? -x : x;
  return add_half_pis<V>(turns, {flip_sign(arc.high, sign), flip_sign(arc.low, sign)});
}

template <class T>
constexpr PiecewiseTable kAtanTable{Fit<T>::kAtanOfCentres};

// atan(c) + atan((a - c) / (1 + a c)), for a c so near that the quotient's rounding hardly counts.
template <class V>
MYOPS_INLINE V atan(V x) {
  const V a = at_most(fabs(x), 0x1p60);
  const auto row = look_up<V>(kAtanTable<Lane<V>>, piece_of<2>(at_most(a, 3.5), 0.25));
  const V c = entry<0>(row), t = (a - c) / mul_add(a, c, splat<V>(1)), z = t * t;
  const V tail = mul_add(t * z, horner(z, FitFor<V>::kAtan), entry<2>(row));
  return flip_sign(entry<1>(row) + (t + tail), x);
}

}  // namespace myops::MYOPS_ISA
