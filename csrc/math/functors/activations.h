// Activations and their gradients.
#pragma once

#include "math/functors/functor.h"
#include "math/real/gated.h"

namespace myops::MYOPS_ISA {

struct Relu : Functor<1, kForFloats> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return x < 0 ? V{} : x;
  }
};

template <class Gate>
struct Gated : Functor<1, kRealElementary> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return gated<Gate>(x);
  }
};

template <class Gate>
struct GatedBackward : Functor<2, kRealElementary> {
  template <class V>
  static MYOPS_INLINE V apply(V gradient, V x) {
    return gradient * gated_slope<Gate>(x);
  }
};

struct Gelu : Functor<1, kRealElementary> {
  template <class V>
  static MYOPS_INLINE V apply(V x) {
    return gelu(x);
  }
};

using GeluTanh = Gated<LogisticGate<CubicArgument>>;
using Silu = Gated<LogisticGate<PlainArgument>>;
using GeluBackward = GatedBackward<NormalGate>;
using GeluTanhBackward = GatedBackward<LogisticGate<CubicArgument>>;
using SiluBackward = GatedBackward<LogisticGate<PlainArgument>>;

}  // namespace myops::MYOPS_ISA
