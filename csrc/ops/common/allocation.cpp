#include "ops/common/allocation.h"

#include <ATen/EmptyTensor.h>
#include <ATen/native/Resize.h>

#if defined(__linux__)
#include <sys/mman.h>
#endif

#include "ops/backends/backend.h"
#include "ops/common/checks.h"
#include "ops/common/strides.h"

namespace myops {

bool uses_huge_pages() {
  static const bool enabled = [] {
    const char* setting = std::getenv("MYOPS_HUGE_PAGES");
    return setting == nullptr || std::string_view(setting) != "0";
  }();
  return enabled;
}

namespace {

// Advice leaves the block with torch's own allocator, so profiling, resizing and sharing still
// work.
void advise_huge_pages([[maybe_unused]] const at::Tensor& tensor) {
#if defined(MADV_HUGEPAGE)
  constexpr uintptr_t kHugePage = 2 << 20;
  if (!tensor.is_cpu()) return;
  const size_t bytes = tensor.storage().nbytes();
  if (bytes < 2 * kHugePage || !uses_huge_pages()) return;
  const auto start = reinterpret_cast<uintptr_t>(tensor.storage().data());
  const uintptr_t first = (start + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t last = (start + bytes) / kHugePage * kHugePage;
  madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);  // a refusal is harmless
#endif
}

}  // namespace

at::Tensor allocate(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type,
                    at::Device device, Filled filled) {
  if (device.is_meta()) {
    return strides.empty() ? at::detail::empty_meta(sizes, type)
                           : at::detail::empty_strided_meta(sizes, strides, type);
  }
  at::Tensor tensor = backend_of(device).allocate(sizes, strides, type, device);
  if (filled == Filled::ByUs) advise_huge_pages(tensor);
  return tensor;
}

at::Tensor allocate(c10::SymIntArrayRef sizes, c10::SymIntArrayRef strides, at::ScalarType type,
                    at::Device device, Filled filled) {
  if (!device.is_meta()) {
    return allocate(C10_AS_INTARRAYREF_SLOW(sizes), C10_AS_INTARRAYREF_SLOW(strides), type, device,
                    filled);
  }
  if (!strides.empty()) return at::detail::empty_strided_symint_meta(sizes, strides, type);
  return at::detail::empty_symint_meta(sizes, type, at::kStrided, device, false, std::nullopt);
}

at::Tensor allocate_scratch(c10::SymIntArrayRef sizes, c10::SymIntArrayRef strides,
                            at::ScalarType type, at::Device device) {
  try {
    return allocate(sizes, strides, type, device);
  } catch (const c10::Error& error) {
    // The CPU's allocator raises a plain Error.
    if (!device.is_cpu() && !dynamic_cast<const c10::OutOfMemoryError*>(&error)) throw;
    throw std::bad_alloc();
  }
}

c10::SymDimVector dense_strides_like(const at::Tensor& tensor) {
  const c10::SymIntArrayRef sizes = tensor.sym_sizes(), own = tensor.sym_strides();
  if (TORCH_GUARD_OR_FALSE(tensor.unsafeGetTensorImpl()->sym_is_non_overlapping_and_dense()))
    return c10::SymDimVector(own);
  const auto order =
      fastest_first<c10::SymInt>(sizes, 1, [&](size_t, int64_t dim) { return own[dim]; });
  return c10::SymDimVector(strides_in_order(sizes, order));
}

at::Tensor allocate_like(const at::Tensor& tensor) {
  return allocate(tensor.sym_sizes(), c10::SymIntArrayRef(dense_strides_like(tensor)),
                  tensor.scalar_type(), tensor.device());
}

void reserve(const at::Tensor& out, c10::SymIntArrayRef sizes, Filled filled) {
  if (out.is_meta()) return;
  const size_t bytes = at::detail::computeStorageNbytesContiguous(
      C10_AS_INTARRAYREF_SLOW(sizes), out.itemsize(), out.storage_offset());
  if (bytes <= out.storage().nbytes()) return;
  const int64_t elements = bytes / out.itemsize();
  at::Tensor whole = allocate(at::IntArrayRef{0}, {}, out.scalar_type(), out.device());
  whole.set_(out.storage(), 0, {0}, {1}).resize_({elements});
  if (filled == Filled::ByUs) advise_huge_pages(whole);
}

void resize_out(const at::Tensor& out, c10::SymIntArrayRef sizes, c10::SymIntArrayRef strides,
                bool warns) {
  if (known_equal(out.sym_sizes(), sizes)) return;
  reserve(out, sizes, Filled::ByUs);
  if (warns)
    at::native::resize_output_symint(out, sizes);
  else
    out.resize__symint(sizes);
  if (!strides.empty()) out.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides);
}

}  // namespace myops
