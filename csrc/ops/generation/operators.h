#pragma once

#include <ATen/core/Tensor.h>

namespace myops {

// Refuses what a paged cache cannot hold.
void check_keys_and_values(const char* name, const at::Tensor& keys, const at::Tensor& values);

}  // namespace myops
