#include "cpu/pointwise/map.h"

namespace myops::MYOPS_ISA {

namespace {

// A sign changes without widening. A constant is already wide, and takes the usual way.
template <class F, class T>
void change_sign(void* out, const void* const* inputs, unsigned constants, int64_t count) {
  if (constants != 0) return map<F, T>(out, inputs, constants, count);
  const auto* from = static_cast<const uint16_t*>(inputs[0]);
  for (int64_t at = 0; at < count; at += kLanes<uint16_t>) {
    const auto bits = load<Vec<uint16_t>>(from + at);
    store(static_cast<uint16_t*>(out) + at, std::is_same_v<F, Neg> ? bits ^ 0x8000 : bits & 0x7fff);
  }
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
