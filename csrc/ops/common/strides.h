// The strides that ATen gives new tensors, for plain or symbolic sizes.
#pragma once

#include <numeric>

#include "ops/common/checks.h"

namespace myops {

// The dimensions in the order of the operands' strides, where stride_of(operand, dim) is 0 for a
// broadcast. The first operand that tells two dimensions apart decides.
template <class Int, class StrideOf>
at::DimVector fastest_first(c10::ArrayRef<Int> sizes, size_t operands, StrideOf stride_of) {
  const auto compare = [&](int64_t a, int64_t b) {
    for (size_t operand = 0; operand < operands; ++operand) {
      const Int x = stride_of(operand, a), y = stride_of(operand, b);
      if (known_equal(x, 0) || known_equal(y, 0)) continue;
      if (known_less(x, y)) return -1;
      if (known_less(y, x) || (known_equal(x, y) && known_less(sizes[b], sizes[a]))) return 1;
    }
    return 0;
  };
  at::DimVector order(sizes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  for (size_t next = 1; next < order.size(); ++next) {
    size_t moving = next;
    for (size_t other = next; other-- > 0;) {
      const int comparison = compare(order[other], order[moving]);
      if (comparison < 0) break;
      if (comparison > 0) std::swap(order[other], order[std::exchange(moving, other)]);
    }
  }
  return order;
}

template <class Int>
using Strides = c10::SmallVector<Int, 6>;

template <class Int>
Strides<Int> strides_in_order(c10::ArrayRef<Int> sizes, at::IntArrayRef order) {
  Strides<Int> strides(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    strides[order[i]] = i == 0 ? Int{1} : strides[order[i - 1]] * sizes[order[i - 1]];
  }
  return strides;
}

// Empty for the contiguous format.
template <class Int>
Strides<Int> strides_in_format(const char* name, c10::ArrayRef<Int> sizes,
                               at::MemoryFormat format) {
  if (format == at::MemoryFormat::Contiguous) return {};
  MYOPS_CHECK(name, format != at::MemoryFormat::Preserve, "unsupported memory format ", format);
  const size_t dims = format == at::MemoryFormat::ChannelsLast ? 4 : 5;
  MYOPS_CHECK(name, sizes.size() == dims, "required rank ", dims, " tensor to use format ", format,
              ", but got size ", sizes);
  return dims == 4 ? strides_in_order(sizes, {1, 3, 2, 0})
                   : strides_in_order(sizes, {1, 4, 3, 2, 0});
}

}  // namespace myops
