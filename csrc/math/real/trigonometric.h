// sin, cos and tan, and their inverses.
#pragma once

#include "math/real/lookup.h"
#include "math/real/polynomial.h"

namespace myops::MYOPS_ISA {

// Up to here three words of pi/2 leave r accurate, however close x lies to a multiple.
template <class V>
constexpr Lane<V> kTrigFastLimit = by_precision<V>(0x1p17, 0x1p36);

template <class V>
struct AngleReduction {
  Bits<V> n;  // only the low bits count
  Pair<V> r;
};

// a = n pi / Parts + r.
template <int Parts, class V>
MYOPS_INLINE AngleReduction<V> reduce_angle(V a) {
  const auto word = [](int i)
                        MYOPS_LAMBDA { return splat<V>(-FitFor<V>::kHalfPi[i] / (Parts / 2)); };
  const V shifted = mul_add(a, splat<V>(Parts * M_1_PI), splat<V>(kRoundingShift<V>));
  const V n = shifted - kRoundingShift<V>;
  const Pair<V> second = exact_product(n, word(1));
  const Pair<V> r = ordered_sum(fma(n, word(0), a), second.high);
  return {bits_of(shifted), {r.high, r.low + mul_add(n, word(2), second.low)}};
}

template <class V>
struct Quadrant {
  Bits<V> n;
  Pair<V> sin, cos;  // of r
};

template <class V>
MYOPS_INLINE Quadrant<V> quadrant_of(V a) {
  using F = FitFor<V>;
  const AngleReduction<V> angle = reduce_angle<2>(a);
  const V r = angle.r.high, r_low = angle.r.low;
  const V z = r * r, half_r = Lane<V>{0.5} * r;
  const V cos_high = fma(-half_r, r, splat<V>(1));
  const V cos_low = mul_add(-r, r_low, fma(-half_r, r, 1 - cos_high));
  return {angle.n,
          {r, mul_add(r * z, horner<F::kSin>(z), r_low * cos_high)},
          {cos_high, mul_add(z * z, horner<F::kCos>(z), cos_low)}};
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
  const V z = r * r, cos_slope = mul_add(z, horner<FitFor<V>::kCos>(z), splat<V>(-0.5));
  return {mul_add(z, cos_slope, splat<V>(1)), mul_add(r * z, horner<FitFor<V>::kSin>(z), r)};
}

// glibc reduces a huge double to some 96 bits, too few next to a zero or a pole.
template <double (*Function)(double), long double (*Wide)(long double)>
struct Library {
  static MYOPS_INLINE double apply(double x) {
    const double result = Function(x), size = fabs(result);
    return size < 0x1p-20 || size > 0x1p20 ? static_cast<double>(Wide(x)) : result;
  }
};

template <class InDouble, class V>
MYOPS_OUTLINE V outlined_in_double_lanes(InDouble in_double, V x) {
  return in_double_lanes(in_double, x);
}

// Beyond the fast limit floats go to double lanes, as rotary embeddings need in a long context, and
// doubles go to the library.
template <class Exact, class V, class InDouble>
MYOPS_INLINE V unless_huge(V x, V result, InDouble in_double) {
  const auto is_huge = fabs(x) > kTrigFastLimit<V>;
  if constexpr (kIsFloat<V>)
    return __builtin_expect(any(is_huge), 0)
               ? (is_huge ? outlined_in_double_lanes(in_double, x) : result)
               : result;
  else
    return unless_rare<Exact>(is_huge, result, x);
}

template <bool Ordinary = false, class V>
MYOPS_INLINE V sin(V x) {
  const V a = fabs(x);
  const V result = flip_sign(sin_from<0>(quadrant_of(a)), x);
  return Ordinary ? result
                  : unless_huge<Library<::sin, ::sinl>>(
                        x, result, [](auto wide) MYOPS_LAMBDA { return sin(wide); });
}

template <bool Ordinary = false, class V>
MYOPS_INLINE V cos(V x) {
  const V a = fabs(x);
  const V result = sin_from<1>(quadrant_of(a));
  return Ordinary ? result
                  : unless_huge<Library<::cos, ::cosl>>(
                        x, result, [](auto wide) MYOPS_LAMBDA { return cos(wide); });
}

template <class T>
constexpr PiecewiseTable kTanTable{Fit<T>::kTanOfEighths};

// (p + q t) / (q - p t), divided as pairs, where p / q = tan(n pi/8) and t = tan r.
template <bool Ordinary = false, class V>
MYOPS_INLINE V tan(V x) {
  const V a = fabs(x);
  const AngleReduction<V> angle = reduce_angle<8>(a);
  const V r = angle.r.high, z = r * r;
  const V t_low = mul_add(r * z, horner<FitFor<V>::kTan>(z), angle.r.low);
  const auto plus_times_t = [&](V first, V factor) MYOPS_LAMBDA {
    const V high = fma(factor, r, first);
    return Pair<V>{high, mul_add(factor, t_low, fma(factor, r, first - high))};
  };
  const auto row = look_up<V>(kTanTable<Lane<V>>, angle.n);
  const V p = entry<0>(row), q = entry<1>(row);
  const Pair<V> top = plus_times_t(p, q), bottom = plus_times_t(q, -p);
  const V reciprocal = half_precise_reciprocal(bottom.high + bottom.low);
  const V quotient = (top.high + top.low) * reciprocal;
  const V residual =
      fma(-quotient, bottom.high, top.high) + mul_add(-quotient, bottom.low, top.low);
  const V result = flip_sign(mul_add(residual, reciprocal, quotient), x);
  return Ordinary ? result
                  : unless_huge<Library<::tan, ::tanl>>(
                        x, result, [](auto wide) MYOPS_LAMBDA { return tan(wide); });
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
  return {high, mul_add(high * z, horner<FitFor<V>::kAsin>(z), small ? V{} : lost)};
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

// From here up atan rounds to pi/2, and no product with a centre overflows.
constexpr double kAtanSaturation = 0x1p60;

// atan(c) + atan((a - c) / (1 + a c)), for a c so near that the quotient's rounding hardly counts.
// `extra` is at most one further small term.
template <class V, class... Extra>
MYOPS_INLINE Pair<V> atan_of_size(V a, Extra... extra) {
  const auto row = look_up<V>(kAtanTable<Lane<V>>, piece_of<2>(at_most(a, 3.5), 0.25));
  const V c = entry<0>(row), t = (a - c) / mul_add(a, c, splat<V>(1)), z = t * t;
  return {entry<1>(row),
          t + mul_add(t * z, horner<FitFor<V>::kAtan>(z), (entry<2>(row) + ... + extra))};
}

template <class V>
MYOPS_INLINE V atan(V x) {
  const Pair<V> angle = atan_of_size(at_most(fabs(x), kAtanSaturation));
  return flip_sign(angle.high + angle.low, x);
}

struct LibraryAtan2 {
  static MYOPS_INLINE double apply(double y, double x) { return ::atan2(y, x); }
};

// atan of the rounded quotient q, plus what that rounding lost over 1 + q^2.
template <class V>
MYOPS_INLINE V atan2(V y, V x) {
  const V a = fabs(x), b = fabs(y);
  const V q = b == 0 ? V{} : at_most(b / a, kAtanSaturation), slope = mul_add(q, b, a);
  const V lost = a == 0 ? V{} : fma(-q, a, b) * rough_reciprocal(slope);
  const Pair<V> angle = atan_of_size(q, lost);
  const V turns = bit_cast<Ints<V>>(x) < 0 ? splat<V>(2) : V{};
  const V size = add_half_pis<V>(turns, {flip_sign(angle.high, x), flip_sign(angle.low, x)});
  // Between these no quotient, residual or slope leaves the normal range.
  constexpr Lane<V> kLeast = by_precision<V>(0x1p-60, 0x1p-400),
                    kMost = by_precision<V>(0x1p40, 0x1p400);
  const auto is_plain = [](V v) MYOPS_LAMBDA { return v < kMost && (v > kLeast || v == 0); };
  return unless_rare<LibraryAtan2>(!(is_plain(a) && is_plain(b)), flip_sign(size, y), y, x);
}

}  // namespace myops::MYOPS_ISA
