// Convolution on the CPU.
#pragma once

#include <vector>

#include "core/convolution.h"

namespace myops::cpu {

void convolve(const Convolution& job);
// Whether this job may be given a gate.
bool can_apply_gate(const Convolution& job);
// Layers in two dimensions with their channels last, each of which reads the result of the one
// before. Those results have no data. No bit depends on the bands, unless a layer takes Winograd.
void convolve_in_bands(const std::vector<Convolution>& layers);
void find_weight_gradient(const WeightGradient& job);

}  // namespace myops::cpu
