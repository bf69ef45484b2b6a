#pragma once

#include "ops/record/record.h"

namespace myops {

// A tensor of size (0,) may stand among tensors of any size.
inline bool is_skipped_by_cat(const at::Tensor& input) {
  return input.dim() == 1 && known_equal(input.sym_sizes()[0], 0);
}

autograd::Derivative cat_derivative();
at::Tensor batch_cat(const Batch& batch);

}  // namespace myops
