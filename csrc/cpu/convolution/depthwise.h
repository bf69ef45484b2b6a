// The contract of the direct kernels for depthwise convolution. Their vectors run along the
// channels, which must be contiguous. Strides count elements.
#pragma once

#include "cpu/gemm/patches.h"

namespace myops {

// Rows of results. A sum is one chain through the taps, which skips those in the padding.
struct DepthwiseBand {
  const char* input;  // at coordinates 0, 0
  int64_t row_stride, pixel_stride;
  Slide high, wide;            // of which the strides are not read
  int64_t channels;            // a vector at least
  const char *weights, *bias;  // wide, with a row for each tap; the bias may be null
  int64_t weight_stride;
  char* out;
  int64_t out_row_stride, out_pixel_stride;
  bool is_out_wide;  // or else of the input's dtype
};

// sums[tap] += the sum over a band of gradient times input. All three are wide and dense, in whole
// vectors, and the input has its padding.
struct DepthwiseGradientBand {
  const char *input, *gradient;
  int64_t input_cols;
  Slide high, wide;
  int64_t channels;
  char* sums;
};

using DepthwiseKernel = void (*)(const DepthwiseBand&);

MYOPS_DECLARE_PER_ISA(DepthwiseKernel depthwise_kernel(DType input, const Slide& wide))
MYOPS_DECLARE_PER_ISA(void add_depthwise_gradient(DType wide, const DepthwiseGradientBand&))

}  // namespace myops
