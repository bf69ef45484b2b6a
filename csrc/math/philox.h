// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and normal values from its bits.
#pragma once

#include "core/normal.h"
#include "math/division.h"
#include "math/library.h"

namespace myops::MYOPS_ISA {

// The four words of a block, each in the low half of a 64-bit lane; the high halves are junk.
template <class U>
struct PhiloxWords {
  U word[4];
};

template <class U>
MYOPS_INLINE PhiloxWords<U> philox_counter(PhiloxStream stream, U block) {
  return {{splat<U>(stream.offset), splat<U>(stream.offset >> 32), block, block >> 32}};
}

template <class U>
MYOPS_INLINE PhiloxWords<U> philox_round(PhiloxWords<U> x, uint64_t key, uint32_t round) {
  const U first = multiply_low_halves(x.word[0], splat<U>(0xD2511F53));
  const U second = multiply_low_halves(x.word[2], splat<U>(0xCD9E8D57));
  const uint64_t low_key = key + round * 0x9E3779B9u, high_key = (key >> 32) + round * 0xBB67AE85u;
  return {
      {second >> 32 ^ (x.word[1] ^ low_key), second, first >> 32 ^ (x.word[3] ^ high_key), first}};
}

constexpr int kPhiloxRounds = 10;

// Words `first` and `first` + 2 as one lane: the bits of one float64 or of two float32s.
template <class U>
MYOPS_INLINE U paired_words(const PhiloxWords<U>& x, int first) {
  return (x.word[first] & 0xffffffff) | x.word[first + 2] << 32;
}

// In (0, 1], from a float32's top 31 bits or a float64's top 52.
template <class V>
MYOPS_INLINE V open_unit(Bits<V> bits) {
  if constexpr (kIsFloat<V>) {
    return mul_add(convert<float>(bit_cast<Ints<V>>(bits >> 1)), splat<V>(0x1p-31f),
                   splat<V>(0x1p-32f));
  } else {
    return bit_cast<V>(bits >> 12 | bits_of(1.0)) - (1 - 0x1p-53);
  }
}

// Box-Muller: two standard normal values. The top two bits of `angle` choose a quarter of the
// circle.
template <class V>
MYOPS_INLINE Complex<V> normal_pair(Bits<V> size, Bits<V> angle) {
  const V radius = flip_sign(sqrt(-2 * quick_log(open_unit<V>(size))), bit_cast<V>(angle << 1));
  const Complex<V> unit =
      unit_near_one(mul_add(open_unit<V>(angle << 2), splat<V>(M_PI_2), splat<V>(-M_PI_4)));
  const auto mirrored = bit_cast<Ints<V>>(angle) < 0;
  return {radius * (mirrored ? unit.im : unit.re), radius * (mirrored ? unit.re : unit.im)};
}

}  // namespace myops::MYOPS_ISA
