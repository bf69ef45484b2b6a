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

// Room for whole vectors of floats, on every instruction set.
MYOPS_INLINE constexpr int64_t padded(int64_t count) {
  return (count + 15) & -16;
}

MYOPS_INLINE constexpr int64_t smaller(int64_t a, int64_t b) {
  return a < b ? a : b;
}

MYOPS_INLINE constexpr int64_t larger(int64_t a, int64_t b) {
  return a > b ? a : b;
}

}  // namespace myops
