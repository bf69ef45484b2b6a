#include "cpu/pointwise/map.h"

namespace myops::MYOPS_ISA {

namespace {

template <class F>
struct OnSignBit : Functor<1, kForBitPatterns> {
  template <class V>
  static MYOPS_INLINE V apply(V bits) {
    return std::is_same_v<F, Neg> ? bits ^ 0x8000 : bits & 0x7fff;
  }
};

// A sign changes without widening. A constant is already wide, and takes the usual way.
template <class F, class T>
void change_sign(void* out, const void* const* inputs, unsigned constants, int64_t count,
                 const MapRows& rows) {
  (constants ? map<F, T> : map<OnSignBit<F>, uint16_t>)(out, inputs, constants, count, rows);
}

template <class T>
MapKernel kernel_of(Function function) {
  if (function == Function::Neg) return {change_sign<Neg, T>, kLanes<uint16_t>};
  if (function == Function::Abs) return {change_sign<Abs, T>, kLanes<uint16_t>};
  return find_kernel<T>(function);
}

}  // namespace

MapKernel half_kernel(Function function, DType dtype) {
  return dtype == DType::Half ? kernel_of<Half>(function) : kernel_of<BFloat16>(function);
}

}  // namespace myops::MYOPS_ISA
