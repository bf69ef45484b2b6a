// A functor's value for one element.
#pragma once

#include "math/functors/functors.h"

namespace myops::cuda {

// Most GPUs have few units for double. For moderate arguments they
// keep their bound in float, which for a sum is relative to its terms. The others gather too many
// roundings, or lose digits near a pole or a branch point.
template <class F>
constexpr bool kFloatSuffices =
    kIsAmong<F, Abs, Reciprocal, Div, AddQuotient, AddProduct, ScaledProduct, AddOuter, Lerp, Cube,
             Sqrt, Rsqrt, Exp, Log, Sin, Cos, Sinh, Cosh>;

// Three such factors stay in float's range, and a product of two parts keeps its sign.
MYOPS_INLINE bool suits_float(Complex<float> z) {
  const auto is_not_faint = [](float part) { return part == 0 || fabs(part) >= 0x1p-60f; };
  return (is_moderate<30>(z) || (z.re == 0 && z.im == 0)) && is_not_faint(z.re) &&
         is_not_faint(z.im);
}

template <class F, class... Z>
MYOPS_OUTLINE Complex<float> apply_in_double(Z... z) {
  return cast<Complex<float>>(F::apply(cast<Complex<double>>(z)...));
}

template <class F, class C, int... I>
MYOPS_INLINE C apply_to(const C* inputs, std::integer_sequence<int, I...>) {
  if constexpr (std::is_same_v<C, Complex<float>> && kFloatSuffices<F>) {
    if ((suits_float(inputs[I]) && ...)) return F::apply(inputs[I]...);
    return apply_in_double<F>(inputs[I]...);
  } else {
    using L = KernelLane<F, C>;
    using Value = std::conditional_t<kIsComplex<C>, Complex<L>, L>;
    return cast<C>(F::apply(cast<Value>(inputs[I])...));
  }
}

template <class F, class C>
MYOPS_INLINE C apply_to(const C* inputs) {
  return apply_to<F>(inputs, std::make_integer_sequence<int, F::kArity>{});
}

}  // namespace myops::cuda
