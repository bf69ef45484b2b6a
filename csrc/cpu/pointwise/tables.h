// A costly function of one 16-bit float has only 65,536 results, and reading one is quicker.
#pragma once

#include "core/pointwise.h"
#include "cpu/pointwise/kernels.h"

namespace myops::cpu {

// Gives `kernel` a table if that repays it. The table holds the kernel's own results.
MapKernel tabulated(MapKernel kernel, const Pointwise& job, DType dtype);

}  // namespace myops::cpu
