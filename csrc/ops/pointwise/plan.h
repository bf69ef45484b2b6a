// From an elementwise call's arguments to its result.
#pragma once

#include "ops/pointwise/shape.h"

namespace myops::pointwise {

struct Computation {
  int operands;  // the leading arguments: tensors, numbers or None
  Function function;
  unsigned dtypes;
  Adapter adapt;
};

class Plan {
 public:
  // Promotes the operands, adapts the call and checks everything.
  Plan(const char* name, const Computation& computation, Form form, Arguments arguments);

  // The result, if it is a new tensor.
  at::Tensor operator()() const;

 private:
  template <class Int>
  void check(const ResultShape<Int>& shape);
  template <class Int>
  at::Tensor produce(const ResultShape<Int>& shape) const;

  Call call_;
  const at::Tensor* out_;
  at::Device device_ = at::kCPU;
  at::ScalarType result_;
  DType computed_in_;
  bool is_empty_;
  std::optional<ResultShape<int64_t>> shape_;
  std::optional<ResultShape<c10::SymInt>> meta_shape_;
};

}  // namespace myops::pointwise
