// The types that products are summed in, and the arithmetic of one sum.
#pragma once

#include "core/number.h"
#include "math/simd/convert.h"
#include "math/simd/mul_add.h"

namespace myops::MYOPS_ISA {

// Integers wrap, so unsigned arithmetic serves both signs without undefined overflow.
template <class T>
using WideLane =
    std::conditional_t<std::is_integral_v<T>,
                       std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>, Computed<Real<T>>>;

// Lanes per element.
template <class T>
constexpr int kParts = kIsComplex<T> ? 2 : 1;

template <class T>
using Wide = std::conditional_t<kIsComplex<T>, T, WideLane<T>>;

// Calls `visitor(Tag<T>{})` with one T for all dtypes that share their bits' arithmetic.
template <class Visitor>
auto visit_factor(DType dtype, Visitor visitor) {
  return visit(dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    return visitor(Tag<std::conditional_t<std::is_integral_v<T>, UnsignedOfSize<sizeof(T)>, T>>{});
  });
}

template <class T>
MYOPS_INLINE Wide<T> to_wide(T x, [[maybe_unused]] bool conj = false) {
  if constexpr (kIsComplex<T>)
    return {x.re, conj ? -x.im : x.im};
  else
    return widen<Wide<T>, T>(bit_cast<Stored<T>>(x));
}

template <class T>
MYOPS_INLINE T from_wide(Wide<T> x) {
  if constexpr (kIsComplex<T>)
    return x;
  else
    return bit_cast<T>(narrow<T>(x));
}

template <class W>
MYOPS_INLINE W plus(W a, W b) {
  if constexpr (kIsComplex<W>)
    return {a.re + b.re, a.im + b.im};
  else
    return a + b;
}

template <class W>
MYOPS_INLINE W plus_product(W sum, W a, W b) {
  if constexpr (kIsComplex<W>) {
    return {mul_add(-a.im, b.im, mul_add(a.re, b.re, sum.re)),
            mul_add(a.im, b.re, mul_add(a.re, b.im, sum.im))};
  } else {
    return mul_add(a, b, sum);
  }
}

// A real coefficient scales each part, so that an infinite part does not turn the other into NaN.
template <class T>
MYOPS_INLINE Complex<T> scale(Complex<T> by, Complex<T> z) {
  if (by.im == 0) return {by.re * z.re, by.re * z.im};
  return {by.re * z.re - by.im * z.im, by.re * z.im + by.im * z.re};
}

template <class C, class W>
MYOPS_INLINE W blend_in(const Number& alpha, W sum, const Number& beta, W self) {
  if constexpr (kIsComplex<W>) {
    using Z = Complex<C>;
    const Z scaled = scale(alpha.as<Z>(), cast<Z>(sum));
    if (beta.is_zero()) return cast<W>(scaled);
    const Z by = beta.as<Z>(), added = cast<Z>(self);
    // A real beta is fused, as it is in vectors, so that the layout changes no bit.
    return cast<W>(by.im == 0 ? Z{mul_add<C>(by.re, added.re, scaled.re),
                                  mul_add<C>(by.re, added.im, scaled.im)}
                              : plus(scaled, scale(by, added)));
  } else {
    const C scaled = alpha.as<C>() * sum;
    return static_cast<W>(beta.is_zero() ? scaled : mul_add<C>(beta.as<C>(), self, scaled));
  }
}

// alpha * sum + beta * self, where a zero beta ignores self. Coefficients beyond float32's range
// are applied in double.
struct Blend {
  Number alpha, beta;
  bool fits_float;

  MYOPS_INLINE Blend(const Number& alpha, const Number& beta)
      : alpha(alpha), beta(beta), fits_float(alpha.fits_float() && beta.fits_float()) {}

  template <class W>
  MYOPS_INLINE W operator()(W sum, W self) const {
    if constexpr (std::is_same_v<Real<W>, float>) {
      if (!fits_float) return blend_in<double>(alpha, sum, beta, self);
    }
    return blend_in<Real<W>>(alpha, sum, beta, self);
  }
};

}  // namespace myops::MYOPS_ISA
