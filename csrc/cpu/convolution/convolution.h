// Convolution on the CPU.
#pragma once

#include "core/convolution.h"

namespace myops::cpu {

// Whether the job can read these panels, and would not be quicker with an unpacked copy. The choice
// changes no bit of a batch-invariant job.
bool is_better_packed(const Convolution& job, const PackedHeader& weight);

void convolve(const Convolution& job);
void find_weight_gradient(const WeightGradient& job);

}  // namespace myops::cpu
