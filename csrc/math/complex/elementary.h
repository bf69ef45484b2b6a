// Complex elementary functions, from the real ones. Some also serve in float. Lanes near the ends
// of the range, on a singularity or not finite go to the Annex G functions of `annex_g`.
#pragma once

#include "math/complex/annex_g.h"
#include "math/complex/arithmetic.h"
#include "math/library.h"

namespace myops::MYOPS_ISA {

template <Scalar128 (*Function)(Scalar128)>
struct AnnexG {
  static MYOPS_INLINE Scalar128 apply(Scalar128 z) { return Function(z); }
};

// `unit_at` is accurate up to here.
constexpr double kAngleLimit = 0x1p36;

template <class V>
constexpr Lane<V> kExpLimit = by_precision<V>(80, 700);

template <class V>
MYOPS_INLINE auto is_outside_strip(Complex<V> z, Lane<V> real_limit) {
  return !(fabs(z.re) < real_limit && fabs(z.im) <= Lane<V>{kAngleLimit});
}

// For finite arguments, not both zero.
template <class V>
MYOPS_OUTLINE V angle_of(V x, V y) {
  const V a = fabs(x), b = fabs(y), small = atan(min(a, b) / max(a, b));
  const V first_quadrant = b > a ? Lane<V>{M_PI_2} - small : small;
  return copysign(x < 0 ? Lane<V>{M_PI} - first_quadrant : first_quadrant, y);
}

template <class V>
MYOPS_OUTLINE V real_log1p(V x) {
  return log1p(x);
}

template <class V>
MYOPS_INLINE V norm_of(Complex<V> z) {
  return mul_add(z.re, z.re, z.im * z.im);
}

struct LibraryHypot {
  static MYOPS_INLINE double apply(double x, double y) { return ::hypot(x, y); }
};

template <class V>
MYOPS_INLINE V modulus(Complex<V> z) {
  const auto plain = is_moderate<kOctavesToSquare<V>>(z) || (z.re == 0 && z.im == 0);
  return unless_rare<LibraryHypot>(!plain, sqrt(norm_of(z)), z.re, z.im);
}

template <class V>
MYOPS_OUTLINE Complex<V> exp(Complex<V> z) {
  const V size = exp(z.re);
  const Complex<V> unit = unit_at(z.im);
  return unless_rare<AnnexG<annex_g::exp>>(is_outside_strip(z, kExpLimit<V>),
                                           Complex<V>{size * unit.re, size * unit.im}, z);
}

// y ln 2 as a pair, whose second word still turns a large angle.
template <class V>
MYOPS_INLINE Pair<V> times_ln2(V y) {
  constexpr double kRestOfLn2 = 0x1.abc9e3b39803fp-56;
  const Pair<V> product = exact_product(y, splat<V>(M_LN2));
  return {product.high, mul_add(y, splat<V>(kRestOfLn2), product.low)};
}

struct CarefulExp2 {
  static MYOPS_OUTLINE Scalar128 apply(Scalar128 z) {
    const Pair<double> angle = times_ln2(z.im);
    if (!is_finite(z.im) || z.re != z.re) return annex_g::exp({z.re, z.im});
    Scalar128 unit = annex_g::exp({0, angle.high});
    if (angle.low != 0) unit = plain_product(unit, annex_g::exp({0, angle.low}));
    const double bounded = at_most(at_least(z.re, -4e3), 4e3), whole = ::rint(bounded);
    const auto part = [&](double x) {
      int exponent = 0;
      const double fraction = ::frexp(x, &exponent) * ::exp2(bounded - whole);
      return ::ldexp(fraction, exponent + static_cast<int>(whole));
    };
    return {part(unit.re), part(unit.im)};
  }
};

template <class V>
MYOPS_OUTLINE Complex<V> exp2(Complex<V> z) {
  const Pair<V> angle = times_ln2(z.im);
  const Complex<V> unit = unit_at(angle.high);
  const V size = exp2(z.re), sine = z.im == 0 ? z.im : mul_add(unit.re, angle.low, unit.im);
  // Up to this angle the square of its second word is negligible.
  const auto rare = !(fabs(z.re) < 1000 && fabs(z.im) < 0x1p24);
  return unless_rare<CarefulExp2>(
      rare, Complex<V>{size * mul_add(-unit.im, angle.low, unit.re), size * sine}, z);
}

struct CarefulExpm1 {
  static MYOPS_OUTLINE Scalar128 apply(Scalar128 z) {
    const Scalar128 e = annex_g::exp(z);
    if (!(fabs(z.re) < 1) || !is_finite(z.im)) return {e.re - 1, e.im};
    const double half_sine = annex_g::exp({0, z.im / 2}).im, versine = 2 * half_sine * half_sine;
    return {::expm1(z.re) * (1 - versine) - versine, e.im};
  }
};

// The real part is expm1(x) cos y - (1 - cos y), where 1 - cos y = sin^2 y / (1 + cos y).
template <class V>
MYOPS_OUTLINE Complex<V> expm1(Complex<V> z) {
  const Complex<V> unit = unit_at(z.im);
  const V versine = unit.re > 0 ? unit.im * unit.im / (1 + unit.re) : 1 - unit.re;
  const Complex<V> plain{expm1(z.re) * unit.re - versine, exp(z.re) * unit.im};
  return unless_rare<CarefulExpm1>(is_outside_strip(z, kExpLimit<V>), plain, z);
}

// (cosh x, sinh x).
template <class V>
MYOPS_OUTLINE Complex<V> hyperbola_at(V x) {
  return {cosh(x), sinh(x)};
}

template <class V>
MYOPS_OUTLINE Complex<V> sinh(Complex<V> z) {
  const Complex<V> h = hyperbola_at(z.re), unit = unit_at(z.im);
  return unless_rare<AnnexG<annex_g::sinh>>(is_outside_strip(z, kExpLimit<V>),
                                            Complex<V>{h.im * unit.re, h.re * unit.im}, z);
}

template <class V>
MYOPS_OUTLINE Complex<V> cosh(Complex<V> z) {
  const Complex<V> h = hyperbola_at(z.re), unit = unit_at(z.im);
  return unless_rare<AnnexG<annex_g::cosh>>(is_outside_strip(z, kExpLimit<V>),
                                            Complex<V>{h.re * unit.re, h.im * unit.im}, z);
}

template <class V>
MYOPS_OUTLINE Complex<V> tanh(Complex<V> z) {
  const Complex<V> h = hyperbola_at(z.re), unit = unit_at(z.im);
  const V bottom = norm_of(Complex<V>{h.im, unit.re});
  const Complex<V> plain{h.im * h.re / bottom, unit.im * unit.re / bottom};
  return unless_rare<AnnexG<annex_g::tanh>>(is_outside_strip(z, 350), plain, z);
}

template <class V>
MYOPS_INLINE Complex<V> sin(Complex<V> z) {
  return over_i(sinh(times_i(z)));
}

template <class V>
MYOPS_INLINE Complex<V> cos(Complex<V> z) {
  return cosh(times_i(z));
}

template <class V>
MYOPS_INLINE Complex<V> tan(Complex<V> z) {
  return over_i(tanh(times_i(z)));
}

// The exponential taken is never the large one.
template <class V>
MYOPS_INLINE Complex<V> sigmoid(Complex<V> z) {
  const auto negative = z.re < 0;
  const Complex<V> e = exp(select(negative, z, -z)), one{splat<V>(1), V{}};
  return select(negative, e, one) / Complex<V>{1 + e.re, e.im};
}

// first + x^2 + y^2 without the cancellation near the unit circle.
template <class V>
MYOPS_INLINE V plus_norm(V first, Complex<V> z) {
  const Pair<V> xx = exact_product(z.re, z.re), yy = exact_product(z.im, z.im);
  const Pair<V> partial = exact_sum(first, xx.high), sum = exact_sum(partial.high, yy.high);
  return sum.high + ((partial.low + sum.low) + (xx.low + yy.low));
}

// log(w), given |w|^2 - 1.
template <class V>
MYOPS_OUTLINE Complex<V> log_given(Complex<V> w, V norm_less_one) {
  const V norm = norm_of(w);
  const auto inside = norm < Lane<V>{0.5};
  const V logarithm = real_log1p(inside ? 1 / norm - 1 : norm_less_one);
  return {(inside ? -logarithm : logarithm) / 2, angle_of(w.re, w.im)};
}

template <class V>
MYOPS_OUTLINE Complex<V> log(Complex<V> z) {
  return unless_rare<AnnexG<annex_g::log>>(!is_moderate<kOctavesToSquare<V>>(z),
                                           log_given(z, plus_norm(splat<V>(-1), z)), z);
}

template <class V>
MYOPS_INLINE Complex<V> log2(Complex<V> z) {
  const Complex<V> natural = log(z);
  return {natural.re / M_LN2, natural.im / M_LN2};
}

template <class V>
MYOPS_INLINE Complex<V> log10(Complex<V> z) {
  const Complex<V> natural = log(z);
  return {natural.re / M_LN10, natural.im / M_LN10};
}

template <class V>
MYOPS_INLINE Complex<V> log1p(Complex<V> z) {
  const Complex<V> w{1 + z.re, z.im};
  return unless_rare<AnnexG<annex_g::log>>(!is_moderate<kOctavesToSquare<V>>(w),
                                           log_given(w, plus_norm(2 * z.re, z)), w);
}

template <class V>
MYOPS_OUTLINE Complex<V> sqrt(Complex<V> z) {
  const V large = sqrt((sqrt(norm_of(z)) + fabs(z.re)) / 2), small = fabs(z.im) / (2 * large);
  const Complex<V> plain{z.re < 0 ? small : large, copysign(z.re < 0 ? large : small, z.im)};
  return unless_rare<AnnexG<annex_g::sqrt>>(!is_moderate<kOctavesToSquare<V>>(z), plain, z);
}

template <class V>
MYOPS_INLINE Complex<V> rsqrt(Complex<V> z) {
  return Complex<V>{splat<V>(1), V{}} / sqrt(z);
}

template <class V>
MYOPS_OUTLINE V real_asinh(V x) {
  const V a = fabs(x), square = a * a;
  return copysign(real_log1p(a + square / (1 + sqrt(1 + square))), x);
}

// asin and acos follow Kahan's "Branch Cuts for Complex Elementary Functions".
template <class V>
MYOPS_INLINE Complex<V> asin(Complex<V> z) {
  const Complex<V> p = sqrt(Complex<V>{1 - z.re, -z.im}), q = sqrt(Complex<V>{1 + z.re, z.im});
  const Complex<V> plain{angle_of(p.re * q.re - p.im * q.im, z.re),
                         real_asinh(p.re * q.im - p.im * q.re)};
  return unless_rare<AnnexG<annex_g::asin>>(!is_moderate<250>(z), plain, z);
}

template <class V>
MYOPS_INLINE Complex<V> acos(Complex<V> z) {
  const Complex<V> p = sqrt(Complex<V>{1 - z.re, -z.im}), q = sqrt(Complex<V>{1 + z.re, z.im});
  const Complex<V> plain{2 * angle_of(q.re, p.re), real_asinh(q.re * p.im - q.im * p.re)};
  return unless_rare<AnnexG<annex_g::acos>>(!is_moderate<250>(z), plain, z);
}

template <class V>
MYOPS_INLINE Complex<V> atan(Complex<V> z) {
  const V y = fabs(z.im), to_pole = norm_of(Complex<V>{z.re, 1 - y});
  const Complex<V> plain{0.5 * angle_of(-plus_norm(splat<V>(-1), z), 2 * z.re),
                         copysign(0.25 * real_log1p(4 * y / to_pole), z.im)};
  return unless_rare<AnnexG<annex_g::atan>>(!is_moderate<250>(z) || to_pole < 0x1p-500, plain, z);
}

template <class V>
MYOPS_INLINE Complex<V> pow(Complex<V> z, Complex<V> w) {
  const Complex<V> general = exp(w * log(z));
  const auto vanishes = z.re == 0 && z.im == 0 && w.re > 0 && is_finite(w.im);
  return select(w.re == 0 && w.im == 0, Complex<V>{splat<V>(1), V{}},
                select(vanishes, Complex<V>{}, general));
}

}  // namespace myops::MYOPS_ISA
