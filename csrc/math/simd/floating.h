// Floating-point primitives: each is one instruction where the hardware has it.
#pragma once

#include <cmath>

#include "math/simd/convert.h"
#include "math/simd/mul_add.h"

namespace myops::MYOPS_ISA {

template <class V>
using Limits = std::numeric_limits<Lane<V>>;

template <class V>
constexpr int kMantissaBits = Limits<V>::digits - 1;
template <class V>
constexpr int kExponentBias = Limits<V>::max_exponent - 1;
template <class V>
constexpr Lane<V> kInfinity = Limits<V>::infinity();
template <class V>
constexpr Lane<V> kNaN = Limits<V>::quiet_NaN();
template <class V>
constexpr Lane<V> kLeastNormal = Limits<V>::min();
template <class V>
constexpr Lane<Bits<V>> kSignBit = Lane<Bits<V>>{1} << (8 * sizeof(Lane<V>) - 1);

// From here up every value is an integer.
template <class V>
constexpr Lane<V> kAllIntegers = uint64_t{1} << kMantissaBits<V>;

// A constant with one value per precision.
template <class V>
MYOPS_INLINE constexpr Lane<V> by_precision(double for_float, double for_double) {
  return static_cast<Lane<V>>(kIsFloat<V> ? for_float : for_double);
}

template <class Mask>
MYOPS_INLINE bool any(Mask mask) {
  if constexpr (kCount<Mask> == 1) return mask;
#if defined(__AVX512F__)
  else if constexpr (sizeof mask == 64)
    return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask));
#endif
#if defined(__AVX2__)
  else if constexpr (sizeof mask == 32)
    return _mm256_movemask_epi8(__m256i(mask));
#endif
  else {
    const auto words = bit_cast<Vec<uint64_t, sizeof mask / 8>>(mask);
    return words[0] | words[1];
  }
}

template <class Mask>
MYOPS_INLINE bool all(Mask mask) {
#if defined(__AVX2__)
  if constexpr (sizeof mask == 32) return _mm256_movemask_epi8(__m256i(mask)) == -1;
#endif
  return !any(mask == 0);
}

template <class Exact, class Mask, class V, class... Arguments>
__attribute__((noinline, cold)) V redo_lanes(Mask rare, V result, Arguments... arguments) {
  for (int i = 0; i < kCount<V>; ++i) {
    if (rare[i]) result[i] = Exact::apply(arguments[i]...);
  }
  return result;
}

// `result`, with Exact::apply(arguments...) in the lanes that `rare` marks.
template <class Exact, class Mask, class V, class... Arguments>
MYOPS_INLINE V unless_rare(Mask rare, V result, Arguments... arguments) {
  if (__builtin_expect(!any(rare), 1)) return result;
  if constexpr (kCount<V> == 1)
    return Exact::apply(arguments...);
  else
    return redo_lanes<Exact>(rare, result, arguments...);
}

template <class V>
MYOPS_INLINE V fabs(V x) {
  return bit_cast<V>(bits_of(x) & ~kSignBit<V>);
}

// x, negated where `sign` is negative.
template <class V>
MYOPS_INLINE V flip_sign(V x, V sign) {
  return bit_cast<V>(bits_of(x) ^ (bits_of(sign) & kSignBit<V>));
}

template <class V>
MYOPS_INLINE V copysign(V x, V sign) {
  return flip_sign(fabs(x), sign);
}

template <class V>
MYOPS_INLINE auto is_finite(V x) {
  return fabs(x) < kInfinity<V>;
}

// Both keep a NaN.
template <class V>
MYOPS_INLINE V at_most(V x, Lane<V> limit) {
  return min(splat<V>(limit), x);
}
template <class V>
MYOPS_INLINE V at_least(V x, Lane<V> limit) {
  return max(splat<V>(limit), x);
}

// An unevaluated sum, which carries about twice a lane's precision.
template <class V>
struct Pair {
  V high, low;
};

// Exact if |a| >= |b|, or if a is a multiple of b's last bit.
template <class V>
MYOPS_INLINE Pair<V> ordered_sum(V a, V b) {
  const V sum = a + b;
  return {sum, (a - sum) + b};
}

template <class V>
MYOPS_INLINE Pair<V> exact_sum(V a, V b) {
  const V sum = a + b, b_share = sum - a;
  return {sum, (a - (sum - b_share)) + (b - b_share)};
}

struct LibraryFma {
  static MYOPS_INLINE float apply(float a, float b, float c) { return ::fmaf(a, b, c); }
  static MYOPS_INLINE double apply(double a, double b, double c) { return ::fma(a, b, c); }
};

// Without the instruction: an exact product, then a sum whose only error is a double rounding.
template <class V>
__attribute__((noinline)) V emulated_fma(V a, V b, V c) {
  if constexpr (kIsFloat<V>) {
    return convert<float>(convert<double>(a) * convert<double>(b) + convert<double>(c));
  } else {
    const auto upper = [](V x) { return bit_cast<V>((bits_of(x) + (1 << 26)) >> 27 << 27); };
    const V a1 = upper(a), a2 = a - a1, b1 = upper(b), b2 = b - b1, product = a * b;
    const Pair<V> sum = exact_sum(product, c);
    const V low = sum.low + ((((a1 * b1 - product) + a1 * b2) + a2 * b1) + a2 * b2);
    const auto tiny = fabs(product) < 0x1p-960 && a != 0 && b != 0;
    return unless_rare<LibraryFma>(tiny || !is_finite(low), low == 0 ? sum.high : sum.high + low, a,
                                   b, c);
  }
}

