// Vector types and the operations that need no intrinsics.
//
// Everything lives in the namespace MYOPS_ISA, which the build sets per instruction set. A vector
// of one lane is the scalar itself, so the same source also serves single elements.
// The CUDA build, which sets MYOPS_SCALAR, uses only those.
#pragma once

#include <cstring>
#include <limits>
#include <utility>

#include "core/arithmetic.h"

#if defined(__CUDACC__)
#include <cuda_fp16.h>
#elif defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace myops::MYOPS_ISA {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kVectorRegisters = 32;
#else
constexpr int kVectorRegisters = 16;
#endif

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int N>
struct VecOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <class T>
struct VecOf<T, 1> : Tag<T> {};

template <class T, int N = kLanes<T>>
using Vec = typename VecOf<T, N>::type;

template <class V, class = void>
struct LaneOf : Tag<V> {};
template <class V>
struct LaneOf<V, std::void_t<decltype(std::declval<V&>()[0])>>
    : Tag<std::decay_t<decltype(std::declval<V&>()[0])>> {};

template <class V>
using Lane = typename LaneOf<V>::type;

template <class V>
constexpr int kCount = sizeof(V) / sizeof(Lane<V>);

template <class V>
constexpr bool kIsFloat = std::is_same_v<Lane<V>, float>;
template <class V>
constexpr bool kIsDouble = std::is_same_v<Lane<V>, double>;
template <class V>
constexpr bool kIsInteger = std::is_integral_v<Lane<V>>;

template <int Bytes>
using UnsignedOfSize = std::conditional_t<
    Bytes == 1, uint8_t,
    std::conditional_t<Bytes == 2, uint16_t, std::conditional_t<Bytes == 4, uint32_t, uint64_t>>>;

// V with another lane type.
template <class T, class V>
using Like = Vec<T, kCount<V>>;
template <class V>
using Bits = Like<UnsignedOfSize<sizeof(Lane<V>)>, V>;
template <class V>
using Ints = Like<std::make_signed_t<Lane<Bits<V>>>, V>;

template <class To, class From>
MYOPS_INLINE To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

template <class V>
MYOPS_INLINE Bits<V> bits_of(V v) {
  return bit_cast<Bits<V>>(v);
}

// Subtracting zero keeps the sign of a zero, and compiles to a bare broadcast.
template <class V>
MYOPS_INLINE V splat(Lane<V> value) {
  return value - V{};
}

template <class V>
MYOPS_INLINE V load(const void* from) {
  V v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

template <class V>
MYOPS_INLINE void store(void* to, V v) {
  std::memcpy(to, &v, sizeof v);
}

template <class Body, int... I>
MYOPS_INLINE void unroll(Body& body, std::integer_sequence<int, I...>) {
  (body(std::integral_constant<int, I>{}), ...);
}

#define MYOPS_LAMBDA __attribute__((always_inline))

// Calls body(0) ... body(N - 1) with compile-time indices, which keeps arrays in registers.
template <int N, class Body>
MYOPS_INLINE void unroll(Body body) {
  unroll(body, std::make_integer_sequence<int, N>{});
}

template <class Pattern, class V, int... I>
MYOPS_INLINE V shuffle(V a, V b, std::integer_sequence<int, I...>) {
#if defined(__clang__)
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
#if defined(__clang__) || __GNUC__ >= 12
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

template <int Upper>
struct Interleave {
  static constexpr int source(int i, int n) { return i % 2 * n + i / 2 + Upper * n / 2; }
};

template <int Odd>
struct Deinterleave {
  static constexpr int source(int i, int) { return 2 * i + Odd; }
};

// Transposes the square of kCount<V> vectors at `rows`.
template <class V, int Block = kCount<V> / 2>
MYOPS_INLINE void transpose(V* rows) {
  if constexpr (Block > 0) {
    unroll<kCount<V>>([&](auto i) MYOPS_LAMBDA {
      if constexpr (!(i & Block)) {
        const V a = rows[i], b = rows[i + Block];
        rows[i] = shuffle<AlternateBlocks<Block, 0>>(a, b);
        rows[i + Block] = shuffle<AlternateBlocks<Block, 1>>(a, b);
      }
    });
    transpose<V, Block / 2>(rows);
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

template <class V>
MYOPS_INLINE V min(V a, V b) {
  return a < b ? a : b;
}

template <class V>
MYOPS_INLINE V max(V a, V b) {
  return a > b ? a : b;
}

}  // namespace myops::MYOPS_ISA
