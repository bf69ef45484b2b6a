// Where ATen's elementary functions are faster than ours. `python -m benchmarks.sweep` checks it.
#pragma once

#include "ops/record/routing.h"

namespace myops::pointwise {

// Our kernels that can be behind MKL's.
enum Kernels : unsigned {
  kAvx2Float = 1,
  kAvx2Double = 2,
  kAvx512Float = 4,
  kAvx512Double = 8,
  kAvx2 = kAvx2Float | kAvx2Double,
  kAvx512 = kAvx512Float | kAvx512Double,
  kSingles = kAvx2Float | kAvx512Float,
  kDoubles = kAvx2Double | kAvx512Double,
};

// For a function of our vector math, whose kernels are behind MKL's tuned ones, or behind any.
template <unsigned BehindTunedMkl = 0, unsigned BehindAnyMkl = 0>
Reason from_polynomials(const CpuCall& call) {
  const Processor& processor = call.processor;
  if (!processor.is_x86() || (call.type != at::kFloat && call.type != at::kDouble)) return nullptr;
  if (!processor.uses(cpu::kAvx2)) return "ATen is faster without fused multiply-adds";
  const unsigned kernel = (processor.uses(cpu::kAvx512) ? kAvx512 : kAvx2) &
                          (call.type == at::kFloat ? kSingles : kDoubles);
  const unsigned behind = BehindAnyMkl | (processor.mkl_is_tuned ? BehindTunedMkl : 0);
  return processor.has_mkl && (kernel & behind) ? "ATen is faster on this processor" : nullptr;
}

}  // namespace myops::pointwise
