#include "cpu/gemm/lift.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {
namespace {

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

}  // namespace

ShiftKernel shift_kernel(DType wide, bool is_up) {
  if (wide == DType::Float) return is_up ? shift<float, true> : shift<float, false>;
  return is_up ? shift<double, true> : shift<double, false>;
}

}  // namespace myops::MYOPS_ISA
