// Sums, products, true quotients and interpolation.
#pragma once

#include "math/functors/functor.h"

namespace myops::MYOPS_ISA {

struct Add : Functor<2, kRing> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b) {
    return a + b;
  }
};

struct Sub : Functor<2, kRing> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b) {
    return a - b;
  }
};

struct Mul : Functor<2, kRing> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b) {
    return a * b;
  }
};

struct Div : Functor<2, kQuotient> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b) {
    return a / b;
  }
};

struct MulByReal : Functor<2, kForComplex | kKeepsComplex64> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b) {
    return times_real(a, b.re);
  }
};

struct DivByReal : Functor<2, kForComplex | kKeepsComplex64> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b) {
    return over_real(a, b.re);
  }
};

struct AddScaled : Functor<3, kRing> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b, V alpha) {
    if constexpr (kIsComplex<V>) {
      return a + scaled(b, alpha);
    } else {
      return fma(b, alpha, a);
    }
  }
};

struct MulAdd : Functor<3, kForFloats> {
  template <class V>
  static MYOPS_INLINE V apply(V sum, V a, V b) {
    return fma(a, b, sum);
  }
};

// sum + value * a * b, or / b, where an intermediate leaves the range but the result may not.
template <bool Divides>
struct CarefulAddProduct {
  static MYOPS_OUTLINE double apply(double sum, double a, double b, double value) {
    int ea = 0, eb = 0, ev = 0;
    const double top = ::frexp(value, &ev) * ::frexp(a, &ea), other = ::frexp(b, &eb);
    const double fraction = Divides ? top / other : top * other;
    const int exponent = ev + ea + (Divides ? -eb : eb);
    if (!is_finite(fraction)) return sum + fraction;
    if (!is_finite(sum)) return sum;
    if (exponent < 1000) return sum + ::ldexp(fraction, exponent);
    return 4 * (sum / 4 + ::ldexp(fraction, exponent - 2));
  }
};

// Whether product = value * a overflowed or underflowed.
template <class V>
MYOPS_INLINE auto left_range(V product, V a) {
  const V size = fabs(product);
  return size == kInfinity<V> || (size < kLeastNormal<V> && a != 0);
}

struct AddProduct : Functor<4, kForFloats | kForComplex | kForBitPatterns> {
  template <class V>
  static MYOPS_INLINE V apply(V sum, V a, V b, V value) {
    if constexpr (kIsComplex<V>) {
      return sum + scaled(a * b, value);
    } else if constexpr (kIsInteger<V>) {
      return sum + value * a * b;
    } else {
      const V product = value * a;
      return unless_rare<CarefulAddProduct<false>>(left_range(product, a), fma(product, b, sum),
                                                   sum, a, b, value);
    }
  }
};

struct AddQuotient : Functor<4, kQuotient> {
  template <class V>
  static MYOPS_INLINE V apply(V sum, V a, V b, V value) {
    if constexpr (kIsComplex<V>) {
      return sum + scaled(a / b, value);
    } else {
      const V product = value * a, quotient = product / b;
      const auto rare = left_range(product, a) || fabs(quotient) == kInfinity<V>;
      return unless_rare<CarefulAddProduct<true>>(rare, sum + quotient, sum, a, b, value);
    }
  }
};

// For a value of at most 1, which cannot scale up a quotient that has underflowed.
struct AddShrunkenQuotient : Functor<4, kForFloats | kDivides> {
  template <class V>
  static MYOPS_INLINE V apply(V sum, V a, V b, V value) {
    const V quotient = a / b;
    return unless_rare<CarefulAddProduct<true>>(fabs(quotient) == kInfinity<V>,
                                                fma(value, quotient, sum), sum, a, b, value);
  }
};

struct ScaledProduct : Functor<3, kForFloats | kForComplex | kForBitPatterns> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b, V alpha) {
    if constexpr (kIsComplex<V>)
      return scaled(a * b, alpha);
    else
      return AddProduct::apply(V(-V{}), a, b, alpha);
  }
};

struct AddOuter : Functor<5, kForFloats | kForComplex | kForBitPatterns> {
  template <class V>
  static MYOPS_INLINE V apply(V self, V a, V b, V beta, V alpha) {
    if constexpr (kIsComplex<V>)
      return scaled(self, beta) + scaled(a * b, alpha);
    else
      return AddProduct::apply(V(beta * self), a, b, alpha);
  }
};

// For finite ends whose difference overflows.
struct CarefulLerp {
  static MYOPS_OUTLINE double apply(double base, double start, double end, double step) {
    return 2 * ::fma(step, end / 2 - start / 2, base / 2);
  }
};

// Steps from the nearer end, so that the weights 0 and 1 give the ends exactly.
struct Lerp : Functor<3, kForFloats | kForComplex> {
  template <class V>
  struct Way {
    V base, step;
  };

  template <class V>
  static MYOPS_INLINE Way<V> from_nearer_end(V start, V end, V weight) {
    if constexpr (kIsComplex<V>) {
      const auto is_near_start = weight.re < Lane<Real<V>>{0.5};
      return {select(is_near_start, start, end),
              {is_near_start ? weight.re : weight.re - 1, weight.im}};
    } else {
      const auto is_near_start = weight < Lane<V>{0.5};
      return {is_near_start ? start : end, is_near_start ? weight : weight - 1};
    }
  }

  template <class V>
  static MYOPS_INLINE V apply(V start, V end, V weight) {
    const V span = end - start;
    const auto [base, step] = from_nearer_end(start, end, weight);
    if constexpr (kIsComplex<V>) {
      const V plain = base + scaled(span, step);
      if (__builtin_expect(all(is_finite(span)), 1)) return plain;
      const auto halved = [](V z) { return V{z.re / 2, z.im / 2}; };
      const V half = halved(base) + scaled(halved(end) - halved(start), step);
      return select(is_finite(span), plain, half + half);
    } else {
      return unless_rare<CarefulLerp>(fabs(span) == kInfinity<V>, fma(step, span, base), base,
                                      start, end, step);
    }
  }
};

}  // namespace myops::MYOPS_ISA
