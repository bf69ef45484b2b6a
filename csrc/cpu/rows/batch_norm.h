// Batch norm with given statistics.
#pragma once

#include "core/rows.h"
#include "cpu/runtime/cpu_info.h"

namespace myops {

// `out` and the input are dense, apart, and of sizes [outer][channels][inner].
struct BatchNorm {
  DType dtype;
  int64_t outer, channels, inner;
  char* out;
  const char* input;
  Values mean, variance, weight, bias;  // the last two may be absent
  double eps;
};

// out = (input - mean) * scale + bias, with wide coefficients: three arrays, `stride` apart.
struct BatchNormKernels {
  // One for each channel, padded to whole vectors.
  void (*find_coefficients)(const BatchNorm&, char* coefficients, int64_t stride);
  // For a range of elements that starts a row of `length`, with a coefficient for each of these.
  void (*across)(const BatchNorm&, const char* coefficients, int64_t stride, int64_t length,
                 int64_t first, int64_t end);
  // For a range of rows of `inner` elements, with a coefficient for each row.
  void (*along)(const BatchNorm&, const char* coefficients, int64_t stride, int64_t first,
                int64_t end);
};

MYOPS_DECLARE_PER_ISA(const BatchNormKernels* batch_norm_kernels(DType))

namespace cpu {
void normalize_channels(const BatchNorm& job);
}

}  // namespace myops
