// A software model of the AVX-512 instructions that the float and GEMM kernels use, after Intel's
// manual. It needs AVX2, and comes before every other header.
#pragma once

#include <immintrin.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <limits>

#include "byte_model.h"

namespace model {

template <class T, int Bytes = 64>
struct Register {
  typedef T type __attribute__((vector_size(Bytes)));
};

template <class T, int Bytes = 64, class V>
auto as(V v) {
  return __builtin_bit_cast(typename Register<T, Bytes>::type, v);
}

template <class V, class Lane, class... Rest>
__attribute__((noinline)) V each(Lane lane, V first, Rest... rest) {
  V result;
  for (size_t i = 0; i < sizeof(V) / sizeof(first[0]); ++i) result[i] = lane(first[i], rest[i]...);
  return result;
}

// Only the bound of 2^-14 is promised, so the model errs by nearly that much, either way.
template <class T>
T estimate(T exact) {
  uint32_t low;
  std::memcpy(&low, &exact, sizeof low);
  const T rough = exact * (1 + (low & 1 ? 0x1.fcp-15 : -0x1.fcp-15));
  return std::isfinite(rough) ? rough : exact;
}

template <class T>
T rounded(T x, int mode) {
  const T ways[] = {std::nearbyint(x), std::floor(x), std::ceil(x), std::trunc(x)};
  return ways[mode & 3];
}

template <class T>
T scaled(T x, T n) {
  if (!std::isfinite(n)) return x * std::exp2(n);
  return std::ldexp(x, static_cast<int>(std::fmax(std::fmin(std::floor(n), 9999), -9999)));
}

template <class T>
T mantissa(T x) {
  return x != x ? x : x == 0 || std::isinf(x) ? 1 : std::scalbn(std::fabs(x), -std::ilogb(x));
}

template <class T>
T fixed_up(T kept, T x, int64_t table) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  const int token = x != x            ? 0
                    : x == 0          ? 2
                    : x == 1          ? 3
                    : x == -kInfinity ? 4
                    : x == kInfinity  ? 5
                    : x < 0           ? 6
                                      : 7;
  const T responses[] = {kept, x, NAN, NAN, -kInfinity, kInfinity};
  const size_t response = table >> 4 * token & 15;
  if (response >= sizeof responses / sizeof(T)) __builtin_trap();
  return responses[response];
}

template <class V, class Indices>
V permuted(Indices indices, V low, V high, int tables) {
  constexpr int kLanes = sizeof(V) / sizeof(low[0]);
  V result;
  for (int i = 0; i < kLanes; ++i) {
    const int at = indices[i] & (tables * kLanes - 1);
    result[i] = at < kLanes ? low[at] : high[at - kLanes];
  }
  return result;
}

inline Register<float>::type from_halves(__m256i halves) {
  Register<float>::type floats;
  for (int i = 0; i < 16; ++i) floats[i] = _cvtsh_ss(as<uint16_t, 32>(halves)[i]);
  return floats;
}

inline __m256i to_halves(Register<float>::type floats) {
  Register<uint16_t, 32>::type halves;
  for (int i = 0; i < 16; ++i) halves[i] = _cvtss_sh(floats[i], _MM_FROUND_TO_NEAREST_INT);
  return __m256i(halves);
}

template <class Instruction>
__m512i in_halves(__m512i a, __m512i b, Instruction instruction) {
  __m256i x[2], y[2];
  std::memcpy(x, &a, sizeof a), std::memcpy(y, &b, sizeof b);
  x[0] = instruction(x[0], y[0]), x[1] = instruction(x[1], y[1]);
  std::memcpy(&a, x, sizeof a);
  return a;
}

inline int64_t bfloat16_dots = 0;  // so far

// The high halves first. Subnormal operands and results count as zero.
inline Register<float>::type dot_bfloat16(Register<float>::type sum, Register<uint32_t>::type a,
                                          Register<uint32_t>::type b) {
  ++bfloat16_dots;
  const auto flushed = [](float x) { return std::fpclassify(x) == FP_SUBNORMAL ? 0 * x : x; };
  for (int i = 0; i < 16; ++i) {
    for (int shift : {0, 16}) {
      const auto half = [&](uint32_t pair) {
        return flushed(__builtin_bit_cast(float, pair << shift & 0xffff0000));
      };
      sum[i] = flushed(std::fma(half(a[i]), half(b[i]), flushed(sum[i])));
    }
  }
  return sum;
}

inline bool any_bit(__m512i a, __m512i b) {
  int64_t bits = 0;
  for (int i = 0; i < 8; ++i) bits |= a[i] & b[i];
  return bits != 0;
}

}  // namespace model

#define __AVX512F__ 1
#if defined(MYOPS_MODEL_OF_AVX512_BF16)
#define __AVX512BF16__ 1
#endif

// clang-format off
#define MYOPS_LANES(expression, ...) \
  model::each([](auto a, [[maybe_unused]] auto... rest) -> decltype(a) { return expression; }, __VA_ARGS__)
