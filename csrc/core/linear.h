// What the operator layer asks of linear layers with packed weights.
#pragma once

#include <vector>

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
  QuantizedInputs quantized_inputs = {};
  QuantizedRows quantized_result = {};  // to write, of a single or a gated result
  const int64_t* gathered = nullptr;    // the row of `input` for each of the result
};

// Runs of the result's rows, each with a weight of its own. The weights are alike.
struct GroupedLinear {
  struct Group {
    Range rows;  // not empty
    Weight weight;
    Matrices bias;  // may be absent
  };

  Matrices out, input;
  std::vector<Group> groups;
  const int64_t* gathered = nullptr;  // as in Linears
  Activation activation = Activation::None;
  // The first half of the output features is activated, and multiplies the second.
  bool is_gated = false;
  // out = input @ weight, which is an input's gradient. It takes none of the options above.
  bool is_backward = false;
  bool may_use_int16 = false;  // for that gradient
};

// A gate's half has to start a panel, on any processor.
constexpr int kGateAlignment = 64;

}  // namespace myops
