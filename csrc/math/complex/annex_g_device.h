// Annex G's complex functions for device code. CUDA's own are textbook formulas, which overflow and
// lose zeros for just the arguments that come here.
#pragma once

#include "math/simd/floating.h"

namespace myops::MYOPS_ISA::annex_g {

using Z = Complex<double>;

constexpr double kHuge = 0x1p250, kNotANumber = kNaN<double>;

MYOPS_INLINE bool is_infinite(double x) {
  return fabs(x) == kInfinity<double>;
}

// factor * exp(x) / divisor, without an early overflow. A zero factor stays.
MYOPS_INLINE double times_exp(double factor, double x, double divisor) {
  if (factor == 0) return factor;
  if (x < 700) return factor * ::exp(x) / divisor;
  constexpr double kStep = 700;
  const double step = ::exp(kStep), rest = x - kStep;
  return rest < kStep ? factor * step / divisor * ::exp(rest)
                      : factor * step / divisor * step * ::exp(rest - kStep);
}

MYOPS_OUTLINE inline Z exp(Z z) {
  if (is_infinite(z.re) && !is_finite(z.im)) return z.re < 0 ? Z{0, 0} : Z{z.re, kNotANumber};
  return {times_exp(::cos(z.im), z.re, 1), times_exp(::sin(z.im), z.re, 1)};
}

// cosh if `is_even`, else sinh.
MYOPS_OUTLINE inline Z hyperbolic(Z z, bool is_even) {
  if (!is_finite(z.im)) {
    if (z.re == 0) return is_even ? Z{kNotANumber, 0} : Z{z.re, kNotANumber};
    return {is_infinite(z.re) ? (is_even ? fabs(z.re) : z.re) : kNotANumber, kNotANumber};
  }
  const double a = fabs(z.re);
  const auto times = [&](double factor, bool by_cosh) {
    if (a < 700) return factor * (by_cosh ? ::cosh(z.re) : ::sinh(z.re));
    return times_exp(by_cosh ? factor : flip_sign(factor, z.re), a, 2);
  };
  return {times(::cos(z.im), is_even), times(::sin(z.im), !is_even)};
}

MYOPS_INLINE Z sinh(Z z) {
  return hyperbolic(z, false);
}

MYOPS_INLINE Z cosh(Z z) {
  return hyperbolic(z, true);
}

MYOPS_OUTLINE inline Z tanh(Z z) {
  if (!is_finite(z.im))
    return is_infinite(z.re) ? Z{copysign(1.0, z.re), 0}
                             : Z{z.re == 0 ? z.re : kNotANumber, kNotANumber};
  const double s = ::sin(z.im), c = ::cos(z.im), h = ::sinh(z.re), bottom = h * h + c * c;
  if (fabs(z.re) > 300) return {copysign(1.0, z.re), 4 * s * c * ::exp(-2 * fabs(z.re))};
  return {h * ::cosh(z.re) / bottom, z.im == 0 ? z.im : s * c / bottom};
}

// A power of four that brings z's modulus well inside the range.
MYOPS_INLINE double scale_for(Z z) {
  const double size = ::fmax(fabs(z.re), fabs(z.im));
  return size > kHuge ? 0x1p-4 : size < 1 / kHuge ? 0x1p108 : 1;
}

MYOPS_OUTLINE inline Z log(Z z) {
  const double scale = scale_for(z);
  return {::log(::hypot(z.re * scale, z.im * scale)) - ::log(scale), ::atan2(z.im, z.re)};
}

MYOPS_OUTLINE inline Z sqrt(Z z) {
  if (is_infinite(z.im)) return {fabs(z.im), z.im};
  if (z.re == 0 && z.im == 0) return {0, z.im};
  const double scale = scale_for(z);
  const double large =
      ::sqrt((::hypot(z.re * scale, z.im * scale) + fabs(z.re * scale)) / 2) / ::sqrt(scale);
  const double small = fabs(z.im) / (2 * large);
  return z.re < 0 ? Z{small, copysign(large, z.im)} : Z{large, copysign(small, z.im)};
}

// Whether z is so large, or not finite, that asin and acos are logarithms of 2 z.
MYOPS_INLINE bool is_far(Z z) {
  return !(fabs(z.re) < 0x1p30 && fabs(z.im) < 0x1p30);
}

MYOPS_OUTLINE inline Z asin(Z z) {
  if (is_far(z))
    return {z.re == 0 ? z.re : ::atan2(z.re, fabs(z.im)), copysign(log(z).re + M_LN2, z.im)};
  const Z p = sqrt({1 - z.re, -z.im}), q = sqrt({1 + z.re, z.im});
  return {::atan2(z.re, p.re * q.re - p.im * q.im), ::asinh(p.re * q.im - p.im * q.re)};
}

MYOPS_OUTLINE inline Z acos(Z z) {
  if (is_far(z))
    return {z.re == 0 ? M_PI_2 : ::atan2(fabs(z.im), z.re), copysign(log(z).re + M_LN2, -z.im)};
  const Z p = sqrt({1 - z.re, -z.im}), q = sqrt({1 + z.re, z.im});
  return {2 * ::atan2(p.re, q.re), ::asinh(q.re * p.im - q.im * p.re)};
}

MYOPS_OUTLINE inline Z atan(Z z) {
  if (is_far(z)) {
    const double size = ::hypot(z.re / 2, z.im / 2);
    const bool vanishes = is_infinite(size) || z.im == 0;
    const bool is_lost = z.re != z.re || (z.im != z.im && !is_infinite(z.re));
    return {is_lost ? kNotANumber : copysign(M_PI_2, z.re),
            vanishes ? copysign(0.0, z.im) : z.im / 4 / size / size};
  }
  const double y = fabs(z.im), to_pole = ::hypot(z.re, 1 - y);
  const double height =
      to_pole < 0x1p-100 ? (M_LN2 - ::log(to_pole)) / 2 : ::log1p(4 * y / to_pole / to_pole) / 4;
  const double angle = y == 1 && z.re != 0 ? ::atan2(copysign(2.0, z.re), -fabs(z.re))
                                           : ::atan2(2 * z.re, (1 - y) * (1 + y) - z.re * z.re);
  return {angle / 2, copysign(height, z.im)};
}

}  // namespace myops::MYOPS_ISA::annex_g
