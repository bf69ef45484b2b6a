#pragma once

#include <ATen/core/Tensor.h>

namespace myops {

// Raises if `value` does not fit the dtype of `out`.
void fill_with(const at::Tensor& out, const at::Scalar& value);

}  // namespace myops
