// vmap: a rule turns each call into one call on tensors whose first dimension is the batch.
#pragma once

#include <ATen/functorch/PlumbingHelper.h>

#include "ops/transforms/transforms.h"

namespace myops {

struct Batch {
  const char* name;
  const c10::OperatorHandle& op;
  Arguments arguments;
  int64_t level;
  c10::SymInt size;

  bool has(const at::Tensor& tensor) const {
    return at::functorch::isBatchedAtLevel(tensor, level);
  }

  // With the batch first, of size 1 if the tensor lacks it, and then at least `dims` dimensions.
  at::Tensor front(const at::Tensor& tensor, int64_t dims = 0) const {
    const auto [value, dim] = at::functorch::unwrapTensorAtLevel(tensor, level);
    at::Tensor moved = dim ? value.movedim(*dim, 0) : value.unsqueeze(0);
    while (moved.dim() <= dims) moved = moved.unsqueeze(1);
    return moved;
  }

  at::Tensor expanded(const at::Tensor& tensor, int64_t dims = 0) const {
    const at::Tensor moved = front(tensor, dims);
    c10::SymDimVector sizes(moved.sym_sizes());
    sizes[0] = size;
    return moved.expand_symint(sizes);
  }

  at::Tensor operator[](size_t index) const { return expanded(arguments[index].toTensor()); }
};

// The rules that several records share.
at::Tensor batch_elementwise(const Batch& batch);
at::Tensor batch_random(const Batch& batch);

}  // namespace myops
