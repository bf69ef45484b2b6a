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

template <class T, bool IsUp>
int pack_shifted_a(char* to, int64_t row_bytes, const Matrices& a, int64_t rows, int64_t depth) {
  using L = WideLane<T>;
  constexpr int64_t kRows = 16;  // are shifted while in the cache: whole squares, if transposed
  const Packer pack = element_size(a.dtype) == sizeof(L) ? pack_a<L> : pack_a<T>;
  for (int64_t row = 0; row < rows; row += kRows, to += kRows * row_bytes) {
    pack(to, row_bytes, a.from(0, row, 0), smaller(kRows, rows - row), depth);
    if (!shift<L, IsUp>(to, smaller(kRows, rows - row), row_bytes, depth)) return false;
  }
  return true;
}

template <class T, bool IsUp>
int pack_shifted_b(char* to, int64_t, const Matrices& b, int64_t cols, int64_t depth) {
  using L = WideLane<T>;
  (element_size(b.dtype) == sizeof(L) ? pack_b<L> : pack_b<T>)(to, 0, b, cols, depth);
  return shift<L, IsUp>(to, depth, kPanelStride<L> * sizeof(L), cols);
}

}  // namespace myops::MYOPS_ISA
