// For loops over short rows: their partial last vectors, and folding their lanes.
#pragma once

#include "math/simd/floating.h"

namespace myops::MYOPS_ISA {

template <class T>
MYOPS_INLINE T* as(char* data) {
  return reinterpret_cast<T*>(data);
}

template <class T>
MYOPS_INLINE const T* as(const char* data) {
  return reinterpret_cast<const T*>(data);
}

template <class V, class Value, int... I>
MYOPS_INLINE V lanes_from(Value value, std::integer_sequence<int, I...>) {
  return V{value(I)...};
}

// value(0), value(1)...
template <class V, class Value>
MYOPS_INLINE V lanes_from(Value value) {
  return lanes_from<V>(value, std::make_integer_sequence<int, kCount<V>>{});
}

// 0, 1, 2...
template <class V>
MYOPS_INLINE V lane_numbers() {
  return lanes_from<V>([](int lane) MYOPS_LAMBDA { return Lane<V>(lane); });
}

struct EvenLanes {
  static constexpr int source(int i, int) { return 2 * i; }
};

// Every element, or every second of twice as many.
template <class V, int Step, class T>
MYOPS_INLINE V load_stepped(const T* from) {
  if constexpr (Step == 1) return load_as<V>(from);
  return shuffle<EvenLanes>(load_as<V>(from), load_as<V>(from + kCount<V>));
}

// Calls body(at) for whole vectors that cover a row. The last overlaps the one before it, which is
// quicker than a partial store.
template <class V, class Body>
MYOPS_INLINE void each_whole_vector(int64_t size, Body body) {
  for (int64_t at = 0; at < size - kCount<V>; at += kCount<V>) body(at);
  body(size - kCount<V>);
}

// Calls body(at, count...) for each vector of a row; only the last may have a count.
template <class V, class Body>
MYOPS_INLINE void each_vector(int64_t size, Body body) {
  int64_t at = 0;
  for (; at + kCount<V> <= size; at += kCount<V>) body(at);
  if (at < size) body(at, size - at);
}

// load_as, in one shuffle for bfloat16 where there is a register to spare for its pattern.
template <class V, class T>
MYOPS_INLINE V load_widened(const T* from) {
#if defined(__AVX2__)
  if constexpr (std::is_same_v<T, BFloat16> && sizeof(V) == 32) {
    const auto pattern = lane_numbers<Vec<uint32_t, 8>>() * 0x02020000 + 0x0100ffff;
    return V(
        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(from)), __m256i(pattern)));
  }
#endif
  return load_as<V>(from);
}

// Stores fewer than all lanes. Without masked stores that is quickest in pieces of fixed sizes.
template <class T, class V>
MYOPS_INLINE void store_first(T* to, V v, int count) {
  if constexpr (kVectorBytes == 64) {
    store_as(to, v, count);
  } else {
    const auto narrowed = narrow<T>(v);
    const char* from = reinterpret_cast<const char*>(&narrowed);
    unroll<3>([&](auto step) MYOPS_LAMBDA {
      constexpr int kPiece = kCount<V> / 2 >> step;
      if constexpr (kPiece > 0) {
        const int done = count & -2 * kPiece;
        if (count & kPiece) std::memcpy(to + done, from + done * sizeof(T), kPiece * sizeof(T));
      }
    });
  }
}

template <class V, int Block = kCount<V> / 2>
MYOPS_INLINE Lane<V> largest_lane(V v) {
  if constexpr (Block == 0) {
    return v[0];
  } else {
    return largest_lane<V, Block / 2>(max(v, shuffle<SwapBlocks<Block>>(v, v)));
  }
}

// Lanes 0 to N / 2 - 1 of floats, or with Upper the others, as doubles.
template <int Upper, class V>
MYOPS_INLINE auto half_as_doubles(V v) {
  using Part = Vec<float, kCount<V> / 2>;
  return convert<double>(load<Part>(reinterpret_cast<const char*>(&v) + Upper * sizeof(Part)));
}

}  // namespace myops::MYOPS_ISA
