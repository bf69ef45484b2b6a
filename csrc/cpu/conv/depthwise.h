// The contract of the direct kernels for depthwise convolution. Strides count elements.
#pragma once

#include "cpu/conv/im2col_source.h"

namespace myops {

// Rows of results, whose channels are contiguous. A sum skips the taps in the padding, and starts
// another chain with a row of taps that would make the last longer than a run.
struct DepthwiseBand {
  const char* input;  // at coordinates 0, 0
  int64_t row_stride, pixel_stride;
  Slide high, wide;          // of which the strides are not read
  int64_t channels;          // a vector at least
  const char* weights;       // wide, with a row for each tap
  const char *scale, *bias;  // wide, and both null or neither
  Activation activation;     // a piecewise one
  int64_t weight_stride;
  char* out;
  int64_t out_row_stride, out_pixel_stride;
  bool is_out_wide;  // or else of the input's dtype
};

// Rows of results in one channel, which are contiguous and a vector long at least. A sum is one
// chain, through the columns of taps.
struct DepthwisePlane {
  const char* input;  // at coordinates 0, 0
  int64_t row_stride;
  Slide high, wide;            // the latter with a step of 1 or 2
  const char *weights, *bias;  // of the input's dtype; the bias may be null
  int64_t weight_strides[2];
  char* out;  // dense
  // Wide rows for those that the band reads, whose padding is zero and stays so.
  char* staged;
  int64_t staged_stride;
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

// A tile is a vector for each of kDepthwisePixels, and takes each walk a quota further.
constexpr int kDepthwisePixels = 8;  // enough chains for two multiply-adds in each cycle
using DepthwiseKernel = void (*)(const DepthwiseBand&, Prefetch (&walks)[2]);
using PlaneKernel = void (*)(const DepthwisePlane&, Prefetch (&walks)[2]);

MYOPS_DECLARE_PER_ISA(DepthwiseKernel depthwise_kernel(DType input, const Slide& high,
                                                       const Slide& wide))
MYOPS_DECLARE_PER_ISA(PlaneKernel plane_kernel(DType, const Slide& high, const Slide& wide))
MYOPS_DECLARE_PER_ISA(void add_depthwise_gradient(DType wide, const DepthwiseGradientBand&))

}  // namespace myops
