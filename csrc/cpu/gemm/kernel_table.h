// Which blocked kernels serve which weights on this processor.
#pragma once

#include "cpu/gemm/kernels.h"

namespace myops::cpu {

struct KernelChoice {
  Format format;  // of their panels
  const BlockedKernels* kernels;
};

// The fastest for factors of `dtype`.
KernelChoice fastest_kernels(DType dtype, Summand summand = Summand::Product);

// Those that read panels of `format`, or null.
const BlockedKernels* kernels_reading(Format format, DType dtype);

// Those that read this weight, or null if it was packed for another processor.
const BlockedKernels* kernels_reading(const PackedHeader& weight);

}  // namespace myops::cpu
