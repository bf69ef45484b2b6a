// Elementwise jobs from tensors.
#pragma once

#include <ATen/core/Tensor.h>

#include "core/pointwise.h"

namespace myops {

// Builds an elementwise job that writes `out`, from inputs that broadcast to it and are either
// `out` itself or apart from it.
class MapJob {
 public:
  MapJob(const at::Tensor& out, DType out_dtype);

  MapJob& read(const at::Tensor& input, DType dtype);
  MapJob& read(const Number& constant);

  // Ignores conjugate and negative views.
  MapJob& as_stored();

  void run(Function function, DType compute, DType result);

  // For another kernel, which takes the elements in row-major order.
  const Pointwise& in_order();

 private:
  const at::Tensor& out_;
  Pointwise job_;
};

void describe_out(Pointwise& job, const at::Tensor& tensor, DType dtype);

// A dtype that carries the bits of `type` unchanged.
DType bit_pattern_of(at::ScalarType type);

inline bool has_same_view_bits(const at::Tensor& a, const at::Tensor& b) {
  return a.is_conj() == b.is_conj() && a.is_neg() == b.is_neg();
}

// out = input, broadcast and converted.
void copy_elements(const at::Tensor& out, const at::Tensor& input);

// A copy with the same values, in memory of its own. Broadcast dimensions stay broadcast.
at::Tensor detached_copy(const at::Tensor& tensor);

// A real tensor, or a copy if it is not contiguous or is a negative view. It may be undefined.
at::Tensor densely(const at::Tensor& tensor);

// For a floating dtype.
void fill_elements(const at::Tensor& out, double value);

// For an integer CPU tensor.
bool has_zero(const at::Tensor& tensor);

}  // namespace myops
