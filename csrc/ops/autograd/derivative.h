// How an operator is differentiated.
#pragma once

#include "ops/transforms/calls.h"

namespace myops::autograd {

// The arguments of a call, with a list's tensors spread out, and its result. Going backward, a
// tensor that the rule does not read is undefined, and only its sizes are known.
struct Point {
  Stack arguments;
  std::vector<c10::SymDimVector> sizes;
  at::Tensor result;
  at::ScalarType type;  // of the result

  const at::Tensor& tensor(size_t index) const { return arguments[index].toTensor(); }
};

// Bits for what a gradient reads: argument i is bit i.
constexpr unsigned kSelf = 1, kSecond = 2, kThird = 4, kResult = 1u << 31;

using Gradients = std::vector<at::Tensor>;

struct Derivative {
  // What the gradients of the first three arguments read.
  std::array<unsigned, 3> reads;

  // The gradients of the `wanted` arguments. Broadcasting and promotion are undone by the caller.
  std::function<Gradients(const Point&, const at::Tensor& gradient,
                          const std::vector<bool>& wanted)>
      backward;

  // The result's tangent, from the arguments' ones, of which some are undefined.
  std::function<at::Tensor(const Point&, const std::vector<at::Tensor>& tangents)> forward;
};

using Derivatives = std::unordered_map<std::string, Derivative>;

// One argument's share, in either direction.
using Share = std::function<at::Tensor(const Point&, size_t argument, const at::Tensor& incoming)>;
Derivative from_shares(std::array<unsigned, 3> reads, Share backward, Share forward);

void add_pointwise_derivatives(Derivatives& table);
void add_linear_derivatives(Derivatives& table);

// A tensor or a number.
using Value = c10::IValue;

// The left operand is a tensor.
inline at::Tensor apply(const char* name, const at::Tensor& a, const Value& b) {
  return call(std::string("myops::") + name, b.isTensor() ? "Tensor" : "Scalar", {a, b});
}

inline at::Tensor apply(const char* name, const at::Tensor& a) {
  return call(std::string("myops::") + name, "", {a});
}

inline at::Tensor times(const at::Tensor& a, const Value& b) {
  const bool is_one = b.isInt() ? b.toInt() == 1 : b.isDouble() && b.toDouble() == 1;
  return is_one ? a : apply("mul", a, b);
}

}  // namespace myops::autograd
