// Bit operations, and shifts of floats.
#pragma once

#include "math/functors/functor.h"

namespace myops::MYOPS_ISA {

struct BitAnd : Functor<2, kForBitPatterns> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b) {
    return a & b;
  }
};

struct BitOr : Functor<2, kForBitPatterns> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b) {
    return a | b;
  }
};

struct BitXor : Functor<2, kForBitPatterns> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b) {
    return a ^ b;
  }
};

// For bools, of which any byte but 0 is true.
template <class BitOperation>
struct Logical : Functor<2, kForBytes> {
  template <class V>
  static MYOPS_INLINE V apply(V a, V b) {
    return BitOperation::apply(min(a, splat<V>(1)), min(b, splat<V>(1)));
  }
};

using LogicalAnd = Logical<BitAnd>;
using LogicalOr = Logical<BitOr>;
using LogicalXor = Logical<BitXor>;

struct CarefulTimesExp2 {
  static MYOPS_OUTLINE double apply(double x, double n) {
    if (!is_finite(n)) return x * ::exp2(n);
    int exponent = 0;
    const double whole = ::rint(n), part = ::frexp(x, &exponent);
    const double fraction = part == 0 || !is_finite(part) ? part : times_exp2(part, n - whole);
    return ::ldexp(fraction, exponent + static_cast<int>(at_most(at_least(whole, -4e3), 4e3)));
  }
};

template <class V>
MYOPS_INLINE V float_shift(V x, V n) {
  const auto is_near = fabs(n) < kExponentBias<V> - 1;
  if (all(is_near && n == to_integer<kToNearest>(n))) return x * power_of_two(n);
  constexpr Lane<V> kHigh = by_precision<V>(0x1p120, 0x1p1000),
                    kLow = by_precision<V>(0x1p-90, 0x1p-900);
  const V size = fabs(x);
  const auto plain = is_near && size < kHigh && (size > kLow || x == 0);
  return unless_rare<CarefulTimesExp2>(!plain, copysign(times_exp2(x, n), x), x, n);
}

template <class V>
constexpr int kLastBit = 8 * sizeof(Lane<V>) - 1;

// x86 shifts each lane by its own count only from this many bytes up.
#if defined(__AVX512BW__)
constexpr int kNarrowestShift = 2;
#elif defined(__AVX2__)
constexpr int kNarrowestShift = 4;
#elif defined(__SSE2__)
constexpr int kNarrowestShift = 8;
#else
constexpr int kNarrowestShift = 1;
#endif

// By the count's low bits.
template <bool Left, class V>
MYOPS_INLINE V shifted(V x, V count) {
  using T = Lane<V>;
  constexpr int kBits = 8 * sizeof(T);
  if constexpr (kCount<V> == 1 || sizeof(T) >= kNarrowestShift) {
    return Left ? V(x << (count & (kBits - 1))) : V(x >> (count & (kBits - 1)));
  } else if constexpr (2 * sizeof(T) == kNarrowestShift && sizeof(T) < 4) {
    // Each half of a wider lane takes a turn as the upper one.
    using U = UnsignedOfSize<2 * sizeof(T)>;
    using W = Vec<U, kCount<V> / 2>;
    using Signed = std::conditional_t<std::is_signed_v<T>, Ints<W>, W>;
    constexpr U kUpper = U(~0u << kBits);
    const auto upper = [](W values, W counts) MYOPS_LAMBDA {
      const Signed by = Signed(counts & (kBits - 1));
      return Left ? W(Signed(values) << by) : W(Signed(values) >> by) & kUpper;
    };
    return V(upper(W(x) & kUpper, W(count) >> kBits) | upper(W(x) << kBits, W(count)) >> kBits);
  } else {
    unroll<__builtin_ctz(kBits)>([&](auto bit) MYOPS_LAMBDA {
      constexpr int kStep = 1 << bit;
      x = (count & splat<V>(kStep)) == 0 ? x : Left ? V(x << kStep) : V(x >> kStep);
    });
    return x;
  }
}

// A negative count, or one past the width, shifts everything out.
struct ShiftLeft : Functor<2, kForFloats | kForBitPatterns> {
  template <class V>
  static MYOPS_INLINE V apply(V x, V count) {
    if constexpr (kIsInteger<V>)
      return count > kLastBit<V> ? V{} : shifted<true>(x, count);
    else
      return float_shift(x, count);
  }
};

struct ShiftRight : Functor<2, kForFloats | kForIntegers> {
  template <class V>
  static MYOPS_INLINE V apply(V x, V count) {
    if constexpr (!kIsInteger<V>)
      return float_shift(x, -count);
    else if constexpr (std::is_signed_v<Lane<V>>)
      return shifted<false>(x, V(min(bits_of(count), splat<Bits<V>>(kLastBit<V>))));
    else
      return count > kLastBit<V> ? V{} : shifted<false>(x, count);
  }
};

}  // namespace myops::MYOPS_ISA
