// What a layer does to its accumulators before it rounds them.
#pragma once

#include "core/product.h"

namespace myops {

enum class Activation : uint8_t { None, Relu, Gelu, GeluTanh, Silu, Sigmoid, Tanh };

enum class ResidualOp : uint8_t {
  AddAfterActivation,
  AddBeforeActivation,
  MultiplyAfterActivation
};

// out = activation(accumulators * scale + bias), joined with the residual, and rounded once. An
// absent operand has no data. The residual has the dtype of `out`, and the other two that or the
// accumulators'. Only the residual may overlap `out`, and then coincides with it.
struct PostOps {
  Matrices scale, bias, residual;
  Activation activation = Activation::None;
  ResidualOp residual_op = ResidualOp::AddAfterActivation;
};

}  // namespace myops
