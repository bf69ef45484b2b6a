#include "ops/common/memory.h"

#include <ATen/MemoryOverlap.h>
#include <ATen/TensorSubclassLikeUtils.h>

#include "ops/common/checks.h"

namespace myops {
namespace {

struct Extent {
  int64_t begin, end;

  bool meets(const Extent& other) const { return begin < other.end && other.begin < end; }
};

// In bytes from the start of the storage, for a tensor with elements.
Extent extent_of(const at::Tensor& tensor) {
  int64_t span = tensor.numel();
  if (!tensor.is_contiguous()) {
    span = 1;
    for (int64_t d = 0; d < tensor.dim(); ++d)
      span += (tensor.sizes()[d] - 1) * tensor.strides()[d];
  }
  const int64_t size = tensor.element_size(), begin = tensor.storage_offset() * size;
  return {begin, begin + span * size};
}

// Different storages can share memory, as two tensors made from one NumPy array do.
Extent addresses_of(const at::Tensor& tensor) {
  const auto base = reinterpret_cast<intptr_t>(tensor.storage().data());
  const Extent extent = extent_of(tensor);
  return {base + extent.begin, base + extent.end};
}

// ATen sees overlap only between dense tensors of one storage, or a tensor and itself.
bool visibly_overlap(const at::Tensor& a, const at::Tensor& b) {
  if (!a.is_alias_of(b) || is_symbolic(a) || is_symbolic(b) || a.numel() == 0 || b.numel() == 0)
    return false;
  return a.is_same(b) || (a.is_non_overlapping_and_dense() && b.is_non_overlapping_and_dense() &&
                          extent_of(a).meets(extent_of(b)));
}

// The stride of a dimension with one element places nothing.
bool places_alike(const at::Tensor& a, const at::Tensor& b) {
  const int64_t dims = std::max(a.dim(), b.dim());
  for (int64_t d = 0; d < dims; ++d) {
    if (broadcast_stride(a, d, dims) != broadcast_stride(b, d, dims)) return false;
  }
  return true;
}

void refuse_overlap(const char* name) {
  MYOPS_REFUSE_UNLESS(
      Error, kOverlap, name, false,
      "unsupported operation: some elements of the input tensor and the written-to tensor "
      "refer to a single memory location. Please clone() the tensor before performing the "
      "operation.");
}

}  // namespace

void check_extent(const char* name, const at::Tensor& tensor) {
  if (tensor.numel() == 0) return;
  const int64_t needed = extent_of(tensor).end, held = tensor.storage().nbytes();
  TORCH_CHECK(needed <= held && tensor.storage().data() != nullptr, "myops.", name,
              ": a tensor of size ", tensor.sizes(), " needs ", needed,
              " bytes, but its storage holds ", held);
}

bool is_readable(const at::Tensor& tensor) {
  return tensor.is_cpu() && tensor.has_storage() && !at::isTensorSubclassLike(tensor) &&
         tensor.numel() > 0 && tensor.storage().data() &&
         extent_of(tensor).end <= static_cast<int64_t>(tensor.storage().nbytes());
}

void check_no_expansion(const char* name, const at::Tensor& out) {
  MYOPS_REFUSE_UNLESS(
      Error, kOverlap, name, at::has_internal_overlap(out) != at::MemOverlap::Yes,
      "unsupported operation: more than one element of the written-to tensor refers to a "
      "single memory location. Please clone() the tensor before performing the operation.");
}

void check_no_partial_overlap(const char* name, const at::Tensor& out, const at::Tensor& input) {
  if (out.is_same(input) || !visibly_overlap(out, input)) return;
  const Extent a = extent_of(out), b = extent_of(input);
  if (a.begin != b.begin || a.end != b.end || out.strides() != input.strides())
    refuse_overlap(name);
}

void check_no_overlap(const char* name, const at::Tensor& out, const at::Tensor& input) {
  if (out.is_same(input) || visibly_overlap(out, input)) refuse_overlap(name);
}

bool may_overlap(const at::Tensor& a, const at::Tensor& b) {
  return a.numel() > 0 && b.numel() > 0 && addresses_of(a).meets(addresses_of(b));
}

bool may_overlap_itself(const at::Tensor& tensor) {
  if (tensor.is_non_overlapping_and_dense() || tensor.numel() == 0) return false;
  c10::SmallVector<std::pair<int64_t, int64_t>, 6> dims;
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (tensor.sizes()[d] > 1) dims.emplace_back(tensor.strides()[d], tensor.sizes()[d]);
  }
  std::sort(dims.begin(), dims.end());
  int64_t reach = 0;
  for (const auto& [stride, size] : dims) {
    if (stride <= reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

bool coincides(const at::Tensor& out, const at::Tensor& input) {
  if (out.is_same(input)) return true;
  return out.const_data_ptr() == input.const_data_ptr() &&
         out.element_size() == input.element_size() && places_alike(out, input);
}

}  // namespace myops
