// What quantizing a weight and quantizing an input share.
#pragma once

#include "core/grouping.h"
#include "math/simd/mul_add.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {

// Adding an integer under 2^22 to the bits of this float adds it to the value, which spares a
// conversion.
constexpr float kSumOrigin = 0x1.8p23f;
constexpr int32_t kSumOriginBits = 0x4b400000;

// Calls `visitor(Tag<T>{})` for a dtype that these formats serve.
template <class Visitor>
auto visit_narrow_float(DType dtype, Visitor visitor) {
  return dtype == DType::Float  ? visitor(Tag<float>{})
         : dtype == DType::Half ? visitor(Tag<Half>{})
                                : visitor(Tag<BFloat16>{});
}

// A group is rotated by the Walsh-Hadamard transform. That spreads a large value over all of it,
// which would otherwise take coarse steps for its sake.
constexpr int kRotated = kInt8Groups.values;

// Of each lane by itself, along `Count` vectors. Twice over, it multiplies by `Count`.
template <int Count, class V>
MYOPS_INLINE void rotate_lanes(V* values) {
#pragma GCC unroll 4
  for (int span = 1; span < Count; span *= 2) {
#pragma GCC unroll 8
    for (int pair = 0; pair < Count / 2; ++pair) {
      const int i = pair + (pair & -span);
      const V a = values[i], b = values[i + span];
      values[i] = a + b, values[i + span] = a - b;
    }
  }
}

// Of one group, which fills some vectors. Its sums are those of rotate_lanes, in the same order.
template <int Span = 1, class V>
MYOPS_INLINE void rotate_group(V* values) {
  constexpr int kVectors = kRotated / kCount<V>;
  if constexpr (Span == kCount<V>) {
    rotate_lanes<kVectors>(values);
  } else {
    const V signs = lanes_from<V>([](int lane) MYOPS_LAMBDA { return lane & Span ? -1.0f : 1.0f; });
    unroll<kVectors>([&](auto v) MYOPS_LAMBDA {
      values[v] = mul_add(values[v], signs, shuffle<SwapBlocks<Span>>(values[v], values[v]));
    });
    rotate_group<2 * Span>(values);
  }
}

}  // namespace myops::MYOPS_ISA
