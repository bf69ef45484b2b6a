// Helpers of the microkernels.
#pragma once

#include "cpu/ukernels/config.h"
#include "math/wide.h"

namespace myops::MYOPS_ISA {

// What this file's compiler flags assume.
constexpr cpu::Features kNeeds = 0
#if defined(__AVX2__)
                                 | cpu::kAvx2
#endif
#if defined(__AVX512F__)
                                 | cpu::kAvx512
#endif
    ;

// The dtypes that T stands for, as visit_factor has it.
template <class T>
constexpr unsigned kDTypesOf = [] {
  unsigned dtypes = 0;
  for (int i = 0; i <= static_cast<int>(DType::ComplexDouble); ++i) {
    dtypes |=
        visit(static_cast<DType>(i),
              [](auto tag) -> unsigned {
                using U = typename decltype(tag)::type;
                return std::is_same_v<U, T> ||
                       (std::is_unsigned_v<T> && std::is_integral_v<U> && sizeof(U) == sizeof(T));
              })
        << i;
  }
  return dtypes;
}();

SkinnyKernels skinny_kernels(DType);
SkinnyKernels skinny_kernels_for_distances(DType);
SkinnyKernels skinny_kernels_for_bytes(DType a);
SkinnyKernels::Kernel ordered_dot_kernel(DType);

// Interleaved complex numbers times i.
template <class V>
MYOPS_INLINE V times_i(V z) {
  return shuffle<SwapBlocks<1>>(z, z) * alternate<V>(-1, 1);
}

// mul_add, into the register of `sum`. Left the choice, GCC moves a tile's accumulators about and
// spills.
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

// GCC would reorder the integer arithmetic of unrolled steps, and run out of registers.
template <class S>
MYOPS_INLINE S kept_in_order(S value) {
#if defined(__x86_64__) && !defined(MYOPS_MODELLED)
  if constexpr (kIsInteger<S>) asm volatile("" : "+v"(value));
#endif
  return value;
}

// Lane i * lanes / Count of the result is combine() over the lanes of terms[i], so that several
// reductions share their shuffles.
template <int Count, int Block = 0, class V, class Combine>
MYOPS_INLINE V fold_each(V* terms, Combine combine) {
  constexpr int kBlock = Block ? Block : kCount<V> / 2, kHalf = Count / 2;
  unroll<kHalf>([&](auto i) MYOPS_LAMBDA {
    const V a = terms[i], b = terms[i + kHalf];
    terms[i] = combine(shuffle<AlternateBlocks<kBlock, 0>>(a, b),
                       shuffle<AlternateBlocks<kBlock, 1>>(a, b));
  });
  if constexpr (Count == 1)
    terms[0] = combine(terms[0], shuffle<SwapBlocks<kBlock>>(terms[0], terms[0]));
  if constexpr (kBlock > 1) return fold_each<larger(kHalf, 1), kBlock / 2>(terms, combine);
  return terms[0];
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
