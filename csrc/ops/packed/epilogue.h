// What packed layers share: activation(layer(input, weight) + bias) + residual.
#pragma once

#include "core/post_ops.h"
#include "ops/packed/weight.h"

namespace myops {

Activation activation_named(const char* name, const c10::IValue& given);

// Null if it is absent. It must broadcast to `sizes`.
const at::Tensor* checked_addend(const char* name, const char* what, const c10::IValue& given,
                                 const at::Tensor& input, c10::SymIntArrayRef sizes);

// An operator whose arguments start with the input, the weight and the bias, and end with the
// activation and the residual.
struct PackedLayer {
  const char* name;
  // The call again, with another input and bias, and without the last two.
  at::Tensor (*apply)(const autograd::SavedCall&, const at::Tensor& input, const c10::IValue& bias);
  at::Tensor (*input_gradient)(const autograd::SavedCall&, const at::Tensor& gradient);
  int64_t features_dim;  // of the result, along which the bias lies
};

autograd::Derivative derivative_of(PackedLayer layer);

}  // namespace myops
