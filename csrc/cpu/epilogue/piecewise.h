// The activations that take a few instructions. Each gives NaN for a NaN.
#pragma once

#include "core/post_ops.h"
#include "math/simd/vec.h"

namespace myops::MYOPS_ISA {

template <Activation::Kind Kind, class V>
MYOPS_INLINE V piecewise(V x, V slope) {
  const auto relu6 = [](V value) MYOPS_LAMBDA { return min(splat<V>(6), max(V{}, value)); };
  constexpr Lane<V> kSixth = Lane<V>(1) / 6;  // six of which round to 1
  if constexpr (Kind == Activation::Relu) return max(V{}, x);
  if constexpr (Kind == Activation::Relu6) return relu6(x);
  if constexpr (Kind == Activation::HardSigmoid) return relu6(x + 3) * kSixth;
  if constexpr (Kind == Activation::HardSwish) return relu6(x + 3) * kSixth * x;
  if constexpr (Kind == Activation::LeakyRelu) return x > 0 ? x : x * slope;
  return x;
}

// Calls `body` with the kind as a constant, which is Gelu for all that are not piecewise.
template <class Body, int Kind = Activation::None>
MYOPS_INLINE auto with_piecewise(Activation::Kind kind, Body body) {
  if constexpr (Kind < Activation::Gelu) {
    if (kind > Kind) return with_piecewise<Body, Kind + 1>(kind, body);
  }
  return body(std::integral_constant<Activation::Kind, Activation::Kind(Kind)>{});
}

}  // namespace myops::MYOPS_ISA
