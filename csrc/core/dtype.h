// The element types that kernels work on, free of torch's headers.
#pragma once

#include <cstdint>
#include <type_traits>

// Shared headers must leave no out-of-line copy in an instruction set's object file: the linker
// could hand that copy to the baseline.
#if defined(__CUDACC__)
#define MYOPS_INLINE __host__ __device__ inline __attribute__((always_inline))
#define MYOPS_OUTLINE __host__ __device__ __attribute__((noinline))
#else
#define MYOPS_INLINE inline __attribute__((always_inline))
#define MYOPS_OUTLINE __attribute__((noinline))
#endif

namespace myops {

enum class DType : uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt16,
  UInt32,
  UInt64,
  Half,
  BFloat16,
  Float,
  Double,
  ComplexFloat,
  ComplexDouble,
};

struct Half {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

template <class T>
struct Complex {
  T re, im;
};

template <class T>
constexpr bool kIsComplex = false;
template <class T>
constexpr bool kIsComplex<Complex<T>> = true;

template <class T>
constexpr bool kIsHalfWidth = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

template <class T>
struct Tag {
  using type = T;
};

template <class T>
struct RealOf : Tag<T> {};
template <class T>
struct RealOf<Complex<T>> : Tag<T> {};
template <class T>
using Real = typename RealOf<T>::type;

// The type that values stored as T are computed in.
template <class T>
using Computed = std::conditional_t<kIsHalfWidth<T>, float, T>;

// Calls `visitor(Tag<T>{})` with the element type of `dtype`.
#if defined(__CUDACC__)
#pragma nv_exec_check_disable
#endif
template <class Visitor>
MYOPS_INLINE constexpr auto visit(DType dtype, Visitor visitor) {
  // clang-format off
  switch (dtype) {
    case DType::Bool: return visitor(Tag<bool>{});
    case DType::UInt8: return visitor(Tag<uint8_t>{});
    case DType::Int8: return visitor(Tag<int8_t>{});
    case DType::Int16: return visitor(Tag<int16_t>{});
    case DType::Int32: return visitor(Tag<int32_t>{});
    case DType::Int64: return visitor(Tag<int64_t>{});
    case DType::UInt16: return visitor(Tag<uint16_t>{});
    case DType::UInt32: return visitor(Tag<uint32_t>{});
    case DType::UInt64: return visitor(Tag<uint64_t>{});
    case DType::Half: return visitor(Tag<Half>{});
    case DType::BFloat16: return visitor(Tag<BFloat16>{});
    case DType::Float: return visitor(Tag<float>{});
    case DType::Double: return visitor(Tag<double>{});
    case DType::ComplexFloat: return visitor(Tag<Complex<float>>{});
    case DType::ComplexDouble: break;
  }
  // clang-format on
  return visitor(Tag<Complex<double>>{});
}

// The same for a dtype that is known to be a real float.
template <class Visitor>
auto visit_float(DType dtype, Visitor visitor) {
  if (dtype == DType::Half) return visitor(Tag<Half>{});
  if (dtype == DType::BFloat16) return visitor(Tag<BFloat16>{});
  return dtype == DType::Float ? visitor(Tag<float>{}) : visitor(Tag<double>{});
}

MYOPS_INLINE constexpr int element_size(DType dtype) {
  return visit(dtype, [](auto tag) { return int{sizeof(typename decltype(tag)::type)}; });
}

MYOPS_INLINE constexpr bool is_integral(DType dtype) {
  return dtype <= DType::UInt64;
}

MYOPS_INLINE constexpr bool is_complex(DType dtype) {
  return dtype >= DType::ComplexFloat;
}

MYOPS_INLINE constexpr bool is_half_width(DType dtype) {
  return dtype == DType::Half || dtype == DType::BFloat16;
}

MYOPS_INLINE constexpr DType computed(DType dtype) {
  return is_half_width(dtype) ? DType::Float : dtype;
}

}  // namespace myops
