// A packed weight as a tensor: a vector whose first bytes describe the rest. It has the weight's
// dtype, or any dtype of one byte if the format has none.
#pragma once

#include "core/weight.h"
#include "ops/record/record.h"

namespace myops {

// What the caller says that the weight holds, which is all that Meta can know.
struct WeightShape {
  c10::SymInt out_features, in_features;
};

// Checks the tensor and its header against `shape`, and the dtype that it is used in. On Meta the
// result has no data.
Weight read_weight(const char* name, const at::Tensor& tensor, const WeightShape& shape,
                   at::ScalarType type);

Format format_of(const char* name, const at::Tensor& weight);

// The record of an operator on packed weights.
Record packed_record(const char* name, const char* dims, Overload overload,
                     std::optional<autograd::Derivative> derivative = std::nullopt,
                     BatchRule vmap = nullptr);

// Of one that only the compile backend calls, in graphs whose derivatives have been taken.
Record fused_record(const char* name, Overload overload);

}  // namespace myops
