// Where oneDNN's convolutions are faster than ours. `python -m benchmarks convolution` checks it.
#pragma once

#include "ops/record/routing.h"

namespace myops::convolution {

// oneDNN writes out of bounds in the gradient of a strided 1 x 1 weight with a few channels last.
Reason may_kill_aten(Arguments arguments);

Reason for_faster_convolution(const CpuCall& call);

}  // namespace myops::convolution
