// Conversions between lane types, and loads and stores that convert on the way.
#pragma once

#include "math/simd/shuffle.h"

namespace myops::MYOPS_ISA {

// Converts each lane as static_cast would. GCC splits conversions that change the vector's size
// into halves, so the hot ones name their instruction.
template <class T, class V>
MYOPS_INLINE Like<T, V> convert(V v) {
  using Result = Like<T, V>;
  [[maybe_unused]] constexpr bool kWidens16 =
      std::is_same_v<Lane<V>, uint16_t> && std::is_same_v<T, uint32_t>;
  [[maybe_unused]] constexpr bool kWidensFloat = kIsFloat<V> && std::is_same_v<T, double>;
  [[maybe_unused]] constexpr bool kWidensInt =
      std::is_same_v<Lane<V>, int32_t> && std::is_same_v<T, double>;
  [[maybe_unused]] constexpr bool kWidensByte =
      std::is_same_v<Lane<V>, int8_t> && std::is_integral_v<T>;
  [[maybe_unused]] constexpr bool kNarrowsToByte =
      kIsInteger<V> && sizeof(Lane<V>) == 4 && std::is_integral_v<T> && sizeof(T) == 1;
  [[maybe_unused]] constexpr bool kWidensUnsignedByte =
      std::is_same_v<Lane<V>, uint8_t> && std::is_integral_v<T>;
  if constexpr (kCount<V> == 1)
    return static_cast<T>(v);
  else if constexpr (std::is_same_v<Lane<V>, int8_t> && std::is_same_v<T, float>)
    return convert<T>(convert<int32_t>(v));
#if defined(__AVX512BW__)
  else if constexpr (kWidensByte && sizeof(T) == 4 && sizeof(V) == 16)
    return Result(_mm512_cvtepi8_epi32(__m128i(v)));
  else if constexpr (kWidensByte && sizeof(T) == 2 && sizeof(V) == 32)
    return Result(_mm512_cvtepi8_epi16(__m256i(v)));
  else if constexpr (kWidensUnsignedByte && sizeof(T) == 4 && sizeof(V) == 16)
    return Result(_mm512_cvtepu8_epi32(__m128i(v)));
  else if constexpr (kWidensUnsignedByte && sizeof(T) == 2 && sizeof(V) == 32)
    return Result(_mm512_cvtepu8_epi16(__m256i(v)));
  else if constexpr (kNarrowsToByte && sizeof(V) == 64)
    return Result(_mm512_cvtepi32_epi8(__m512i(v)));
#endif
#if defined(__AVX512F__)
  else if constexpr (kWidens16 && sizeof(V) == 32)
    return Result(_mm512_cvtepu16_epi32(__m256i(v)));
  else if constexpr (kWidensFloat && sizeof(V) == 32)
    return _mm512_cvtps_pd(v);
  else if constexpr (kWidensInt && sizeof(V) == 32)
    return _mm512_cvtepi32_pd(__m256i(v));
  else if constexpr (std::is_same_v<V, Vec<uint32_t>> && std::is_same_v<T, uint16_t>)
    return Result(_mm512_cvtepi32_epi16(__m512i(v)));
#endif
#if defined(__AVX2__)
  else if constexpr (kWidensByte && sizeof(T) == 4 && sizeof(V) == 8)
    return Result(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(int64_t(v))));
  else if constexpr (kWidensByte && sizeof(T) == 2 && sizeof(V) == 16)
    return Result(_mm256_cvtepi8_epi16(__m128i(v)));
  else if constexpr (kWidensUnsignedByte && sizeof(T) == 4 && sizeof(V) == 8)
    return Result(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(int64_t(v))));
  else if constexpr (kWidensUnsignedByte && sizeof(T) == 2 && sizeof(V) == 16)
    return Result(_mm256_cvtepu8_epi16(__m128i(v)));
  else if constexpr (kNarrowsToByte && sizeof(V) == 32) {
    const auto low_bytes =
        Vec<int32_t, 8>(_mm256_shuffle_epi8(__m256i(v), _mm256_set1_epi32(0x0c080400)));
    return Result(Vec<int32_t, 2>{low_bytes[0], low_bytes[4]});
  } else if constexpr (kWidens16 && sizeof(V) == 16)
    return Result(_mm256_cvtepu16_epi32(__m128i(v)));
  else if constexpr (kWidensFloat && sizeof(V) == 16)
    return _mm256_cvtps_pd(v);
  else if constexpr (kWidensInt && sizeof(V) == 16)
    return _mm256_cvtepi32_pd(__m128i(v));
