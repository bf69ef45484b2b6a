// Quotients and remainders, truncated or floored, of floats and integers.
#pragma once

#include "math/simd/floating.h"

namespace myops::MYOPS_ISA {

// The rounded quotient is the true one or one too large, and a fused residual is exact.
template <class V>
MYOPS_INLINE V residual_of(V size, V step, V quotient) {
  const V rest = fma(-quotient, step, size);
  return size < step ? size : rest < 0 ? rest + step : rest;
}

// For quotients with more bits than a lane has. Each round divides by the step times a power of two
// that leaves the quotient two bits to spare.
template <class V>
__attribute__((noinline)) V long_residual(V size, V step) {
  constexpr auto kFraction = (Lane<Bits<V>>{1} << kMantissaBits<V>)-1;
  const Bits<V> fraction =
      bits_of(step < kLeastNormal<V> ? step * kAllIntegers<V> : step) & kFraction;
  for (;;) {
    const V quotient = to_integer<kToZero>(size / step);
    const auto is_far =
        quotient >= kAllIntegers<V> && step != 0 && size >= kLeastNormal<V> && is_finite(size);
    if (!any(is_far)) return residual_of(size, step, quotient);
    const V multiple = bit_cast<V>((bits_of(size) & ~kFraction) | fraction) * (4 / kAllIntegers<V>);
    size = is_far ? residual_of(size, multiple, to_integer<kToZero>(size / multiple)) : size;
  }
}

template <class V>
MYOPS_INLINE V float_fmod(V a, V b) {
  const V size = fabs(a), step = fabs(b), quotient = to_integer<kToZero>(size / step);
  if (__builtin_expect(any(quotient >= kAllIntegers<V> && step != 0), 0)) {
    if constexpr (kCount<V> == 1)
      return ::fmod(double{a}, double{b});
    else
      return flip_sign(long_residual(size, step), a);
  }
  return flip_sign(residual_of(size, step, quotient), a);
}

// Python's: the result, a zero too, has the sign of b.
template <class V>
MYOPS_INLINE V float_remainder(V a, V b) {
  const V rest = float_fmod(a, b);
  return copysign(flip_sign(rest, b) < 0 ? rest + b : rest, b);
}

// The floor of the exact quotient. As in Python, an infinite dividend gives NaN.
template <class V>
MYOPS_INLINE V float_floor_quotient(V a, V b) {
  const V quotient = to_integer<kDown>(a / b);
  const V rest = quotient == 0 ? a : fma(-quotient, b, a);
  const auto rounded_up = flip_sign(rest, b) < 0 && fabs(quotient) <= 2 * kAllIntegers<V>;
  return fabs(a) == kInfinity<V> && b != 0 ? splat<V>(kNaN<V>)
         : rounded_up                      ? quotient - 1
                                           : quotient;
}

// Cannot trap: the lowest value over -1 wraps, and a zero divisor gives all ones.
template <class T>
MYOPS_INLINE T scalar_quotient(T a, T b) {
  if (std::is_signed_v<T> && b == T(-1)) return static_cast<T>(0 - bits_of(a));
  return b == 0 ? T(-1) : static_cast<T>(a / b);
}

// Floats hold narrow integers exactly, and a rounded quotient never crosses an integer.
template <class V>
MYOPS_INLINE V integer_quotient(V a, V b) {
  using T = Lane<V>;
  if constexpr (kCount<V> == 1) {
    return scalar_quotient(a, b);
  } else if constexpr (sizeof(T) <= 2) {
    const V divisor = b == 0 ? splat<V>(1) : b;
    V quotient;
    for (int i = 0; i < kCount<V>; ++i) {
      quotient[i] = static_cast<T>(static_cast<int32_t>(static_cast<float>(a[i]) / divisor[i]));
    }
    return quotient;
  } else if constexpr (sizeof(T) == 4) {
    // Two float estimates, each a little too low, leave the quotient at most one short.
    using U = Bits<V>;
    const auto size = [](V x) MYOPS_LAMBDA { return fabs(convert<float>(x)); };
    const U divisor = b < 0 ? -bits_of(b) : bits_of(b);
    const auto inverse = (1 - 0x1p-21f) / at_least(size(b), 1);
    const U first = U(convert<int32_t>(size(a) * inverse));
    const U rest = (a < 0 ? -bits_of(a) : bits_of(a)) - first * divisor;
    const U second = U(convert<int32_t>(size(V(rest)) * inverse)), sum = first + second;
    const U quotient = rest - second * divisor >= divisor ? sum + 1 : sum;
    return V((a ^ b) < 0 ? -quotient : quotient);
  } else {
    // For small values, adding to a double's bits converts either way.
    using U = Bits<V>;
    using D = Like<double, V>;
    constexpr uint64_t kLimit = uint64_t{1} << 50;
    const U shift = bits_of(splat<D>(kRoundingShift<D>));
    const auto as_double = [&](V x) MYOPS_LAMBDA {
      return bit_cast<D>(bits_of(x) + shift) - kRoundingShift<D>;
    };
    if (all(((bits_of(a) + kLimit) | (bits_of(b) + kLimit)) >> 51 == 0))
      return V(bits_of(to_integer<kToZero>(as_double(a) / as_double(b)) + kRoundingShift<D>) -
               shift);
    V quotient;
    unroll<kCount<V>>([&](int i) MYOPS_LAMBDA { quotient[i] = scalar_quotient(a[i], b[i]); });
    return quotient;
  }
}

template <class V>
struct Division {
  V quotient, rest;
};

template <bool Floored, class V>
MYOPS_INLINE Division<V> divide_given(V a, V b, V truncated) {
  const V rest = bit_cast<V>(Bits<V>(bits_of(a) - bits_of(truncated) * bits_of(b)));
  if constexpr (Floored && std::is_signed_v<Lane<V>>) {
    const auto too_high = rest != 0 && (rest ^ b) < 0;
    // Lanes that are not chosen are computed too, and must wrap.
    return {too_high ? V(bits_of(truncated) - 1) : truncated,
            too_high ? V(bits_of(rest) + bits_of(b)) : rest};
  } else {
    return {truncated, rest};
  }
}

template <class U>
MYOPS_INLINE U multiply_low_halves(U a, U b) {
#if defined(__AVX512F__)
  return U(_mm512_mul_epu32(__m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return U(_mm256_mul_epu32(__m256i(a), __m256i(b)));
#else
  return (a & 0xffffffff) * (b & 0xffffffff);
#endif
}

// The truncated 64-bit quotient by a fixed b, given multiplier and shift from `reciprocal_of(b)`.
template <class V>
MYOPS_INLINE V quotient_by_reciprocal(V a, V b, V multiplier, V shift) {
  using U = Bits<V>;
  const U n = a < 0 ? -bits_of(a) : bits_of(a), m = bits_of(multiplier);
  const U middle = multiply_low_halves<U>(n >> 32, m) + (multiply_low_halves(n, m) >> 32);
  const U other = multiply_low_halves<U>(n, m >> 32) + (middle & 0xffffffff);
  const U high = multiply_low_halves<U>(n >> 32, m >> 32) + (middle >> 32) + (other >> 32);
  const U size = high >> bits_of(shift);
  return bit_cast<V>((a ^ b) < 0 ? -size : size);
}

}  // namespace myops::MYOPS_ISA
