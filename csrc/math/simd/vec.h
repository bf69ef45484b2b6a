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
#include <cuda_bf16.h>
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

// The same for an index that need not be a constant expression. It compiles in about half the time,
// which counts in the kernels that exist for every size of tile.
#define MYOPS_UNROLLED_FOR(index, count) \
  _Pragma("GCC unroll 32") for (int index = 0; index < (count); ++index)

// Both give b if either is NaN, as x86's instructions do. GCC does not find those by itself.
template <class V>
MYOPS_INLINE V min(V a, V b) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm512_min_ps(a, b);
  if constexpr (std::is_same_v<V, Vec<double>>) return _mm512_min_pd(a, b);
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm256_min_ps(a, b);
  if constexpr (std::is_same_v<V, Vec<double>>) return _mm256_min_pd(a, b);
#endif
  return a < b ? a : b;
}

template <class V>
MYOPS_INLINE V max(V a, V b) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm512_max_ps(a, b);
  if constexpr (std::is_same_v<V, Vec<double>>) return _mm512_max_pd(a, b);
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<V, Vec<float>>) return _mm256_max_ps(a, b);
  if constexpr (std::is_same_v<V, Vec<double>>) return _mm256_max_pd(a, b);
#endif
  return a > b ? a : b;
}

}  // namespace myops::MYOPS_ISA
