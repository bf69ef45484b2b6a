// The sizes and strides that ATen's TensorIterator gives a result, for plain or symbolic sizes.
#pragma once

#include "ops/common/strides.h"
#include "ops/pointwise/call.h"

namespace myops::pointwise {

template <class Int>
class ResultShape {
 public:
  using Ints = c10::SmallVector<Int, 6>;

  explicit ResultShape(const Call& call) : is_contiguous_(call.is_contiguous) {
    bool has_number = false;
    for (const Input& operand : call.operands) {
      if (operand.tensor) tensors_.push_back(operand.tensor);
      has_number = has_number || !operand.tensor;
    }
    same_sizes_ = !(has_number && call.numbers_shape_strides);
    if (tensors_.empty()) return;
    for (const Int& size : sizes_of(*tensors_[0])) sizes_.push_back(size);
    const auto has_these_sizes = [&](const at::Tensor& tensor) {
      return known_equal(sizes_of(tensor), sizes());
    };
    // Comparing symbolic sizes before they are broadcast would add guards.
    if (std::is_integral_v<Int> && all(has_these_sizes)) return;
    for (size_t i = 1; i < tensors_.size(); ++i) broadcast_with(call.name, sizes_of(*tensors_[i]));
    same_sizes_ = same_sizes_ && all(has_these_sizes);
  }

  c10::ArrayRef<Int> sizes() const { return sizes_; }

  // Empty for a contiguous result.
  Ints strides() const {
    const int64_t dims = sizes_.size();
    if (dims <= 1 || is_contiguous_) return {};
    if (same_sizes_) {
      if (all([](const at::Tensor& tensor) { return tensor.is_contiguous_or_false(); })) return {};
      if (dims == 4 && all([](const at::Tensor& tensor) {
            return tensor.is_contiguous_or_false(at::MemoryFormat::ChannelsLast);
          })) {
        return strides_in_order(sizes(), {1, 3, 2, 0});
      }
      const c10::ArrayRef<Int> first = strides_of(*tensors_[0]);
      if (all([&](const at::Tensor& tensor) {
            return is_dense(tensor) && known_equal(strides_of(tensor), first);
          })) {
        return Ints(first.begin(), first.end());
      }
    }
    const at::DimVector order = fastest_first(
        sizes(), tensors_.size(),
        [&](size_t operand, int64_t dim) { return stride_along(*tensors_[operand], dim); });
    return std::is_sorted(order.rbegin(), order.rend()) ? Ints{} : strides_in_order(sizes(), order);
  }

  static c10::ArrayRef<Int> sizes_of(const at::Tensor& tensor) {
    return at::symint::sizes<Int>(tensor);
  }

 private:
  static c10::ArrayRef<Int> strides_of(const at::Tensor& tensor) {
    return at::symint::strides<Int>(tensor);
  }

  static bool is_dense(const at::Tensor& tensor) {
    return TORCH_GUARD_OR_FALSE(tensor.unsafeGetTensorImpl()->sym_is_non_overlapping_and_dense());
  }

  template <class Predicate>
  bool all(Predicate holds) const {
    return std::all_of(tensors_.begin(), tensors_.end(),
                       [&](const at::Tensor* t) { return holds(*t); });
  }

  void broadcast_with(const char* name, c10::ArrayRef<Int> other) {
    if (other.size() > sizes_.size())
      sizes_.insert(sizes_.begin(), other.size() - sizes_.size(), Int{1});
    for (size_t own = 0, d = sizes_.size() - other.size(); own < other.size(); ++own, ++d) {
      if (known_equal(sizes_[d], 1)) {
        sizes_[d] = other[own];
      } else {
        MYOPS_CHECK(name, known_equal(other[own], 1) || expect_equal(sizes_[d], other[own]),
                    "The size of tensor a (", sizes_[d], ") must match the size of tensor b (",
                    other[own], ") at non-singleton dimension ", d);
      }
    }
  }

  Int stride_along(const at::Tensor& tensor, int64_t dim) const {
    const int64_t own = dim - (static_cast<int64_t>(sizes_.size()) - tensor.dim());
    if (own < 0 || (known_equal(sizes_of(tensor)[own], 1) && !known_equal(sizes_[dim], 1)))
      return 0;
    return strides_of(tensor)[own];
  }

  c10::SmallVector<const at::Tensor*, 3> tensors_;
  Ints sizes_;
  bool same_sizes_;
  bool is_contiguous_;
};

}  // namespace myops::pointwise