#endif
  else
    return __builtin_convertvector(v, Result);
}

// One element to another type. A real type takes the real part.
template <class To, class From>
MYOPS_INLINE To cast(From x) {
  if constexpr (kIsComplex<To> && kIsComplex<From>)
    return {cast<Real<To>>(x.re), cast<Real<To>>(x.im)};
  else if constexpr (kIsComplex<To>)
    return {cast<Real<To>>(x), 0};
  else if constexpr (kIsComplex<From>)
    return cast<To>(x.re);
  else
    return static_cast<To>(x);
}

// Applies `function` to the halves of vectors of 32-bit lanes, in double lanes.
template <class Function, class V, class... Others>
MYOPS_INLINE V in_double_lanes(Function function, V first, Others... others) {
  using Part = Vec<Lane<V>, kCount<V> / 2>;
  const auto part = [](V v, int upper) MYOPS_LAMBDA {
    return convert<double>(load<Part>(reinterpret_cast<const char*>(&v) + upper * sizeof(Part)));
  };
  const Part low = convert<Lane<V>>(function(part(first, 0), part(others, 0)...));
  const Part high = convert<Lane<V>>(function(part(first, 1), part(others, 1)...));
  return join(low, high);
}

// The first sizeof(To) bytes of `from`, padded with zeros.
template <class To, class From>
MYOPS_INLINE To resize(From from) {
  To to{};
  std::memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

template <class H>
MYOPS_INLINE Like<float, H> half_to_float(H half) {
  using F [[maybe_unused]] = Like<float, H>;
#if defined(__CUDA_ARCH__)
  return __half2float(__ushort_as_half(half));
#elif defined(__F16C__)
  if constexpr (kCount<H> == 1)
    return _cvtsh_ss(half);
  else if constexpr (kCount<H> == 4)
    return _mm_cvtph_ps(_mm_cvtsi64_si128(bit_cast<int64_t>(half)));
  else if constexpr (kCount<H> == 8)
    return _mm256_cvtph_ps(__m128i(half));
#if defined(__AVX512F__)
  else
    return _mm512_cvtph_ps(__m256i(half));
#endif
#elif defined(__aarch64__)
  return resize<F>(vcvt_f32_f16(resize<float16x4_t>(half)));
#else
  const Bits<F> wide = convert<uint32_t>(half);
  const Bits<F> shifted = (wide & 0x7fff) << 13;
  const Bits<F> subnormal = bits_of(bit_cast<F>(shifted + (113 << 23)) - 0x1p-14f);
  const Bits<F> normal = shifted >= (31 << 23) ? shifted | (255 << 23) : shifted + (112 << 23);
  return bit_cast<F>((shifted < (1 << 23) ? subnormal : normal) | (wide & 0x8000) << 16);
#endif
}

template <class F>
MYOPS_INLINE Like<uint16_t, F> float_to_half(F value) {
  using H [[maybe_unused]] = Like<uint16_t, F>;
#if defined(__CUDA_ARCH__)
  return __half_as_ushort(__float2half_rn(value));
#elif defined(__F16C__)
  constexpr int kNearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
  if constexpr (kCount<F> <= 4)
    return resize<H>(_mm_cvtps_ph(resize<__m128>(value), kNearest));
  else if constexpr (kCount<F> == 8)
    return H(_mm256_cvtps_ph(value, kNearest));
#if defined(__AVX512F__)
  else
    return H(_mm512_cvtps_ph(value, kNearest));
#endif
#elif defined(__aarch64__)
  return resize<H>(vcvt_f16_f32(resize<float32x4_t>(value)));
#else
  using U = Bits<F>;
  const U size = bits_of(value) & 0x7fffffff;
  // Adding 0.5 leaves a subnormal half, rounded by the hardware, in the low bits.
  const U subnormal = bits_of(bit_cast<F>(size) + 0.5f) - (126 << 23);
  const U normal = min<U>((size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13, splat<U>(0x7c00));
  const U number = size < (113 << 23) ? subnormal : normal;
  const U sign = bits_of(value) >> 16 & 0x8000;
  return convert<uint16_t>((size > (255 << 23) ? splat<U>(0x7e00) : number) | sign);
#endif
}

template <class F>
MYOPS_INLINE Like<uint16_t, F> float_to_bfloat16(F value) {
#if defined(__CUDA_ARCH__)
  return __bfloat16_as_ushort(__float2bfloat16_rn(value));
#else
  const Bits<F> bits = bits_of(value);
  const Bits<F> rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return convert<uint16_t>(value == value ? rounded : splat<Bits<F>>(0x7fc0));
#endif
}

// The lane type that holds a T in memory.
template <class T>
using Stored = std::conditional_t<kIsHalfWidth<T>, uint16_t, T>;

template <class V, class T>
MYOPS_INLINE V widen(Like<Stored<T>, V> stored) {
  if constexpr (std::is_same_v<T, Half>)
    return half_to_float(stored);
  else if constexpr (std::is_same_v<T, BFloat16>)
    return bit_cast<V>(convert<uint32_t>(stored) << 16);
  else
    return convert<Lane<V>>(stored);
}

template <class T, class V>
MYOPS_INLINE Like<Stored<T>, V> narrow(V v) {
  if constexpr (std::is_same_v<T, Half>)
    return float_to_half(v);
  else if constexpr (std::is_same_v<T, BFloat16>)
    return float_to_bfloat16(v);
  else
    return convert<T>(v);
}

// Touches only the first `bytes` bytes; the other lanes are zero. The access is no wider than V,
// since AMD's processors fetch the cache lines of masked lanes too.
template <class V>
MYOPS_INLINE V load_bytes(const void* from, int64_t bytes) {
#if defined(__AVX512BW__)
  [[maybe_unused]] const uint64_t mask = _bzhi_u64(~0ull, bytes);
  if constexpr (sizeof(V) <= 16) return resize<V>(_mm_maskz_loadu_epi8(mask, from));
  if constexpr (sizeof(V) == 32) return resize<V>(_mm256_maskz_loadu_epi8(mask, from));
  if constexpr (sizeof(V) == 64) return resize<V>(_mm512_maskz_loadu_epi8(mask, from));
#elif defined(__AVX2__)
  if constexpr (sizeof(Lane<V>) >= 4 && sizeof(V) == 32) {
    const auto mask = Vec<int32_t, 8>{0, 4, 8, 12, 16, 20, 24, 28} < static_cast<int32_t>(bytes);
    return V(_mm256_maskload_ps(static_cast<const float*>(from), __m256i(mask)));
  }
#endif
  V v{};
  std::memcpy(&v, from, bytes);
  return v;
}

template <class V>
MYOPS_INLINE void store_bytes(void* to, V v, int64_t bytes) {
#if defined(__AVX512BW__)
  [[maybe_unused]] const uint64_t mask = _bzhi_u64(~0ull, bytes);
  if constexpr (sizeof(V) <= 16) return _mm_mask_storeu_epi8(to, mask, resize<__m128i>(v));
  if constexpr (sizeof(V) == 32) return _mm256_mask_storeu_epi8(to, mask, resize<__m256i>(v));
  if constexpr (sizeof(V) == 64) return _mm512_mask_storeu_epi8(to, mask, resize<__m512i>(v));
#endif
  std::memcpy(to, &v, bytes);
}

template <class V, class T>
MYOPS_INLINE V load_as(const T* from) {
  return widen<V, T>(load<Like<Stored<T>, V>>(from));
}

template <class V, class T>
MYOPS_INLINE V load_as(const T* from, int64_t count) {
  return widen<V, T>(load_bytes<Like<Stored<T>, V>>(from, count * sizeof(T)));
}

template <class T, class V>
MYOPS_INLINE void store_as(T* to, V v) {
  store(to, narrow<T>(v));
}

template <class T, class V>
MYOPS_INLINE void store_as(T* to, V v, int64_t count) {
  store_bytes(to, narrow<T>(v), count * sizeof(T));
}

}  // namespace myops::MYOPS_ISA
