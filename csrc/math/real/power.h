// pow = exp(y log x), where the logarithm needs as many extra bits as an exponent has.
#pragma once

#include "math/real/exponential.h"
#include "math/real/logarithm.h"

namespace myops::MYOPS_ISA {

// float32 works in double lanes, with polynomials only as long as float32 needs.
template <class D>
MYOPS_INLINE D short_exp2(D t) {
  const auto fraction = [](D r) MYOPS_LAMBDA {
    return mul_add(horner<Fit<double>::kShortExp2>(r), r, splat<D>(1));
  };
#if defined(__AVX512F__)
  const D r = _mm512_maskz_reduce_pd(-1, t, kToNearest | _MM_FROUND_NO_EXC);  // 0 for an infinity
  return times_power_of_two(fraction(r), t - r);
#else
  t = at_most(at_least(t, -200), 200);
  const D shifted = t + kRoundingShift<D>, r = t - (shifted - kRoundingShift<D>);
  return fraction(r) * bit_cast<D>((bits_of(shifted) << kMantissaBits<D>)+bits_of(1.0));
#endif
}

// a^y for a >= 0, where `checked` mends the logarithm of a special a.
template <class V, class Checked>
MYOPS_INLINE V short_pow(V a, V y, [[maybe_unused]] LogReduction<V> split, Checked checked) {
#if defined(__AVX512F__)
  return in_double_lanes(
      [checked](auto base, auto exponent) MYOPS_LAMBDA {
        [[maybe_unused]] const auto [e, r, log_c, inverse] =
            reduce_by_table(base, kLog2Table<double>);
        return short_exp2(
            exponent *
            checked(base, mul_add(r, horner<Fit<double>::kShortLog2Near1>(r), e + log_c.high)));
      },
      a, y);
#else
  return in_double_lanes(
      [](auto octaves, auto f, auto exponent) MYOPS_LAMBDA {
        const auto s = f / (2 + f);
        return short_exp2(exponent * mul_add(s, horner<Fit<double>::kShortLog2>(s * s), octaves));
      },
      checked(a, split.e), split.f, y);
#endif
}

// log(2^e (1 + f)) to about 2^-66: 2 (s + s^3 P(s^2)), with s and P's first two terms in pairs.
template <class V>
MYOPS_INLINE Pair<V> long_log(V e, V f) {
  constexpr auto& c = Fit<double>::kLongAtanh;
  const auto times = [](Pair<V> a, Pair<V> b) MYOPS_LAMBDA {
    const Pair<V> p = exact_product(a.high, b.high);
    return Pair<V>{p.high, mul_add(a.high, b.low, mul_add(a.low, b.high, p.low))};
  };
  const auto plus = [](Pair<V> larger, Pair<V> b) MYOPS_LAMBDA {
    const Pair<V> sum = ordered_sum(larger.high, b.high);
    return Pair<V>{sum.high, sum.low + (larger.low + b.low)};
  };
  const Pair<V> divisor = ordered_sum(splat<V>(2), f);
  const V reciprocal = 1 / divisor.high, quotient = f * reciprocal;
  const V residual = mul_add(-quotient, divisor.low, fma(-quotient, divisor.high, f));
  const Pair<V> s{quotient, residual * reciprocal}, z = times(s, s);
  Pair<V> p = ordered_sum(splat<V>(c[2]), mul_add(z.high, horner<c, 4>(z.high), splat<V>(c[3])));
  p = plus({splat<V>(c[0]), splat<V>(c[1])}, times(z, p));
  const Pair<V> atanh = plus(s, times(times(s, z), p));
  return add_octaves(e, Fit<double>::kLn2, {2 * atanh.high, 2 * atanh.low});
}

template <class V, class Checked>
MYOPS_INLINE V pow_of_size(V a, V y, LogReduction<V> split, Checked checked) {
  if constexpr (kIsFloat<V>) {
    return short_pow(a, y, split, checked);
  } else {
    const Pair<V> sum = long_log(split.e, split.f), logarithm = ordered_sum(sum.high, sum.low);
    const Pair<V> product = exact_product(y, checked(a, logarithm.high));
    return exp_of_sum(product.high, mul_add(y, logarithm.low, product.low));
  }
}

template <class V>
MYOPS_OUTLINE V pow_of_any(V x, V y) {
  const V a = fabs(x), half_y = Lane<V>{0.5} * y;
  V result = pow_of_size(a, y, split_positive(a), [](auto base, auto logarithm) MYOPS_LAMBDA {
    return with_log_specials(base, logarithm);
  });
  result = y == 0 || x == 1 || (a == 1 && y == y) ? splat<V>(1) : result;
  const V with_sign = to_integer<kToZero>(half_y) != half_y ? flip_sign(result, x) : result;
  const V of_fraction = x < 0 && a < kInfinity<V> ? splat<V>(kNaN<V>) : result;
  return to_integer<kToZero>(y) == y ? with_sign : of_fraction;
}

template <class V>
MYOPS_INLINE auto is_ordinary_power(V x, V y) {
  return is_positive_normal(x) && is_finite(y);
}

template <class V>
MYOPS_INLINE V ordinary_power(V x, V y) {
  return pow_of_size(x, y, split_normal(x),
                     [](auto, auto logarithm) MYOPS_LAMBDA { return logarithm; });
}

template <class V>
MYOPS_INLINE V pow(V x, V y) {
  return all(is_ordinary_power(x, y)) ? ordinary_power(x, y) : pow_of_any(x, y);
}

// x * 2^n for |n| < the exponent bias: exact when n is an integer, else within 1 ULP.
template <class V>
MYOPS_INLINE V times_exp2(V x, V n) {
  const V whole = to_integer<kToNearest>(n);
  const Pair<V> e = exp_reduced(times_constant<V>({n - whole, V{}}, FitFor<V>::kLn2));
  const Pair<V> factor = ordered_sum(e.high, e.low);
  return fma(x, factor.high, x * factor.low) * power_of_two(whole);
}

struct LibraryRsqrt {
  static MYOPS_INLINE double apply(double x) { return 1 / ::sqrt(x); }
};

// An estimate, corrected by the exact residual 1 - x y^2.
template <class V>
MYOPS_INLINE V rsqrt(V x) {
  const auto refine = [x](V y) MYOPS_LAMBDA {
    const Pair<V> root = exact_product(x, y);
    const V residual = mul_add(-root.low, y, fma(-root.high, y, splat<V>(1)));
    return mul_add(y * residual, mul_add(residual, splat<V>(0.375), splat<V>(0.5)), y);
  };
  V estimate, refined;
#if defined(__AVX512F__)
  if constexpr (kIsFloat<V>) {
    refined = refine(estimate = _mm512_rsqrt14_ps(x));
  } else {
    refined = refine(refine(estimate = _mm512_rsqrt14_pd(x)));
  }
#else
#if defined(__AVX2__)
  if constexpr (kIsFloat<V>) {
    refined = refine(estimate = _mm256_rsqrt_ps(x));
    // The estimate takes a subnormal for zero.
    return unless_rare<LibraryRsqrt>(fabs(x) < kLeastNormal<V> && x != 0,
                                     refined == refined ? refined : estimate, x);
  }
#endif
  refined = refine(estimate = 1 / sqrt(x));
#endif
  return refined == refined ? refined : estimate;  // 0 and infinity have no residual
}

}  // namespace myops::MYOPS_ISA
