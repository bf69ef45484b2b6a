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
  constexpr Lane<V> kHigh = by_precision<V>(0x1p120, 0x1p1000),
                    kLow = by_precision<V>(0x1p-90, 0x1p-900);
  const V size = fabs(x);
  const auto plain = fabs(n) < kExponentBias<V> - 1 && size < kHigh && (size > kLow || x == 0);
  return unless_rare<CarefulTimesExp2>(!plain, copysign(times_exp2(x, n), x), x, n);
}

template <class V>
constexpr int kLastBit = 8 * sizeof(Lane<V>) - 1;

// A negative count, or one past the width, shifts everything out.
struct ShiftLeft : Functor<2, kForFloats | kForBitPatterns> {
  template <class V>
  static MYOPS_INLINE V apply(V x, V count) {
    if constexpr (kIsInteger<V>)
      return count > kLastBit<V> ? V{} : V(x << (count & kLastBit<V>));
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
      return x >> V(min(bits_of(count), splat<Bits<V>>(kLastBit<V>)));
    else
      return count > kLastBit<V> ? V{} : V(x >> (count & kLastBit<V>));
  }
};

}  // namespace myops::MYOPS_ISA