// a * b + c with an unrounded product, on every instruction set.
template <class V>
MYOPS_INLINE V fma(V a, V b, V c) {
  if constexpr (kHasFma || kIsInteger<V>)
    return mul_add(a, b, c);
  else
    return emulated_fma(a, b, c);
}

template <class V>
MYOPS_INLINE Pair<V> exact_product(V a, V b) {
  const V product = a * b;
  return {product, fma(a, b, -product)};
}

// In the order of x86's rounding modes.
enum Rounding { kToNearest, kDown, kUp, kToZero };

template <Rounding Mode, class V>
MYOPS_INLINE V to_integer(V x) {
  if constexpr (kCount<V> == 1) {
    return Mode == kDown     ? std::floor(x)
           : Mode == kUp     ? std::ceil(x)
           : Mode == kToZero ? std::trunc(x)
                             : std::rint(x);
  } else {
#if defined(__AVX512F__)
    if constexpr (kIsFloat<V>)
      return _mm512_maskz_roundscale_ps(-1, x, Mode | _MM_FROUND_NO_EXC);
    else
      return _mm512_maskz_roundscale_pd(-1, x, Mode | _MM_FROUND_NO_EXC);
#elif defined(__AVX2__)
    if constexpr (kIsFloat<V>)
      return _mm256_round_ps(x, Mode | _MM_FROUND_NO_EXC);
    else
      return _mm256_round_pd(x, Mode | _MM_FROUND_NO_EXC);
#else
    const V size = fabs(x);
    V whole = (size + kAllIntegers<V>)-kAllIntegers<V>;
    if (Mode == kToZero) whole = whole > size ? whole - 1 : whole;
    whole = flip_sign(whole, x);
    if (Mode == kDown) whole = whole > x ? whole - 1 : whole;
    if (Mode == kUp) whole = whole < x ? whole + 1 : whole;
    return size < kAllIntegers<V> ? copysign(whole, x) : x;
#endif
  }
}

template <class V>
MYOPS_INLINE V sqrt(V x) {
  if constexpr (kCount<V> == 1) return std::sqrt(x);
#if defined(MYOPS_SCALAR)
#elif defined(__AVX512F__)
  else if constexpr (kIsFloat<V>)
    return _mm512_sqrt_ps(x);
  else
    return _mm512_sqrt_pd(x);
#elif defined(__AVX2__)
  else if constexpr (kIsFloat<V>)
    return _mm256_sqrt_ps(x);
  else
    return _mm256_sqrt_pd(x);
#elif defined(__SSE2__)
  else if constexpr (kIsFloat<V>)
    return _mm_sqrt_ps(x);
  else
    return _mm_sqrt_pd(x);
#elif defined(__aarch64__)
  else if constexpr (kIsFloat<V>)
    return vsqrtq_f32(x);
  else
    return vsqrtq_f64(x);
#endif
}

// 1 / x to at least 11 bits, for a normal x with a normal reciprocal.
template <class V>
MYOPS_INLINE V rough_reciprocal(V x) {
#if defined(__AVX512F__)
  if constexpr (kIsFloat<V>)
    return _mm512_rcp14_ps(x);
  else
    return _mm512_rcp14_pd(x);
#elif defined(__AVX2__)
  if constexpr (kIsFloat<V>)
    return _mm256_rcp_ps(x);
  else
    return 1 / x;
#else
  return 1 / x;
#endif
}

// 1 / x to more than half the precision, so that one correction completes a quotient.
template <class V>
MYOPS_INLINE V half_precise_reciprocal(V x) {
  if constexpr (kVectorBytes == 64 && kIsFloat<V>)
    return rough_reciprocal(x);
  else
    return 1 / x;
}

// Adding this rounds a small value to an integer and leaves that integer in the low bits.
template <class V>
constexpr Lane<V> kRoundingShift = 1.5 * kAllIntegers<V>;

// 2^n for an integer n that gives a normal result.
template <class V>
MYOPS_INLINE V power_of_two(V n) {
  return bit_cast<V>(bits_of(n + (kRoundingShift<V> + kExponentBias<V>)) << kMantissaBits<V>);
}

// x * 2^n for an integer n within twice the exponent range; AVX-512 takes the floor of any n.
// Rounded once if x is near 1.
template <class V>
MYOPS_INLINE V times_power_of_two(V x, V n) {
#if defined(__AVX512F__)
  if constexpr (kIsFloat<V>)
    return _mm512_scalef_ps(x, n);
  else
    return _mm512_scalef_pd(x, n);
#else
  const V half = mul_add(n, splat<V>(0.5), splat<V>(kRoundingShift<V>)) - kRoundingShift<V>;
  return x * power_of_two(half) * power_of_two(n - half);
#endif
}

}  // namespace myops::MYOPS_ISA
