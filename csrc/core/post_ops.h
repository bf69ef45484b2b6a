// What a layer does to its accumulators before it rounds them.
#pragma once

#include "core/product.h"

namespace myops {

struct Activation {
  // Those before Gelu take a few instructions.
  enum Kind : uint8_t {
    None,
    Relu,
    Relu6,
    HardSwish,
    HardSigmoid,
    LeakyRelu,
    Gelu,
    GeluTanh,
    Silu,
    Sigmoid,
    Tanh
  };

  constexpr Activation(Kind kind = None, double slope = 0) : kind(kind), slope(slope) {}
  constexpr operator Kind() const { return kind; }

  Kind kind;
  double slope;  // of LeakyRelu, below zero
};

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
