// A scalar argument at full precision. Each kernel narrows it to the type that it computes in.
#pragma once

#include <cfloat>

#include "core/dtype.h"

namespace myops {

struct Number {
  double re = 0;
  double im = 0;
  int64_t integer = 0;  // exact where `re` may be rounded

  template <class T>
  MYOPS_INLINE T as() const {
    if constexpr (kIsComplex<T>) {
      return {static_cast<Real<T>>(re), static_cast<Real<T>>(im)};
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(integer);
    } else {
      return static_cast<T>(re);
    }
  }

  // Writes the value in the type that `dtype` is computed in.
  void store_as(DType dtype, void* to) const {
    visit(dtype, [&](auto tag) {
      const auto value = as<Computed<typename decltype(tag)::type>>();
      __builtin_memcpy(to, &value, sizeof value);
    });
  }

  MYOPS_INLINE bool is_zero() const { return re == 0 && im == 0; }
  MYOPS_INLINE bool is_one() const { return re == 1 && im == 0; }

  MYOPS_INLINE Number negated() const {
    return {-re, -im, static_cast<int64_t>(0 - static_cast<uint64_t>(integer))};
  }
  MYOPS_INLINE Number conjugated() const { return {re, -im, integer}; }

  // False if narrowing to float32 would overflow or underflow.
  MYOPS_INLINE bool fits_float() const { return part_fits_float(re) && part_fits_float(im); }

 private:
  static MYOPS_INLINE bool part_fits_float(double x) {
    const double size = x < 0 ? -x : x;
    return !((size > FLT_MAX && size <= DBL_MAX) || (size > 0 && size < FLT_MIN));
  }
};

constexpr Number kOne{1, 0, 1};

}  // namespace myops
