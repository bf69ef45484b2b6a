// Nested tensors, in which nn.TransformerEncoder passes a padded batch.
#pragma once

#include <ATen/NestedTensorImpl.h>

#include "ops/common/checks.h"

namespace myops {

// The rows of all sequences as one matrix. Refuses what is not such a matrix in memory.
inline at::Tensor rows_of_nested(const char* name, const at::Tensor& tensor) {
  const at::native::NestedTensorImpl& nested = *at::native::get_nested_tensor_impl(tensor);
  MYOPS_REFUSE_UNLESS(Error, "an unusual nested tensor", name,
                      tensor.dim() == 3 && tensor.numel() > 0 && nested.opt_size(2) &&
                          tensor.is_contiguous() &&
                          nested.get_storage_offsets().const_data_ptr<int64_t>()[0] == 0,
                      "a nested tensor must hold contiguous rows of one length");
  const int64_t width = *nested.opt_size(2);
  return nested.get_unsafe_storage_as_tensor().as_strided({tensor.numel() / width, width},
                                                          {width, 1});
}

inline const at::Tensor& sizes_of_nested(const at::Tensor& tensor) {
  return at::native::get_nested_tensor_impl(tensor)->get_nested_sizes();
}

// Contiguous rows, cut into the sequences of `like`.
inline at::Tensor nested_like(const at::Tensor& like, const at::Tensor& rows) {
  return at::detail::make_tensor<at::native::NestedTensorImpl>(rows.view(-1),
                                                               sizes_of_nested(like));
}

}  // namespace myops
