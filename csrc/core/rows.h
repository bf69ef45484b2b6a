// What the operator layer asks of the engine for rows and reductions.
#pragma once

#include "core/pointwise.h"
#include "core/quantized_rows.h"

namespace myops {

enum class RowFunction : uint8_t {
  Softmax,
  LogSoftmax,
  SoftmaxBackward,     // of the gradient and the result
  LogSoftmaxBackward,  // likewise
  LayerNorm,
  RmsNorm,
  GroupNorm,          // a row is a group, or with channels last a channel
  LayerNormBackward,  // of the gradient and the input
};

// Dense values of any floating dtype. Absent if `data` is null.
struct Values {
  char* data = nullptr;
  DType dtype = DType::Float;
};

// A function of each row. `out` and the inputs are dense, apart, and of sizes
// [outer][length][inner].
struct RowJob {
  RowFunction function;
  DType dtype;
  int64_t outer = 1, length = 1, inner = 1;
  char* out = nullptr;  // LayerNormBackward may have none
  const char* inputs[2] = {};

  // For norms.
  Values weight, bias;  // per position in a row, or per channel
  Values mean, rstd;    // per row, or per group; backward reads them
  Values weight_gradient, bias_gradient;
  double eps = 0;
  int64_t channels = 1, channels_per_group = 1;
};

// A layer norm or an RMSNorm of dense rows, with what comes before and after it.
struct FusedNorm {
  RowJob norm;  // without statistics
  // If there is an addend, the norm is of sum = input + addend * scale. All have the computed
  // dtype.
  const char *addend = nullptr, *scale = nullptr;
  char* sum = nullptr;
  QuantizedInputs quantized_results = {};
};

// Strides count elements.
struct Axis {
  int64_t size, stride, out_stride;
};

// Sums up the reduced axes. Both lists start with the smallest stride, and neither is empty.
struct Reduction {
  const char* data;
  DType dtype;
  int kept_count = 0, reduced_count = 0;
  Axis kept[kMaxDims], reduced[kMaxDims];

  Values sum;  // divided by `sum_divisor`; beside `squares` it is the mean
  double sum_divisor = 1;
  Values squares;  // of the distances from the mean, divided by `squares_divisor`
  double squares_divisor = 1;
};

}  // namespace myops
