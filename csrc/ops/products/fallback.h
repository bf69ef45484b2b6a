// Where ATen's products are faster than ours. `python -m benchmarks products` checks it.
#pragma once

#include "ops/record/routing.h"

namespace myops {

// Of a real result. From here on, MKL's kernels for Intel's processors can be ahead.
constexpr int64_t kLeastSideForTunedMkl = 512;

Reason reason_for_matrix_instructions(at::ScalarType type, const Processor&);
Reason product_fallback(const at::Tensor& a, const at::Tensor& b, const CpuCall&);

template <int FirstFactor>
Reason for_faster_product(const CpuCall& call) {
  return product_fallback(call.arguments[FirstFactor].toTensor(),
                          call.arguments[FirstFactor + 1].toTensor(), call);
}

}  // namespace myops
