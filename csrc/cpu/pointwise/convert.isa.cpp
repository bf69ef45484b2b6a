// Contiguous conversions between dtypes.
#include "math/simd/convert.h"

#include "cpu/pointwise/kernels.h"

namespace myops::MYOPS_ISA {
namespace {

template <class To, class From>
void convert_run(void* target, const void* source, int64_t count) {
  To* __restrict to = static_cast<To*>(target);
  const From* __restrict from = static_cast<const From*>(source);
  if constexpr (!kIsHalfWidth<To> && !kIsHalfWidth<From>) {
    if constexpr (std::is_same_v<From, bool>) {
      // Any non-zero byte is true.
      const auto* __restrict bytes = static_cast<const uint8_t*>(source);
      for (int64_t i = 0; i < count; ++i) to[i] = cast<To>(min<uint8_t>(bytes[i], 1));
    } else {
      for (int64_t i = 0; i < count; ++i) to[i] = cast<To>(from[i]);
    }
  } else if constexpr (std::is_same_v<Computed<To>, Computed<From>>) {
    using V = Vec<float>;
    int64_t i = 0;
    for (; i + kCount<V> <= count; i += kCount<V>) store_as(to + i, load_as<V>(from + i));
    if (i < count) store_as(to + i, load_as<V>(from + i, count - i), count - i);
  } else {
    constexpr int64_t kChunk = 512;
    float floats[kChunk];
    for (int64_t i = 0; i < count; i += kChunk) {
      convert_run<float, From>(floats, from + i, smaller(kChunk, count - i));
      convert_run<To, float>(to + i, floats, smaller(kChunk, count - i));
    }
  }
}

template <class T>
bool any_zero(const void* integers, int64_t count) {
  T least = 1;
  for (int64_t i = 0; i < count; ++i) least &= static_cast<const T*>(integers)[i] != 0;
  return least == 0;
}

}  // namespace

ConvertKernel convert_kernel(DType to, DType from) {
  return visit(to, [from](auto to_tag) {
    using To = typename decltype(to_tag)::type;
    return visit(from, [](auto from_tag) -> ConvertKernel {
      using From = typename decltype(from_tag)::type;
      // Promotion never leads from a float to an integer, and signs do not matter in a target.
      if constexpr (!std::is_integral_v<To> || std::is_same_v<To, bool>)
        return convert_run<To, From>;
      else if constexpr (std::is_integral_v<From>)
        return convert_run<std::make_unsigned_t<To>, From>;
      else
        return nullptr;
    });
  });
}

bool contains_zero(const void* integers, int element_bytes, int64_t count) {
  const auto scan = element_bytes == 1   ? any_zero<uint8_t>
                    : element_bytes == 2 ? any_zero<uint16_t>
                    : element_bytes == 4 ? any_zero<uint32_t>
                                         : any_zero<uint64_t>;
  return scan(integers, count);
}

}  // namespace myops::MYOPS_ISA
