// Normal values on the CPU.
#pragma once

#include "core/normal.h"
#include "cpu/capability.h"

namespace myops {

// A kernel call takes a multiple of this many Philox blocks.
constexpr int64_t kNormalBatch = 32;
constexpr int64_t kPhiloxBlockBytes = 16;

// Writes `blocks` blocks of float32 or float64 values, from block `first` on.
MYOPS_DECLARE_PER_ISA(void draw_normals(void* to, DType dtype, PhiloxStream stream, uint64_t first,
                                        int64_t blocks, double mean, double std))

namespace cpu {
void fill_normal(const NormalFill& job, PhiloxStream stream);
}

}  // namespace myops
