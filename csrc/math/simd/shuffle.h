// Moving values between lanes.
#pragma once

#include "math/simd/vec.h"

namespace myops::MYOPS_ISA {

template <class Pattern, class V, int... I>
MYOPS_INLINE V shuffle(V a, V b, std::integer_sequence<int, I...>) {
#if defined(__CUDACC__)
  static_assert(kCount<V> == 0, "device code has no vectors");
  return a + b;
#elif defined(__clang__)
  return __builtin_shufflevector(a, b, Pattern::source(I, kCount<V>)...);
#else
  return __builtin_shuffle(a, b, Ints<V>{Pattern::source(I, kCount<V>)...});
#endif
}

// Lane i of the result is lane Pattern::source(i, lanes) of a and b joined.
template <class Pattern, class V>
MYOPS_INLINE V shuffle(V a, V b) {
  return shuffle<Pattern>(a, b, std::make_integer_sequence<int, kCount<V>>{});
}

template <class V, int... I>
MYOPS_INLINE Vec<Lane<V>, sizeof...(I)> join(V low, V high, std::integer_sequence<int, I...>) {
#if !defined(__CUDACC__) && (defined(__clang__) || __GNUC__ >= 12)
  return __builtin_shufflevector(low, high, I...);
#else
  return Vec<Lane<V>, sizeof...(I)>{(I < kCount<V> ? low : high)[I % kCount<V>]...};
#endif
}

template <class V>
MYOPS_INLINE auto join(V low, V high) {
  return join(low, high, std::make_integer_sequence<int, 2 * kCount<V>>{});
}

// Blocks 0, 2, 4... (or the odd ones) of both inputs, alternating.
template <int Block, int Odd>
struct AlternateBlocks {
  static constexpr int source(int i, int n) {
    return (i & Block ? n + i - Block : i) + Odd * Block;
  }
};

template <int Block>
struct SwapBlocks {
  static constexpr int source(int i, int) { return i ^ Block; }
};

// The even or odd lanes of each Block lanes of a, then of b; and the inverse.
template <int Block, int Odd>
struct UnzipBlocks {
  static constexpr int source(int i, int n) {
    return i % Block / (Block / 2) * n + i / Block * Block + i % (Block / 2) * 2 + Odd;
  }
};

template <int Block, int Upper>
struct ZipBlocks {
  static constexpr int source(int i, int n) {
    return i % 2 * n + i / Block * Block + i % Block / 2 + Upper * Block / 2;
  }
};

// Transposes each square of Side lanes in the Side vectors at `rows`.
template <class V, int Side = kCount<V>, int Block = Side / 2>
MYOPS_INLINE void transpose(V* rows) {
  if constexpr (Block > 0) {
    unroll<Side>([&](auto i) MYOPS_LAMBDA {
      if constexpr (!(i & Block)) {
        const V a = rows[i], b = rows[i + Block];
        rows[i] = shuffle<AlternateBlocks<Block, 0>>(a, b);
        rows[i + Block] = shuffle<AlternateBlocks<Block, 1>>(a, b);
      }
    });
    transpose<V, Side, Block / 2>(rows);
  }
}

template <class V, int Block = kCount<V> / 2>
MYOPS_INLINE Lane<V> sum_lanes(V v) {
  if constexpr (Block == 0) {
    return v[0];
  } else {
    return sum_lanes<V, Block / 2>(v + shuffle<SwapBlocks<Block>>(v, v));
  }
}

// `even` in lanes 0, 2, 4... and `odd` in the others.
template <class V>
MYOPS_INLINE V alternate(Lane<V> even, Lane<V> odd) {
  return shuffle<AlternateBlocks<1, 0>>(splat<V>(even), splat<V>(odd));
}

}  // namespace myops::MYOPS_ISA
