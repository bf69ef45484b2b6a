// Reading masks. Padding, causal and sliding masks turn out to be one run of zeros in each row, so
// that the other kernels need only its ends.
#include "cpu/attention/kernels.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {
namespace {

template <class M, class L>
void read(void* target, const Mask& mask, const KeyRange& range, int64_t first, int64_t count) {
  using V = Vec<L>;
  L* const to = static_cast<L*>(target);
  const char* const from = range.mask + first * mask.key_stride;
  const auto convert_run = [&](auto change) MYOPS_LAMBDA {
    int64_t done = 0;
    if constexpr (!kIsHalfWidth<M> || kIsFloat<V>) {
      for (; mask.key_stride == sizeof(M) && done + kCount<V> <= count; done += kCount<V>)
        store(to + done, change(load_as<V>(as<M>(from) + done)));
    }
    if (done < count) store(to + ((count - 1) & -kCount<V>), splat<V>(-kInfinity<V>));
    for (; done < count; ++done)
      to[done] = change(L(load_as<Computed<M>>(as<M>(from + done * mask.key_stride))));
  };
  if (mask.hides_nonzero) {
    convert_run([](auto x) MYOPS_LAMBDA {
      using X = decltype(x);
      return x != 0 ? splat<X>(-kInfinity<X>) : X{};
    });
  } else {
    const L hidden = range.hides_lowest ? kLowestInMask<M> : -kInfinity<L>;
    convert_run([=](auto x)
                    MYOPS_LAMBDA { return x <= hidden ? splat<decltype(x)>(-kInfinity<L>) : x; });
  }
}

template <class M, class L>
KeyRange survey(const Mask& mask, const char* row, int64_t keys) {
  using V = Vec<L>;
  constexpr int kChunk = 1024;
  alignas(kLineBytes) L values[kChunk];
  KeyRange range{keys, 0, row, true};
  for (;; range.hides_lowest = false) {
    int64_t zeros = 0;
    for (int64_t first = 0; first < keys; first += kChunk) {
      const int64_t count = smaller(kChunk, keys - first);
      read<M, L>(values, mask, range, first, count);
      V place = lane_numbers<V>(), least = splat<V>(kChunk), most = splat<V>(-1);
      Ints<V> found{};
      for (int64_t i = 0; i < count; i += kCount<V>, place += kCount<V>) {
        const V value = load<V>(values + i);
        const auto is_hidden = value == -kInfinity<V>;
        found -= value == 0;
        least = min(least, is_hidden ? splat<V>(kChunk) : place);
        most = is_hidden ? most : place;
      }
      const int last = largest_lane(most);
      if (last < 0) continue;
      zeros += sum_lanes(found);
      range.begin = smaller(range.begin, first - static_cast<int>(largest_lane(-least)));
      range.end = first + last + 1;
    }
    if (range.end > 0 && zeros == range.end - range.begin) range.mask = nullptr;
    if (range.end > 0) return range;
    if (!range.hides_lowest) return {0, 0, nullptr, false};
  }
}

}  // namespace

MaskKernels mask_kernels(DType mask, DType computed) {
  const auto kernels = [=](auto tag) {
    using M = typename decltype(tag)::type;
    using Narrowest = std::conditional_t<std::is_same_v<M, double>, double, float>;
    return computed == DType::Float ? MaskKernels{read<M, Narrowest>, survey<M, Narrowest>}
                                    : MaskKernels{read<M, double>, survey<M, double>};
  };
  return mask == DType::Bool ? kernels(Tag<uint8_t>{}) : visit_float(mask, kernels);
}

}  // namespace myops::MYOPS_ISA
