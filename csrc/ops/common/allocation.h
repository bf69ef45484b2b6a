// The code behind `empty`, from which every result comes.
#pragma once

#include <ATen/core/Tensor.h>

namespace myops {

// A large tensor that we fill asks for huge pages. One left to the user does not: a few writes
// would make all of it resident.
enum class Filled { ByUs, ByUser };

// Contiguous when `strides` is empty.
at::Tensor allocate(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type,
                    at::Device device, Filled filled = Filled::ByUs);
at::Tensor allocate(c10::SymIntArrayRef sizes, c10::SymIntArrayRef strides, at::ScalarType type,
                    at::Device device, Filled filled = Filled::ByUs);

// For a temporary, which ATen may do without. Throws std::bad_alloc, as a kernel's scratch does.
at::Tensor allocate_scratch(c10::SymIntArrayRef sizes, c10::SymIntArrayRef strides,
                            at::ScalarType type, at::Device device);

inline at::Tensor allocate_scratch(at::IntArrayRef sizes, at::IntArrayRef strides,
                                   at::ScalarType type, at::Device device) {
  return allocate_scratch(c10::fromIntArrayRefSlow(sizes), c10::fromIntArrayRefSlow(strides), type,
                          device);
}

// Dense, with the dimensions in the order that they have in `tensor`.
c10::SymDimVector dense_strides_like(const at::Tensor& tensor);
at::Tensor allocate_like(const at::Tensor& tensor);

// Grows the storage of `out` for `sizes`. A failed resize_ would leave new sizes on the old
// storage.
void reserve(const at::Tensor& out, c10::SymIntArrayRef sizes, Filled filled);

// Gives `out` the sizes, and the strides if that changes it. Warns as ATen does.
void resize_out(const at::Tensor& out, c10::SymIntArrayRef sizes, c10::SymIntArrayRef strides = {},
                bool warns = true);

inline void resize_out(const at::Tensor& out, at::IntArrayRef sizes, at::IntArrayRef strides = {}) {
  if (out.sizes() == sizes) return;
  resize_out(out, c10::fromIntArrayRefSlow(sizes), c10::fromIntArrayRefSlow(strides));
}

// MYOPS_HUGE_PAGES=0 switches them off.
bool uses_huge_pages();

}  // namespace myops
