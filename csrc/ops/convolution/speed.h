// Where oneDNN's convolutions are faster than ours. `python -m benchmarks convolution` checks it.
#pragma once

#include "ops/record/routing.h"

namespace myops::convolution {

Reason for_faster_convolution(const CpuCall& call);

}  // namespace myops::convolution