#undef _mm512_cmp_pd_mask
#undef _mm512_cmp_ps_mask
#undef _mm512_cvtps_ph
#undef _mm512_fixupimm_pd
#undef _mm512_fixupimm_ps
#undef _mm512_getexp_pd
#undef _mm512_getexp_ps
#undef _mm512_getmant_pd
#undef _mm512_getmant_ps
#undef _mm512_range_pd
#undef _mm512_range_ps
#define _mm512_min_ps(a, b) ((a) < (b) ? (a) : (b))
#define _mm512_max_ps(a, b) ((a) > (b) ? (a) : (b))
#define _mm512_fmadd_ps(...) MYOPS_LANES(std::fma(a, rest...), __VA_ARGS__)
#define _mm512_sqrt_ps(x) MYOPS_LANES(std::sqrt(a), x)
#define _mm512_rcp14_ps(x) MYOPS_LANES(model::estimate(1 / a), x)
#define _mm512_rsqrt14_ps(x) MYOPS_LANES(model::estimate(1 / std::sqrt(a)), x)
#define _mm512_scalef_ps(x, n) MYOPS_LANES(model::scaled(a, rest...), x, n)
#define _mm512_getexp_ps(x) MYOPS_LANES(std::logb(a), x)
#define _mm512_getmant_ps(x, interval, sign) MYOPS_LANES(model::mantissa(a), x)
#define _mm512_maskz_roundscale_ps(all, x, mode) MYOPS_LANES(model::rounded(a, mode), x)
#define _mm512_maskz_reduce_pd(all, x, mode) MYOPS_LANES(std::isinf(a) ? 0 : a - model::rounded(a, mode), x)
#define _mm512_fixupimm_ps(kept, x, table, flags) MYOPS_LANES(model::fixed_up(a, rest...), kept, x, table)
#define _mm512_range_ps(x, y, mode) MYOPS_LANES(mode == 0b1011 ? std::fmax(std::fabs(a), std::fabs(rest)...) : NAN, x, y)
#define _mm512_cmp_ps_mask(x, y, at_least) model::any_bit(__m512i((x) >= (y)), ~__m512i{})
#define _mm512_set1_epi32(x) (model::Register<int32_t>::type{} + (x))
#define _mm512_set1_epi64(x) (model::Register<int64_t>::type{} + (x))
#define _mm512_test_epi32_mask model::any_bit
#define _mm512_permutexvar_ps(at, x) model::permuted(model::as<int32_t>(at), x, x, 1)
#define _mm512_permutexvar_pd(at, x) model::permuted(at, x, x, 1)
#define _mm512_permutex2var_ps(low, at, high) model::permuted(model::as<int32_t>(at), low, high, 2)
#define _mm512_permutex2var_pd(low, at, high) model::permuted(at, low, high, 2)
#define _mm512_cvtps_pd(x) __builtin_convertvector(x, model::Register<double>::type)
#define _mm512_cvtepi32_pd(x) __builtin_convertvector((model::as<int32_t, 32>(x)), model::Register<double>::type)
#define _mm512_cvtepu16_epi32(x) __builtin_convertvector((model::as<uint16_t, 32>(x)), model::Register<uint32_t>::type)
#define _mm512_cvtepi32_epi16(x) __builtin_convertvector(model::as<uint32_t>(x), model::Register<uint16_t, 32>::type)
#define _mm512_cvtph_ps model::from_halves
#define _mm512_cvtps_ph(x, mode) model::to_halves(x)
#define _mm512_maddubs_epi16(a, b) model::in_halves(a, b, [](auto x, auto y) { return _mm256_maddubs_epi16(x, y); })
#define _mm512_madd_epi16(a, b) model::in_halves(a, b, [](auto x, auto y) { return _mm256_madd_epi16(x, y); })
#define _mm512_mul_epi32(a, b) model::in_halves(a, b, [](auto x, auto y) { return _mm256_mul_epi32(x, y); })
#define _mm512_dpbf16_ps(sum, a, b) model::dot_bfloat16(sum, model::as<uint32_t>(a), model::as<uint32_t>(b))
#define _mm512_shuffle_epi8(a, b) model::in_halves(a, b, [](auto x, auto y) { return _mm256_shuffle_epi8(x, y); })
#define _mm512_range_pd _mm512_range_ps
#define _mm512_cmp_pd_mask _mm512_cmp_ps_mask
#define _mm512_min_pd _mm512_min_ps
#define _mm512_max_pd _mm512_max_ps
#define _mm512_fmadd_pd _mm512_fmadd_ps
#define _mm512_sqrt_pd _mm512_sqrt_ps
#define _mm512_rcp14_pd _mm512_rcp14_ps
#define _mm512_rsqrt14_pd _mm512_rsqrt14_ps
#define _mm512_scalef_pd _mm512_scalef_ps
#define _mm512_getexp_pd _mm512_getexp_ps
#define _mm512_getmant_pd _mm512_getmant_ps
#define _mm512_maskz_roundscale_pd _mm512_maskz_roundscale_ps
#define _mm512_fixupimm_pd _mm512_fixupimm_ps
// clang-format on
