// What the products' records share.
#pragma once

#include "ops/autograd/formulas.h"

namespace myops {

constexpr Validation kLongSum{.ulps = 12, .is_sum = true, .low = -9, .high = 9};

namespace autograd {

// A zero coefficient leaves its operands unread, so their NaNs reach no gradient either.
Tensor scaled(const Tensor& g, const Value& coefficient);

// Of matrices or stacks, in the wider dtype. A single matrix serves every batch.
Tensor product(Tensor a, Tensor b);

enum class Factors { Matrices, SummedBatches, MatrixVector, Vectors, Outer };

Derivative product_derivative(bool adds_self, Factors factors);

}  // namespace autograd
}  // namespace myops
