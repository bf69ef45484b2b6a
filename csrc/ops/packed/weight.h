// A packed weight as a tensor: a vector of bytes that starts with its description.
#pragma once

#include "core/packed.h"
#include "ops/record/record.h"

namespace myops {

// What the caller says that the weight holds, which is all that Meta can know.
struct WeightShape {
  c10::SymInt out_features, in_features;
  at::ScalarType type;
};

// Checks the tensor and its header against `shape`. On Meta the result has no data.
PackedWeight read_header(const char* name, const at::Tensor& weight, const WeightShape& shape);

// The same values in this processor's layout.
at::Tensor repacked(const PackedWeight& weight);

PackedWeight weight_in(const at::Tensor& bytes);

// The record of an operator on packed weights.
Record packed_record(const char* name, const char* dims, Overload overload,
                     std::optional<autograd::Derivative> derivative = std::nullopt,
                     BatchRule vmap = nullptr);

}  // namespace myops
