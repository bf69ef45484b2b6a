// Where a tensor's elements lie, and how they overlap another's.
#pragma once

#include <ATen/core/Tensor.h>

namespace myops {

void check_extent(const char* name, const at::Tensor& tensor);

// Raises if the storage is too small for the tensor, as after resizing it to nothing. This is no
// refusal, since the call would kill the process in ATen.
inline void check_allocated(const char* name, const at::Tensor& tensor) {
  if (tensor.is_meta()) return;
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  const c10::Storage& storage = impl.storage();
  const bool plainly_fits =
      impl.is_contiguous() && storage.data() &&
      (impl.storage_offset() + impl.numel()) * impl.itemsize() <= storage.nbytes();
  if (!plainly_fits) check_extent(name, tensor);
}

// Whether it is a plain tensor on the CPU, with elements that are all in its storage.
bool is_readable(const at::Tensor& tensor);

// Raise for the kinds of overlap that ATen refuses.
void check_no_expansion(const char* name, const at::Tensor& out);
void check_no_partial_overlap(const char* name, const at::Tensor& out, const at::Tensor& input);
void check_no_overlap(const char* name, const at::Tensor& out, const at::Tensor& input);

// The remaining functions are for tensors with memory, and may err towards "yes".
bool may_overlap(const at::Tensor& a, const at::Tensor& b);
bool may_overlap_itself(const at::Tensor& tensor);

// Whether `input`, broadcast to out's shape, is `out` element for element.
bool coincides(const at::Tensor& out, const at::Tensor& input);

// The stride of a tensor along dimension `dim` of a broadcast result with `dims` dimensions.
inline int64_t broadcast_stride(at::IntArrayRef sizes, at::IntArrayRef strides, int64_t dim,
                                int64_t dims) {
  const int64_t own = dim - (dims - std::ssize(sizes));
  return own < 0 || sizes[own] == 1 ? 0 : strides[own];
}

inline int64_t broadcast_stride(const at::Tensor& tensor, int64_t dim, int64_t dims) {
  return broadcast_stride(tensor.sizes(), tensor.strides(), dim, dims);
}

// Reading must not trigger a copy-on-write.
inline char* input_data(const at::Tensor& tensor) {
  return static_cast<char*>(const_cast<void*>(tensor.const_data_ptr()));
}

}  // namespace myops
