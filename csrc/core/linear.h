// What the operator layer asks of linear layers with packed weights.
#pragma once

#include "core/post_ops.h"
#include "core/quantized_rows.h"

namespace myops {

// out = post_ops(input @ weight')
struct Linear {
  Matrices out;
  Weight weight;
  PostOps post_ops;
};

// Layers with one input, and no empty result. If `is_gated` there are two of one size, and the
// second's residual is the first's result.
struct Linears {
  Matrices input;
  int64_t rows;
  const Linear* layers;
  int count;
  bool is_gated;
  QuantizedRows quantized_input = {};
  QuantizedRows quantized_result = {};  // to write, of a single or a gated result
};

}  // namespace myops
