// Complex arithmetic on vectors of real and of imaginary parts. The plain formulas serve where
// they can neither overflow nor meet an infinity; other lanes are rescaled, and follow C99 Annex G.
#pragma once

#include "math/simd/floating.h"

namespace myops::MYOPS_ISA {

template <class V>
MYOPS_INLINE Complex<V> operator+(Complex<V> a, Complex<V> b) {
  return {a.re + b.re, a.im + b.im};
}

template <class V>
MYOPS_INLINE Complex<V> operator-(Complex<V> a, Complex<V> b) {
  return {a.re - b.re, a.im - b.im};
}

template <class V>
MYOPS_INLINE Complex<V> operator-(Complex<V> z) {
  return {-z.re, -z.im};
}

template <class V>
MYOPS_INLINE Complex<V> times_i(Complex<V> z) {
  return {-z.im, z.re};
}

template <class V>
MYOPS_INLINE Complex<V> over_i(Complex<V> z) {
  return {z.im, -z.re};
}

template <class Mask, class V>
MYOPS_INLINE Complex<V> select(Mask mask, Complex<V> a, Complex<V> b) {
  return {mask ? a.re : b.re, mask ? a.im : b.im};
}

template <class V>
MYOPS_INLINE auto is_finite(Complex<V> z) {
  return is_finite(z.re) && is_finite(z.im);
}

// Whether the larger part lies in [2^-Octaves, 2^Octaves].
template <int Octaves, class V>
MYOPS_INLINE auto is_moderate(Complex<V> z) {
  const V x = fabs(z.re), y = fabs(z.im);
  const V highest = power_of_two(splat<V>(Octaves)), lowest = power_of_two(splat<V>(-Octaves));
  return x <= highest && y <= highest && max(x, y) >= lowest;
}

// Within these, a number's square and its fourth power stay in range.
template <class V>
constexpr int kOctavesToSquare = kIsFloat<V> ? 40 : 500;
template <class V>
constexpr int kOctavesToDivide = kIsFloat<V> ? 30 : 250;

using Scalar128 = Complex<double>;

template <class Exact, class Mask, class V, class... Arguments>
__attribute__((noinline, cold)) Complex<V> redo_lanes(Mask rare, Complex<V> result,
                                                      Arguments... z) {
  for (int i = 0; i < kCount<V>; ++i) {
    if (!rare[i]) continue;
    const Scalar128 exact = Exact::apply(Scalar128{z.re[i], z.im[i]}...);
    result.re[i] = exact.re;
    result.im[i] = exact.im;
  }
  return result;
}

template <class Exact, class Mask, class V, class... Arguments>
MYOPS_INLINE Complex<V> unless_rare(Mask rare, Complex<V> result, Arguments... z) {
  if (__builtin_expect(!any(rare), 1)) return result;
  if constexpr (kCount<V> == 1) {
    const Scalar128 exact = Exact::apply(Scalar128{z.re, z.im}...);
    return {static_cast<V>(exact.re), static_cast<V>(exact.im)};
  } else {
    // Passing the structs themselves would keep them in memory on the common path too.
    const Complex<V> redone =
        redo_lanes<Exact>(rare, Complex<V>{result.re, result.im}, Complex<V>{z.re, z.im}...);
    return {redone.re, redone.im};
  }
}

MYOPS_INLINE bool is_infinite(Scalar128 z) {
  return fabs(z.re) == kInfinity<double> || fabs(z.im) == kInfinity<double>;
}

// An infinity's direction; for other values, NaN parts become zeros.
MYOPS_INLINE Scalar128 direction_of(Scalar128 z) {
  const bool infinite = is_infinite(z);
  const auto part = [infinite](double x) {
    if (infinite) return copysign(fabs(x) == kInfinity<double> ? 1.0 : 0.0, x);
    return x == x ? x : 0.0;
  };
  return {part(z.re), part(z.im)};
}

// a b + c d for finite values, as fraction * 2^exponent, which cannot overflow.
struct ScaledSum {
  double fraction;
  int exponent;

  static MYOPS_INLINE ScaledSum of(double a, double b, double c, double d) {
    int ea, eb, ec, ed;
    const double first = ::frexp(a, &ea) * ::frexp(b, &eb);
    const double second = ::frexp(c, &ec) * ::frexp(d, &ed);
    const int top = first == 0 ? ec + ed : second == 0 ? ea + eb : max(ea + eb, ec + ed);
    return {::ldexp(first, ea + eb - top) + ::ldexp(second, ec + ed - top), top};
  }

