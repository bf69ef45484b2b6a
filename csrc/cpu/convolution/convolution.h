// Convolution on the CPU. Both throw std::bad_alloc if they find no room for their scratch memory.
#pragma once

#include "core/convolution.h"

namespace myops::cpu {

void convolve(const Convolution& job);
void find_weight_gradient(const WeightGradient& job);

}  // namespace myops::cpu
