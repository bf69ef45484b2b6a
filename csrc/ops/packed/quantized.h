// A quantized weight as a tensor: a vector of bytes, whose first ones describe the rest.
#pragma once

#include "ops/packed/weight.h"

namespace myops {

// myops.pack holds the same bytes as float8.
inline bool is_quantized(const at::Tensor& weight) {
  return weight.scalar_type() == at::kByte || weight.scalar_type() == at::kFloat8_e4m3fn;
}

// Checks the tensor and its header against `shape`, and the dtype that it is used in. On Meta the
// result has no data.
QuantizedWeight read_quantized(const char* name, const at::Tensor& weight, const WeightShape& shape,
                               at::ScalarType type);

}  // namespace myops
