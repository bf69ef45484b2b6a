// Adding up the runs and segments that a kernel has left in memory.
#include "cpu/gemm/wide.h"
#include "math/long_sum.h"

namespace myops::MYOPS_ISA {
namespace {

template <class L, int Parts>
void add_slabs(void* to, const void* slabs, int64_t slab_count, int64_t count) {
  using V = Vec<L>;
  const int64_t lanes = count * Parts;
  for (int64_t at = 0; at < lanes; at += kCount<V>) {
    const L* from = static_cast<const L*>(slabs) + at;
    V sum = load<V>(from);
    for (int64_t slab = 1; slab < slab_count; ++slab) sum += load<V>(from + slab * lanes);
    store(static_cast<L*>(to) + at, sum);
  }
}

template <class L, int Parts>
void carry(void* totals, void* sums, int64_t count, bool is_first, bool is_last) {
  using V = Vec<L>;
  for (int64_t at = 0; at < count * Parts; at += kCount<V>) {
    L *const own = static_cast<L*>(sums) + at, *const total = static_cast<L*>(totals) + 2 * at;
    LongSum<V> sum = is_first ? LongSum<V>{} : load<LongSum<V>>(total);
    sum.add(load<V>(own));
    is_last ? store(own, sum.total()) : store(total, sum);
  }
}

template <class L, int Parts>
constexpr SumKernels kKernels = {add_slabs<L, Parts>, carry<L, Parts>};

}  // namespace

const SumKernels* sum_kernels(DType dtype) {
  return visit_factor(dtype, [](auto tag) {
    using T = typename decltype(tag)::type;
    return &kKernels<WideLane<T>, kParts<T>>;
  });
}

}  // namespace myops::MYOPS_ISA
