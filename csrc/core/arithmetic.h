// Index arithmetic.
#pragma once

#include "core/dtype.h"

namespace myops {

MYOPS_INLINE constexpr int64_t ceil_div(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

MYOPS_INLINE constexpr int64_t round_up(int64_t a, int64_t multiple) {
  return ceil_div(a, multiple) * multiple;
}

MYOPS_INLINE constexpr int64_t smaller(int64_t a, int64_t b) {
  return a < b ? a : b;
}

}  // namespace myops
