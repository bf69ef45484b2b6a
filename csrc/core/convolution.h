// What the operator layer asks of the convolution and pooling kernels.
#pragma once

#include "core/packed.h"

namespace myops {

// Fewer spatial dimensions are the last of these.
constexpr int kSpatialDims = 3;

// Images by channels by space, or a weight's two kinds of channels by its taps. Strides count
// elements.
struct Volume {
  char* data = nullptr;
  int64_t sizes[2 + kSpatialDims] = {1, 1, 1, 1, 1}, strides[2 + kSpatialDims] = {};
};

// Along one dimension, tap t of result r reads element r * stride - padding + t * dilation.
struct Window {
  // Masks compare coordinates in 32-bit lanes.
  static constexpr int64_t kMostStride = 1 << 24, kMostReach = 1 << 29;

  int64_t stride = 1, padding = 0, dilation = 1;
};

// No tensor is empty.
struct ConvolutionOperands {
  DType dtype = DType::Float;
  Volume input, weight, out;
  Window windows[kSpatialDims];
  int64_t groups = 1;
};

// out = activation(convolution + bias) + residual, rounded once. `out` is dense, and overlaps
// nothing. If transposed, each element of the input is spread over a window of `out`.
struct Convolution : ConvolutionOperands {
  bool is_transposed = false;
  bool is_batch_invariant = false;  // each sum's order must follow from the weight's sizes alone
  char* bias = nullptr;             // dense
  char* residual = nullptr;         // laid out like `out`
  Activation activation = Activation::None;
  // A batch norm that has been folded, for one group that is not transposed, with the channels
  // last: out = activation(convolution * scale + bias + residual). Both vectors are then wide.
  bool is_folded = false;
  char* scale = nullptr;  // dense
  // In place of the weight's data, for one group and not transposed: rows of taps by channels.
  const PackedWeight* packed = nullptr;
};

// Writes `weight`, which is contiguous or channels-last, from `input` and the gradient `out`.
struct WeightGradient : ConvolutionOperands {};

}  // namespace myops