  MYOPS_INLINE double over(ScaledSum divisor) const {
    return ::ldexp(fraction / divisor.fraction, exponent - divisor.exponent);
  }
};

template <class V>
MYOPS_INLINE Complex<V> plain_product(Complex<V> a, Complex<V> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

struct CarefulProduct {
  static MYOPS_OUTLINE Scalar128 apply(Scalar128 a, Scalar128 b) {
    if (is_finite(a) && is_finite(b)) {
      return {ScaledSum::of(a.re, b.re, -a.im, b.im).over({1, 0}),
              ScaledSum::of(a.re, b.im, a.im, b.re).over({1, 0})};
    }
    const Scalar128 plain = plain_product(a, b);
    if (plain.re == plain.re || plain.im == plain.im || !(is_infinite(a) || is_infinite(b))) {
      return plain;
    }
    const Scalar128 direction = plain_product(direction_of(a), direction_of(b));
    return {kInfinity<double> * direction.re, kInfinity<double> * direction.im};
  }
};

struct CarefulQuotient {
  static MYOPS_OUTLINE Scalar128 apply(Scalar128 a, Scalar128 b) {
    if (b.re == 0 && b.im == 0) {
      const double infinity = copysign(kInfinity<double>, b.re);
      return {infinity * a.re, infinity * a.im};
    }
    if (is_finite(a) && is_finite(b)) {
      const ScaledSum norm = ScaledSum::of(b.re, b.re, b.im, b.im);
      return {ScaledSum::of(a.re, b.re, a.im, b.im).over(norm),
              ScaledSum::of(a.im, b.re, -a.re, b.im).over(norm)};
    }
    const bool grows = is_infinite(a) && is_finite(b), vanishes = is_finite(a) && is_infinite(b);
    if (!grows && !vanishes) return {kNaN<double>, kNaN<double>};
    const Scalar128 direction = plain_product(direction_of(a), direction_of({b.re, -b.im}));
    if (vanishes) return {copysign(0.0, direction.re), copysign(0.0, direction.im)};
    return {kInfinity<double> * direction.re, kInfinity<double> * direction.im};
  }
};

template <class V>
MYOPS_INLINE Complex<V> operator*(Complex<V> a, Complex<V> b) {
  const Complex<V> plain = plain_product(a, b);
  return unless_rare<CarefulProduct>(!is_finite(plain.re + plain.im), plain, a, b);
}

// Making the divisor's larger part positive gives zeros the signs that they have
// in Smith's method, which ATen and NumPy use.
template <class V>
MYOPS_INLINE Complex<V> operator/(Complex<V> a, Complex<V> b) {
  const V sign = fabs(b.re) >= fabs(b.im) ? b.re : b.im;
  const Complex<V> top = plain_product(a, {flip_sign(b.re, sign), flip_sign(-b.im, sign)});
  const V norm = flip_sign(b.re * b.re + b.im * b.im, sign);
  constexpr int kOctaves = kOctavesToDivide<V>;
  const auto plain =
      is_moderate<kOctaves>(b) && (is_moderate<kOctaves>(a) || (a.re == 0 && a.im == 0));
  return unless_rare<CarefulQuotient>(!plain, Complex<V>{top.re / norm, top.im / norm}, a, b);
}

// x * 0, but a zero for an infinity too.
template <class V>
MYOPS_INLINE V zero_signed_like(V x) {
  return flip_sign(V{}, x);
}

// z * (r + 0i) and z / (r + 0i). The products with that zero decide the sign of a zero in the
// result, and so the side of a branch cut; but they turn no infinity into NaN.
template <class V>
MYOPS_INLINE Complex<V> times_real(Complex<V> z, V r) {
  return {z.re * r - zero_signed_like(z.im), z.im * r + zero_signed_like(z.re)};
}

template <class V>
MYOPS_INLINE Complex<V> over_real(Complex<V> z, V r) {
  return {(z.re + zero_signed_like(flip_sign(z.im, r))) / r,
          (z.im - zero_signed_like(flip_sign(z.re, r))) / r};
}

template <class V>
MYOPS_INLINE Complex<V> scaled(Complex<V> z, Complex<V> coefficient) {
  const Complex<V> by_real = times_real(z, coefficient.re);
  return any(coefficient.im != 0) ? select(coefficient.im != 0, z * coefficient, by_real) : by_real;
}

}  // namespace myops::MYOPS_ISA
