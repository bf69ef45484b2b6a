// Packers for a product with an operand that is rich in subnormals, as gelu's tail is in real
// models.
//
// A multiply-add with a subnormal operand takes Intel's processors over 100 cycles. So that operand
// is lifted by some octaves as it is packed, and the other lowered by as many. Every term stays
// what it was, and with it every bit of the result. The summary says whether that was possible.
#pragma once

#include "cpu/ukernels/pack.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {

// In place. Returns false unless all values are finite and stay exact.
// On the bits, since a multiplication would be as slow as those that it is to spare.
template <class L, bool IsUp>
bool shift(char* data, int64_t rows, int64_t row_bytes, int64_t count) {
  using V = Vec<L>;
  // This many octaves take the smallest subnormal to the smallest normal number.
  constexpr auto kStep = Lane<Bits<V>>{kMantissaBits<V>} << kMantissaBits<V>;
  const V lifted_least = splat<V>(kLeastNormal<V> * kAllIntegers<V>);
  Bits<V> signs{};  // a sign flips where an exponent wraps
  for (; rows > 0; --rows, data += row_bytes) {
    each_vector<V>(count, [&](int64_t first, auto... lanes) MYOPS_LAMBDA {
      L* const at = as<L>(data) + first;
      const V x = load_as<V>(at, lanes...), size = fabs(x);
      const Bits<V> special = bits_of(size) + bits_of(splat<V>(kLeastNormal<V>));
      if constexpr (IsUp) {
        const V lifted = bit_cast<V>(bits_of(size) | bits_of(lifted_least)) - lifted_least;
        signs |= special | (special + kStep);
        store(at, size < kLeastNormal<V> ? flip_sign(lifted, x) : bit_cast<V>(bits_of(x) + kStep));
      } else {
        signs |= size == 0 ? Bits<V>{} : special | (bits_of(size) - bits_of(lifted_least));
        store(at, size == 0 ? x : bit_cast<V>(bits_of(x) - kStep));
      }
    });
  }
  return !any(bit_cast<Ints<V>>(signs) < 0);
}

template <class T, bool IsA, bool IsUp>
int pack_shifted(char* to, int64_t row_bytes, const Matrices& from, int64_t lines, int64_t depth) {
  using L = WideLane<T>;
  const bool is_widened = element_size(from.dtype) == sizeof(L);
  const Packer pack = IsA          ? (is_widened ? pack_a<L> : pack_a<T>)
                      : is_widened ? pack_b<L>
                                   : pack_b<T>;
  // Rows of A are shifted while they are in the cache: whole squares, where packing transposes.
  for (int64_t line = 0, count; line < lines; line += count, to += count * row_bytes) {
    count = IsA ? smaller(16, lines - line) : lines;
    pack(to, row_bytes, from.from(0, line, 0), count, depth);
    if (!shift<L, IsUp>(to, IsA ? count : depth, row_bytes, IsA ? depth : count)) return false;
  }
  return true;
}

}  // namespace myops::MYOPS_ISA
