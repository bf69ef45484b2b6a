// The offsets of grouped_mm, which say where each group ends.
#pragma once

#include <ATen/core/Tensor.h>

namespace myops {

void check_offsets(const char* name, const at::Tensor& offsets, const c10::SymInt& groups);

// Refuses offsets that fall, or pass `size`.
std::vector<int64_t> ends_of(const char* name, const at::Tensor& offsets, int64_t size);

}  // namespace myops
