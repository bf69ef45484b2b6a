#include "cpu/gemm/lift.h"
#include "math/simd/floating.h"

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
    const auto shift_vector = [&](L* at, V x) MYOPS_LAMBDA {
      const V size = fabs(x);
      const Bits<V> special = bits_of(size) + bits_of(splat<V>(kLeastNormal<V>));
      if constexpr (IsUp) {
        const V lifted = bit_cast<V>(bits_of(size) | bits_of(lifted_least)) - lifted_least;
        signs |= special | (special + kStep);
        store(at, size < kLeastNormal<V> ? flip_sign(lifted, x) : bit_cast<V>(bits_of(x) + kStep));
      } else {
        signs |= size == 0 ? Bits<V>{} : special | (bits_of(size) - bits_of(lifted_least));
        store(at, size == 0 ? x : bit_cast<V>(bits_of(x) - kStep));
      }
    };
    L *at = reinterpret_cast<L*>(data), *const end = at + count;
    for (; at + kCount<V> <= end; at += kCount<V>) shift_vector(at, load<V>(at));
    if (at < end) shift_vector(at, load_as<V>(at, end - at));
  }
  return !any(bit_cast<Ints<V>>(signs) < 0);
}

}  // namespace

ShiftKernel shift_kernel(DType wide, bool is_up) {
  if (wide == DType::Float) return is_up ? shift<float, true> : shift<float, false>;
  return is_up ? shift<double, true> : shift<double, false>;
}

}  // namespace myops::MYOPS_ISA
