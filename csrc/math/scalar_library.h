// The real elementary functions of one element, from the platform's math library: CUDA's on a GPU.
#pragma once

#include "math/simd/floating.h"

namespace myops::MYOPS_ISA {

#define MYOPS_FROM_LIBRARY(name)       \
  MYOPS_INLINE float name(float x) {   \
    return ::name##f(x);               \
  }                                    \
  MYOPS_INLINE double name(double x) { \
    return ::name(x);                  \
  }

MYOPS_FROM_LIBRARY(exp)
MYOPS_FROM_LIBRARY(exp2)
MYOPS_FROM_LIBRARY(expm1)
MYOPS_FROM_LIBRARY(log)
MYOPS_FROM_LIBRARY(log2)
MYOPS_FROM_LIBRARY(log10)
MYOPS_FROM_LIBRARY(log1p)
MYOPS_FROM_LIBRARY(erf)
MYOPS_FROM_LIBRARY(erfc)
MYOPS_FROM_LIBRARY(sin)
MYOPS_FROM_LIBRARY(cos)
MYOPS_FROM_LIBRARY(tan)
MYOPS_FROM_LIBRARY(asin)
MYOPS_FROM_LIBRARY(acos)
MYOPS_FROM_LIBRARY(atan)
MYOPS_FROM_LIBRARY(sinh)
MYOPS_FROM_LIBRARY(cosh)
MYOPS_FROM_LIBRARY(tanh)

#if defined(__CUDACC__)
MYOPS_FROM_LIBRARY(rsqrt)
#else
template <class T>
MYOPS_INLINE T rsqrt(T x) {
  return 1 / sqrt(x);
}
#endif

#undef MYOPS_FROM_LIBRARY

MYOPS_INLINE float atan2(float y, float x) {
  return ::atan2f(y, x);
}

MYOPS_INLINE double atan2(double y, double x) {
  return ::atan2(y, x);
}

// Libraries disagree about these two cases for a signalling NaN.
MYOPS_INLINE float pow(float x, float y) {
  return y == 0 || x == 1 ? 1 : ::powf(x, y);
}

MYOPS_INLINE double pow(double x, double y) {
  return y == 0 || x == 1 ? 1 : ::pow(x, y);
}

template <class T>
MYOPS_INLINE T quick_log(T x) {
  return std::log(x);
}

// The exponential taken is never the large one.
template <class T>
MYOPS_INLINE T sigmoid(T x) {
  const T e = exp(-fabs(x));
  return (x < 0 ? e : 1) / (1 + e);
}

template <class T>
MYOPS_INLINE T times_exp2(T x, T n) {
  const T whole = std::rint(n);
  return static_cast<T>(x * ::exp2(static_cast<double>(n - whole))) * power_of_two(whole);
}

template <class T>
MYOPS_INLINE Complex<T> unit_at(T y) {
  return {cos(y), sin(y)};
}

template <class T>
MYOPS_INLINE Complex<T> unit_near_one(T r) {
  return unit_at(r);
}

}  // namespace myops::MYOPS_ISA
