// What a functor declares. Its `apply` takes and returns vectors, or Complex of vectors, of the
// computed type. Coefficients such as alpha are further arguments.
#pragma once

#include "math/complex/elementary.h"

namespace myops::MYOPS_ISA {

enum Traits : unsigned {
  kForFloats = 1,
  kForComplex = 2,       // computed in double lanes...
  kKeepsComplex64 = 4,   // ...unless this is set too, or CUDA finds float enough
  kForIntegers = 8,      // where the sign matters: uint8 and the signed types
  kForBitPatterns = 16,  // where it does not: the unsigned types serve for all
  kForInt64 = 32,
  kForBytes = 64,
  kCostly = 128,   // worth threads sooner
  kDivides = 256,  // costly, except where one instruction divides
  kRealElementary = kForFloats | kCostly,
  kElementary = kRealElementary | kForComplex,
  kQuotient = kForFloats | kForComplex | kDivides,
  kRing = kForFloats | kForComplex | kKeepsComplex64 | kForBitPatterns,
};

template <int Arity, unsigned TraitBits>
struct Functor {
  static constexpr int kArity = Arity;
  static constexpr unsigned kTraits = TraitBits;
};

// The element type that F's kernel for T is built on; void if it has none.
template <class F, class T>
constexpr auto kernel_element() {
  if constexpr (kIsComplex<T>) {
    return Tag<std::conditional_t<(F::kTraits & kForComplex) != 0, T, void>>{};
  } else if constexpr (!std::is_integral_v<T>) {
    return Tag<std::conditional_t<(F::kTraits & kForFloats) != 0, T, void>>{};
  } else if constexpr ((F::kTraits & kForBitPatterns) != 0) {
    return Tag<UnsignedOfSize<sizeof(T)>>{};
  } else {
    constexpr bool kTaken =
        ((F::kTraits & kForIntegers) && (std::is_signed_v<T> || std::is_same_v<T, uint8_t>)) ||
        ((F::kTraits & kForInt64) && std::is_same_v<T, int64_t>) ||
        ((F::kTraits & kForBytes) && std::is_same_v<T, uint8_t>);
    return Tag<std::conditional_t<kTaken, T, void>>{};
  }
}

template <class F, class T>
using KernelElement = typename decltype(kernel_element<F, T>())::type;

// The lane type that F computes elements of T in.
template <class F, class T>
using KernelLane =
    std::conditional_t<kIsComplex<T> && !(F::kTraits & kKeepsComplex64), double, Computed<Real<T>>>;

template <class V>
MYOPS_INLINE V one_like(V) {
  if constexpr (kIsComplex<V>)
    return {splat<Real<V>>(1), Real<V>{}};
  else
    return splat<V>(1);
}

}  // namespace myops::MYOPS_ISA
