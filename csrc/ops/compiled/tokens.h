// Which positions of a padded batch are computed, and in which rows.
#pragma once

#include <ATen/core/Tensor.h>

namespace myops {

// Those that the matrix `mask` shows, and those in `always`. If the latter are read from a sequence
// that shows nothing, they depend on all of it. Gives each row's sequence and position, each
// sequence's first row, and each position's row or -1.
std::vector<at::Tensor> locate_tokens(const at::Tensor& mask, at::IntArrayRef always);

}  // namespace myops
