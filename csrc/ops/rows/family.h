// What the operators of the rows engine share.
#pragma once

#include "core/rows.h"
#include "ops/common/memory.h"
#include "ops/record/routed.h"

namespace myops::rows {

using Tensors = c10::ArrayRef<at::Tensor>;

inline Values values_of(const at::Tensor& tensor) {
  return tensor.defined() ? Values{input_data(tensor), *dtype_of(tensor.scalar_type())} : Values{};
}

inline int64_t product_of(at::IntArrayRef sizes) {
  return c10::multiply_integers(sizes);
}

// For the sizes of `like`, whose rows run along the dimensions from `first` to `last`.
inline RowJob job_for(RowFunction function, const at::Tensor& like, int64_t first, int64_t last) {
  const at::IntArrayRef sizes = like.sizes();
  RowJob job;
  job.function = function;
  job.dtype = *dtype_of(like.scalar_type());
  job.outer = product_of(sizes.slice(0, first));
  job.length = product_of(sizes.slice(first, last - first));
  job.inner = product_of(sizes.slice(last));
  return job;
}

}  // namespace myops::rows
