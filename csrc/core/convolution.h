// What the operator layer asks of the convolution and pooling kernels.
#pragma once

#include "core/post_ops.h"
#include "core/weight.h"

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
  bool may_use_int16 = false;       // with a plain weight
  bool may_lose_precision = false;  // the user has asked for a quantized model, or for int16
};

// What a sum's order of additions may depend on, besides the weight's sizes.
enum class SumOrder : uint8_t { FollowsBatch, Fixed };

// out = post_ops(convolution). `out` is dense, and overlaps nothing. If transposed, each element of
// the input is spread over a window of `out`.
struct Convolution : ConvolutionOperands {
  bool is_transposed = false;
  SumOrder order = SumOrder::FollowsBatch;
  // Their strides are not read: a scale and a bias are dense, and a residual is laid out like
  // `out`.
  PostOps post_ops = {};
  // In place of the weight's data, and quantized only for one group that is not transposed: a
  // column for each index of its first dimension, whose k runs through the second for each tap. The
  // weight's strides are then those of channels last.
  const Weight* packed = nullptr;
  // If it has data, the input's last channels lie here. That takes one group in two dimensions.
  Volume joined = {};
  const float* gate = nullptr;  // multiplies each channel of each image of the input

  bool is_quantized() const { return packed && packed->format != Format::Floats; }
};

// Writes `weight`, which is contiguous or channels-last, from `input` and the gradient `out`.
struct WeightGradient : ConvolutionOperands {};

}  // namespace myops
