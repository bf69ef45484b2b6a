// How far our result is from ATen's.
#pragma once

#include <ATen/core/Tensor.h>

namespace myops::survey {

struct Difference {
  double largest = 0;   // infinite for another shape, or a NaN or an infinity on one side only
  double relative = 0;  // to the largest finite element of that result

  void include(const Difference& other) {
    largest = std::max(largest, other.largest);
    relative = std::max(relative, other.relative);
  }
};

Difference difference_of(const at::Tensor& ours, const at::Tensor& atens);

}  // namespace myops::survey
