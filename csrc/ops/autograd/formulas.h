// The words that derivatives are written in. They call our operators, so that they can be
// differentiated and traced in turn.
#pragma once

#include <ATen/ops/zeros_like.h>

#include <cmath>

#include "ops/transforms/transforms.h"

namespace myops::autograd {

using at::Tensor;

// A tensor or a number.
using Value = c10::IValue;

Tensor apply(const char* name, const Tensor& a);
Tensor apply(const char* name, const Tensor& a, const Value& b);

Tensor plus(const Tensor& a, const Value& b);
Tensor times(const Tensor& a, const Value& b);
Tensor over(const Tensor& a, const Value& b);
Tensor power(const Value& base, const Value& exponent);
Tensor negated(const Tensor& a);
Tensor square(const Tensor& a);
Tensor one_minus(const Tensor& a);

// g, or 0 where `mask` is set.
Tensor unless(const Tensor& mask, const Tensor& g);

// An argument in the result's dtype, so that no integer or narrower arithmetic comes first.
Tensor promoted(const SavedCall& p, size_t index);

constexpr unsigned kBoth = kSelf | kSecond, kAll = kBoth | kThird;

// From g times one partial derivative. Forward mode uses that as it is, backward conjugated.
Derivative elementwise(std::array<unsigned, 3> reads,
                       Tensor (*partial)(const SavedCall&, size_t, const Tensor&));

// Of a step function.
Derivative flat();

}  // namespace myops::autograd

// x is self, y the result, i the argument and g the gradient or tangent. After it, what the
// gradient of each argument reads.
#define MYOPS_DERIVATIVE(expression, ...)                                                     \
  ::myops::autograd::elementwise(                                                             \
      {__VA_ARGS__},                                                                          \
      [](const SavedCall& p, [[maybe_unused]] size_t i, const Tensor& g) -> Tensor {          \
        [[maybe_unused]] const Tensor x = p.arguments[0].isTensor() ? p.tensor(0) : Tensor(), \
                                      &y = p.result;                                          \
        return expression;                                                                    \
      })
