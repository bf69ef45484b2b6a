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

// Smaller scales would be subnormal, or make the products so.
constexpr float kLeastScale = 0x1p-110f;

// Sizes are compared by their bits, among which those of a NaN are the largest.
MYOPS_INLINE Vec<int32_t> size_of(Vec<float> x) {
  return Vec<int32_t>(x) & INT32_MAX;
}

// As many lanes as `count` has room for, which may be none.
template <class T, class V>
MYOPS_INLINE void store_up_to(T* to, V v, int count) {
  if (count >= kCount<V>) return store_as(to, v);
  if (count > 0) store_first(to, v, count);
}

// kNibbleLevels of each byte.
MYOPS_INLINE Vec<int32_t> levels_of(Vec<int32_t> nibbles) {
  using Quads = Vec<int32_t>;
  using Bytes = Vec<uint8_t>;
  [[maybe_unused]] const auto table =
      lanes_from<Bytes>([](int lane) MYOPS_LAMBDA { return kNibbleLevels[lane % 16]; });
#if defined(__AVX512F__)
  return Quads(_mm512_shuffle_epi8(__m512i(table), __m512i(nibbles)));
#elif defined(__AVX2__)
  return Quads(_mm256_shuffle_epi8(__m256i(table), __m256i(nibbles)));
#elif defined(__aarch64__)
  return Quads(vqtbl1q_u8(table, uint8x16_t(nibbles)));
#else
  // SSE2 cannot look bytes up, so the levels are a sum of ramps: one where their step changes.
  Vec<uint16_t> levels{};
  unroll<15>([&](auto i) MYOPS_LAMBDA {
    constexpr int kBefore = i > 0 ? kNibbleLevels[i] - kNibbleLevels[i > 0 ? i - 1 : 0] : 0;
    constexpr uint16_t kChange = kNibbleLevels[i + 1] - kNibbleLevels[i] - kBefore;
    levels += Vec<uint16_t>(_mm_subs_epu8(__m128i(nibbles), _mm_set1_epi8(i))) * kChange;
  });
  return Quads(levels);
#endif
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
