// A packed weight as a tensor: a vector of the weight's dtype, whose first bytes describe the rest.
#pragma once

#include "core/packed.h"
#include "ops/record/record.h"

namespace myops {

// What the caller says that the weight holds, which is all that Meta can know.
struct WeightShape {
  c10::SymInt out_features, in_features;

  void check(const char* name) const;
  void check_equals(const char* name, int64_t n, int64_t k) const;
};

// Whether the bytes of n x k elements, with any padding, can be counted.
bool is_countable(int64_t n, int64_t k);

// The sizes of a weight that is to be packed.
std::pair<int64_t, int64_t> checked_matrix(const char* name, const at::Tensor& weight);

// Checks the tensor and its header against `shape`. On Meta the result has no data.
PackedWeight read_header(const char* name, const at::Tensor& weight, const WeightShape& shape);

// The same values in this processor's layout.
at::Tensor repacked(const at::Tensor& weight);

// Of a tensor that has been checked.
PackedWeight weight_in(const at::Tensor& panels);

// The record of an operator on packed weights.
Record packed_record(const char* name, const char* dims, Overload overload,
                     std::optional<autograd::Derivative> derivative = std::nullopt,
                     BatchRule vmap = nullptr);

// Of one that only the compile backend calls, in graphs whose derivatives have been taken.
Record fused_record(const char* name, Overload overload);

}  // namespace myops
