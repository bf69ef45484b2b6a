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

// One of the weights that a stack holds end to end, each with its header.
struct Member {
  int64_t index = 0, count = 1;
};

constexpr const char* kNoGradient =
    "a packed weight has no gradient, since it is laid out for inference";

Weight checked_header(const char* name, const at::Tensor& tensor, Member member = {});

// The checks that need no header, and which are all that Meta can make.
void check_weight(const char* name, const at::Tensor& tensor, const WeightShape& shape,
                  at::ScalarType type);

// Checks the tensor and its header against `shape`, and the dtype that it is used in. On Meta the
// result has no data.
Weight read_weight(const char* name, const at::Tensor& tensor, const WeightShape& shape,
                   at::ScalarType type, Member member = {});

void check_indices(const char* name, const char* what, const at::Tensor& indices,
                   at::Device device);
// As contiguous int64. A replay has other values, so a kernel reads them in its work.
at::Tensor plain_indices(const at::Tensor& indices);
void check_range(const char* name, const at::Tensor& plain, int64_t rows);

// The record of an operator on packed weights.
Record packed_record(const char* name, const char* dims, Overload overload,
                     std::optional<autograd::Derivative> derivative = std::nullopt,
                     BatchRule vmap = nullptr);

// Of one that only the compile backend calls, in graphs whose derivatives have been taken.
Record fused_record(const char* name, Overload overload);

}  // namespace myops
