// Convolution on the CPU.
#pragma once

#include "core/convolution.h"

namespace myops::cpu {

void convolve(const Convolution& job);
void find_weight_gradient(const WeightGradient& job);

}  // namespace myops::cpu
