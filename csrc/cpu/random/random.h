// Normal and Bernoulli values on the CPU.
#pragma once

#include "core/normal.h"
#include "cpu/runtime/cpu_info.h"

namespace myops {

// A kernel call takes a multiple of this many Philox blocks.
constexpr int64_t kPhiloxBatch = 32;
constexpr int64_t kPhiloxBlockBytes = 16;

// Both write `blocks` blocks, from block `first` on: as float32 or float64 values, or as they are.
MYOPS_DECLARE_PER_ISA(void draw_normals(void* to, DType dtype, PhiloxStream stream, uint64_t first,
                                        int64_t blocks, double mean, double std))
MYOPS_DECLARE_PER_ISA(void draw_words(void* to, PhiloxStream stream, uint64_t first,
                                      int64_t blocks))

// Replaces each word by `one` with its probability, to the nearest 2^-31, and else by 0.
MYOPS_DECLARE_PER_ISA(void toss(uint32_t* words, int64_t count, const double* probabilities,
                                bool is_constant, uint32_t one))

namespace cpu {

void fill_normal(const NormalFill& job, PhiloxStream stream);

// The job's dimensions are merged but not sorted, and its one input is the probability.
void fill_bernoulli(const Pointwise& job, PhiloxStream stream);

}  // namespace cpu
}  // namespace myops
