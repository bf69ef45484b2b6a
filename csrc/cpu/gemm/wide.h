// Helpers of the vector kernels of products.
#pragma once

#include "cpu/gemm/kernels.h"
#include "math/wide.h"

namespace myops::MYOPS_ISA {

// Interleaved complex numbers times i.
template <class V>
MYOPS_INLINE V times_i(V z) {
  return shuffle<SwapBlocks<1>>(z, z) * alternate<V>(-1, 1);
}

// Calls `body` with `value`, which lies in [1, Max], as a compile-time constant.
template <int Max, class Body>
MYOPS_INLINE void with_constant(int value, Body body) {
  if constexpr (Max > 1) {
    if (value < Max) return with_constant<Max - 1>(value, body);
  }
  body(std::integral_constant<int, Max>{});
}

}  // namespace myops::MYOPS_ISA
