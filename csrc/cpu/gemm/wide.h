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

// mul_add, into the register of `sum`. Left the choice, GCC moves a tile's sums about and spills.
template <class V>
MYOPS_INLINE V accumulate(V a, V b, V sum) {
#if defined(__FMA__) && !defined(MYOPS_MODELLED)
  if constexpr (!kIsInteger<V>) {
    if constexpr (kIsFloat<V>) asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    if constexpr (kIsDouble<V>) asm("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
#endif
  return mul_add(a, b, sum);
}

// Lanes 0, Stride, 2 Stride... first.
template <int Stride>
struct EveryNth {
  static constexpr int source(int i, int n) { return i * Stride % n; }
};

// Calls `body` with `value`, which lies in [1, Max], as a compile-time constant.
template <int Max, class Body>
MYOPS_INLINE void with_constant(int value, Body body) {
  if constexpr (Max > 1) {
    if (value < Max) return with_constant<Max - 1>(value, body);
  }
  body(std::integral_constant<int, Max>{});
}

}  // namespace myops::MYOPS_ISA
