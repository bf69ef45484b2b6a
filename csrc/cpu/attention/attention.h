// Attention on the CPU. Every job has queries, keys and features.
#pragma once

#include "core/attention.h"

namespace myops::cpu {

void attend(const Attention& job);
void attend(const Attention& job, const Sequences& sequences);
void attend_backward(const Attention& job, const AttentionGradients& gradients);

}  // namespace myops::cpu
