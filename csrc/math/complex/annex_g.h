// The C library's complex functions, for rare lanes.
#pragma once

#if defined(MYOPS_SCALAR)
#include "math/complex/annex_g_device.h"
#else

#include "math/simd/vec.h"

namespace myops::MYOPS_ISA::annex_g {

using Native = __complex__ double;

#define MYOPS_FROM_LIBRARY(name)                                              \
  MYOPS_INLINE Complex<double> name(Complex<double> z) {                      \
    return bit_cast<Complex<double>>(__builtin_c##name(bit_cast<Native>(z))); \
  }

// glibc reduces a huge double angle to too few bits, if it lies next to a multiple of pi/2.
#define MYOPS_PERIODIC_FROM_LIBRARY(name)                                                    \
  MYOPS_INLINE Complex<double> name(Complex<double> z) {                                     \
    const Native native = bit_cast<Native>(z);                                               \
    return bit_cast<Complex<double>>(__builtin_fabs(z.im) > 0x1p26                           \
                                         ? static_cast<Native>(__builtin_c##name##l(native)) \
                                         : __builtin_c##name(native));                       \
  }

MYOPS_PERIODIC_FROM_LIBRARY(exp)
MYOPS_PERIODIC_FROM_LIBRARY(sinh)
MYOPS_PERIODIC_FROM_LIBRARY(cosh)
MYOPS_PERIODIC_FROM_LIBRARY(tanh)
MYOPS_FROM_LIBRARY(log)
MYOPS_FROM_LIBRARY(sqrt)
MYOPS_FROM_LIBRARY(asin)
MYOPS_FROM_LIBRARY(acos)
MYOPS_FROM_LIBRARY(atan)

#undef MYOPS_FROM_LIBRARY
#undef MYOPS_PERIODIC_FROM_LIBRARY

}  // namespace myops::MYOPS_ISA::annex_g

#endif
