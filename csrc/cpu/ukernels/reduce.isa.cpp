// Adding up the runs that a kernel has left in memory, and bounding integers.
#include "cpu/ukernels/vectors.h"

namespace myops::MYOPS_ISA {
namespace {

template <class T>
uint64_t magnitudes(const void* first, int64_t stride, int64_t count) {
  using V = Vec<T>;
  const auto magnitude = [](auto x) MYOPS_LAMBDA { return x < 0 ? ~x : x; };
  const T* from = static_cast<const T*>(first);
  V seen{};
  int64_t i = 0;
  for (; stride == 1 && i + kCount<V> <= count; i += kCount<V>)
    seen |= magnitude(load<V>(from + i));
  T result = 0;
  for (; i < count; ++i) result |= magnitude(from[i * stride]);
  unroll<kCount<V>>([&](int lane) MYOPS_LAMBDA { result |= seen[lane]; });
  return result;
}

}  // namespace

void add_slabs(DType dtype, void* to, const void* slabs, int64_t slab_count, int64_t count) {
  visit_factor(dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    using L = WideLane<T>;
    const int64_t lanes = count * kParts<T>;
    for (int64_t at = 0; at < lanes; at += kLanes<L>) {
      const L* from = static_cast<const L*>(slabs) + at;
      Vec<L> sum = load<Vec<L>>(from);
      for (int64_t slab = 1; slab < slab_count; ++slab) sum += load<Vec<L>>(from + slab * lanes);
      store(static_cast<L*>(to) + at, sum);
    }
  });
}

void carry_to_doubles(double* totals, void* data, DType dtype, int64_t count, bool is_last) {
  using D = Vec<double>;
  const auto move = [=](auto* sums) MYOPS_LAMBDA {
    for (int64_t i = 0; i < count; i += kCount<D>) {
      const D total = load<D>(totals + i) + load_as<D>(sums + i);
      store(totals + i, total);
      store_as(sums + i, is_last ? total : D{});
    }
  };
  dtype == DType::Float ? move(static_cast<float*>(data)) : move(static_cast<double*>(data));
}

uint64_t magnitude_bits(const Matrices& row, int64_t count) {
  return (element_size(row.dtype) == 4 ? magnitudes<int32_t>
                                       : magnitudes<int64_t>)(row.data, row.col_stride, count);
}

}  // namespace myops::MYOPS_ISA
