// How an operator is differentiated.
#pragma once

#include "ops/record/kernel.h"

namespace myops::autograd {

// The arguments of a call, with a list's tensors spread out, and its result. Going backward, a
// tensor that the rule does not read is undefined, and only its sizes are known.
struct SavedCall {
  std::vector<c10::IValue> arguments;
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
  std::function<Gradients(const SavedCall&, const at::Tensor& gradient,
                          const std::vector<bool>& wanted)>
      backward;

  // The result's tangent, from the arguments' ones, of which some are undefined.
  std::function<at::Tensor(const SavedCall&, const std::vector<at::Tensor>& tangents)> forward;
};

// One argument's share, in either direction.
using Partial =
    std::function<at::Tensor(const SavedCall&, size_t argument, const at::Tensor& incoming)>;
Derivative from_partials(std::array<unsigned, 3> reads, Partial backward, Partial forward);

}  // namespace myops::autograd
