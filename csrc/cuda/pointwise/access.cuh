// Reading and writing elements whose dtype is known only at run time.
#pragma once

#include "core/view_bits.h"
#include "cuda/launch.cuh"
#include "cuda/pointwise/parameters.h"
#include "math/simd/convert.h"

namespace myops::cuda {

template <class To, class From>
MYOPS_INLINE To converted(From x) {
  if constexpr (std::is_same_v<To, From>)
    return x;
  else if constexpr (kIsHalfWidth<From>)
    return converted<To>(widen<float, From>(x.bits));
  else if constexpr (kIsHalfWidth<To>)
    return {narrow<To>(cast<float>(x))};
  else
    return cast<To>(x);
}

template <class C>
MYOPS_OUTLINE C read_as(const char* from, DType dtype, ViewBits bits = {}) {
  return visit(dtype, [=](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr (std::is_same_v<T, bool>)
      return converted<C>(*from != 0);
    else
      return converted<C>(bits.applied_to(*reinterpret_cast<const T*>(from)));
  });
}

template <class C>
MYOPS_OUTLINE void write_as(char* to, DType dtype, C value, ViewBits bits = {}) {
  visit(dtype, [=](auto tag) {
    using T = typename decltype(tag)::type;
    *reinterpret_cast<T*>(to) = bits.applied_to(converted<T>(value));
  });
}

MYOPS_INLINE ViewBits view_bits(const DeviceOperand& operand) {
  return {operand.conj, operand.neg};
}

// Whether elements of `dtype` have the bits of a C.
template <class C>
MYOPS_INLINE bool is_stored_as(DType dtype) {
  if constexpr (std::is_integral_v<C>) {
    constexpr DType kSigned = sizeof(C) == 1   ? DType::Int8
                              : sizeof(C) == 2 ? DType::Int16
                              : sizeof(C) == 4 ? DType::Int32
                                               : DType::Int64;
    return dtype == kSigned ||
           (sizeof(C) == 1 ? dtype == DType::UInt8
                           : dtype == DType(int(kSigned) + int(DType::UInt16) - int(DType::Int16)));
  } else if constexpr (kIsComplex<C>) {
    return dtype == (sizeof(C) == 8 ? DType::ComplexFloat : DType::ComplexDouble);
  } else {
    return dtype == (sizeof(C) == 4 ? DType::Float : DType::Double);
  }
}

template <class C>
MYOPS_INLINE C constant_of(const DeviceOperand& operand) {
  return load<C>(operand.constant);
}

template <class C>
MYOPS_INLINE C read(const DeviceOperand& operand, uint32_t offset) {
  if (operand.data == nullptr) return constant_of<C>(operand);
  const char* from = operand.data + offset;
  if (is_stored_as<C>(operand.dtype))
    return view_bits(operand).applied_to(*reinterpret_cast<const C*>(from));
  if constexpr (std::is_same_v<C, float>) {
    if (is_half_width(operand.dtype)) {
      const uint16_t bits = *reinterpret_cast<const uint16_t*>(from);
      return view_bits(operand).applied_to(operand.dtype == DType::Half ? widen<C, Half>(bits)
                                                                        : widen<C, BFloat16>(bits));
    }
  }
  return read_as<C>(from, operand.dtype, view_bits(operand));
}

// Rounds to `result` on the way to the operand's dtype.
template <class C>
MYOPS_OUTLINE void write_through(char* to, DType dtype, DType result, C value, ViewBits bits) {
  alignas(16) char rounded[16];
  write_as(rounded, result, value);
  if (!is_integral(result))
    return write_as(to, dtype, read_as<Complex<double>>(rounded, result), bits);
  if (result == DType::UInt64) return write_as(to, dtype, read_as<uint64_t>(rounded, result), bits);
  write_as(to, dtype, read_as<int64_t>(rounded, result), bits);
}

template <class C>
MYOPS_INLINE void write(const DeviceOperand& operand, uint32_t offset, DType result, C value) {
  char* to = operand.data + offset;
  const ViewBits bits = view_bits(operand);
  if (result != operand.dtype) return write_through(to, operand.dtype, result, value, bits);
  if (is_stored_as<C>(result)) {
    *reinterpret_cast<C*>(to) = bits.applied_to(value);
    return;
  }
  if constexpr (std::is_same_v<C, float>) {
    if (is_half_width(result)) {
      value = bits.applied_to(value);
      *reinterpret_cast<uint16_t*>(to) =
          result == DType::Half ? narrow<Half>(value) : narrow<BFloat16>(value);
      return;
    }
  }
  write_as(to, result, value, bits);
}

}  // namespace myops::cuda
