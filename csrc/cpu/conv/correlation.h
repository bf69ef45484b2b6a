// The form that the algorithms take a convolution in: windows that slide forwards over an input. A
// transposed convolution is several of these.
#pragma once

#include "core/convolution.h"
#include "cpu/conv/im2col.h"
#include "cpu/gemm/drivers.h"

namespace myops::cpu {

// out[group][pixel][filter] = the sum over k of input[group][pixel] times weight[group][filter].
// Each sum is added up in an order of cpu/ukernels/order.h, and then meets the post-ops.
struct Correlation {
  const Convolution& job;  // for its groups and its post-ops
  Im2col input;            // whose axes are the images and space
  Im2col weight;           // whose "pixels" are a group's filters, along the last axis
  Lattice pixels;          // in `out`, with the axes of `input`
  int64_t origin;          // of the first pixel in `out`

  int64_t filters() const { return weight.pixels(); }

  // For a GEMM with a batch for each group, whose rows are the pixels or else the filters. It
  // refers to `room`.
  Epilogue epilogue(Placement& room, bool pixels_are_rows) const;
};

// A way to compute some correlations. convolution.cpp lists them.
struct Algorithm {
  bool (*supports)(const Correlation&);
  void (*run)(const Correlation&);
};

extern const Algorithm kDirectNhwc, kDepthwiseNchw, kDepthwiseNhwc, kIm2colGemm;

// The windows over `input` whose pixels are those of `out`.
Im2col windows_of(const ConvolutionOperands& operands);

// The elements of a volume, with `groups` groups of channels.
Im2col elements_of(const Volume& volume, DType dtype, int64_t groups);

// With one channel and one filter in each group, in up to two dimensions.
bool is_depthwise(const Im2col& input, int64_t filters);
int depthwise_threads(const Im2col& input, int64_t channels);

// The first returns false, with nothing written, for any other shape.
bool weight_gradient_depthwise(const WeightGradient& job);
void weight_gradient_by_gemm(const WeightGradient& job);

}  // namespace myops::cpu
