// The activations of a product's epilogue that are no operator of their own.
#pragma once

#include "math/functors/unary.h"

namespace myops::MYOPS_ISA {

struct Relu : Functor<1, kForFloats> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return x < 0 ? V{} : x;
  }
};

// x times a gate that falls to zero faster than x falls, so that -inf gives -0.
template <class V>
MYOPS_INLINE V gated(V x, V gate) {
  return at_least(x, std::numeric_limits<Lane<V>>::lowest()) * gate;
}

struct Silu : Functor<1, kRealElementary> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return gated(x, Sigmoid::apply(x));
  }
};

// By erfc, since 1 + erf cancels in the negative tail.
struct Gelu : Functor<1, kRealElementary> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    constexpr Lane<V> kHalf = 0.5, kRootOfHalf = 0.70710678118654752440;
    return gated(x, kHalf * Erfc::apply(-kRootOfHalf * x));
  }
};

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
struct GeluTanh : Functor<1, kRealElementary> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    constexpr double kSlope = 2 * 0.79788456080286535588;  // 2 sqrt(2 / pi)
    const V bend = mul_add(x * x, splat<V>(kSlope * 0.044715), splat<V>(kSlope));
    return gated(x, Sigmoid::apply(x * bend));
  }
};

}  // namespace myops::MYOPS_ISA
