// The Walsh-Hadamard transform of a group, by which its 8-bit values are stored and multiplied. It
// spreads a large value over the whole group, which would otherwise take coarse steps for its sake.
#pragma once

#include "cpu/formats/grouped.h"
#include "math/simd/mul_add.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {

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
