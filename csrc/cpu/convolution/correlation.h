// The form that the kernels take a convolution in: windows that slide forwards over an input. A
// transposed convolution is several of these.
#pragma once

#include "core/convolution.h"
#include "cpu/gemm/drivers.h"

namespace myops::cpu {

// out[group][place][filter] = the sum over terms of input[group][place] times
// weight[group][filter]. Each sum is added up in the order of cpu/gemm/order.h, and then meets its
// bias.
struct Correlation {
  const Convolution& job;  // for its groups and its epilogue
  Patches input;           // whose axes are the images and space
  Patches weight;          // whose places are a group's filters, along the last axis
  Lattice places;          // in `out`, with the axes of `input`
  int64_t origin;          // of the first place in `out`

  int64_t filters() const { return weight.places(); }

  // A product with a row for each place and a column for each filter, of which only the epilogue
  // is filled in. It refers to `room`.
  struct Epilogue {
    Placement placement;
    Fusion fusion;
  };
  PlannedProduct product(Epilogue& room, bool is_transposed) const;
};

// The windows over `input` whose places are those of `out`.
Patches windows_of(const ConvolutionOperands& operands);

// The elements of a volume, with `groups` groups of channels.
Patches elements_of(const Volume& volume, DType dtype, int64_t groups);

bool correlate_by_lines(const Correlation&);
void correlate_by_products(const Correlation& correlation);
void weight_gradient_by_products(const WeightGradient& job);

// With one channel and one filter in each group, in up to two dimensions.
bool is_depthwise(const Patches& input, int64_t filters);
int depthwise_threads(const Patches& input, int64_t channels);

// The direct kernels for those. They return false, with nothing written, for any other shape.
bool correlate_planes(const Correlation& correlation);
bool correlate_depthwise(const Correlation& correlation);
bool weight_gradient_depthwise(const WeightGradient& job);

}  // namespace myops::cpu
