// Reductions that other operators need.
#pragma once

#include <ATen/core/Tensor.h>

namespace myops::rows {

// Sums up every dimension of `self` except `kept`. `out` is contiguous, and neither is empty
// or a negative view.
void sum_all_but(const at::Tensor& out, const at::Tensor& self, int64_t kept);

}  // namespace myops::rows
