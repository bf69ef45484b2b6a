// Checks that every family makes. Each message starts with the operator's name.
#pragma once

#include <ATen/core/Tensor.h>

#include "core/number.h"

// These refuse a call: a direct one raises, and enable() leaves it to ATen for `reason`.
#define MYOPS_REFUSE_UNLESS(Error, reason, name, condition, ...)                                \
  do {                                                                                          \
    if (C10_UNLIKELY(!(condition)))                                                             \
      ::myops::refuse<::c10::Error>(reason, {__func__, __FILE__, __LINE__}, name, __VA_ARGS__); \
  } while (false)
#define MYOPS_CHECK_AS(Error, ...) MYOPS_REFUSE_UNLESS(Error, ::myops::kInvalid, __VA_ARGS__)
#define MYOPS_CHECK(...) MYOPS_CHECK_AS(Error, __VA_ARGS__)
#define MYOPS_CHECK_FITS(...) MYOPS_REFUSE_UNLESS(Error, ::myops::kDoesNotFit, __VA_ARGS__)

namespace myops {

// Why a call is left to ATen, in a literal that myops.explain() shows.
using Reason = const char*;

constexpr Reason kInvalid = "invalid arguments";
constexpr Reason kUnsupportedDtype = "unsupported dtype";
constexpr Reason kDoesNotFit = "a value does not fit the dtype";
constexpr Reason kOverlap = "the output overlaps an input, or itself";
constexpr Reason kNoRoom = "no room for our working memory";
constexpr Reason kNoUnsplitKernel = "cuBLASLt has no kernel without split-K for this product";

// Marks the errors that are about a call's arguments. No other error sends a call back to ATen.
struct Refusal {
  Reason reason;
  bool precedes_writes = false;  // so that it counts in a call's work too
};

template <class Error>
struct RefusedWith final : Error, Refusal {
  RefusedWith(Refusal refusal, c10::SourceLocation where, std::string message)
      : Error(where, std::move(message)), Refusal(refusal) {}
};

template <class Error, class... Parts>
[[noreturn]] C10_NOINLINE void refuse(Reason reason, c10::SourceLocation where, const char* name,
                                      const Parts&... parts) {
  throw RefusedWith<Error>({reason}, where, c10::str("myops.", name, ": ", parts...));
}

// Sets of dtypes.
enum DTypes : unsigned {
  kBool = 1,
  kIntegers = 2,
  kWideUnsigned = 4,  // uint16, uint32 and uint64
  kFloats = 8,
  kComplex = 16,
  kOnlyStored = 32,  // float8, complex32 and the other dtypes that no kernel computes with
  kInexact = kFloats | kComplex,
  kReals = kIntegers | kFloats,
  kNumbers = kIntegers | kInexact,
  kComputable = kBool | kWideUnsigned | kNumbers,
};

inline unsigned set_of(at::ScalarType type) {
  // clang-format off
  switch (type) {
    case at::kBool: return kBool;
    case at::kByte: case at::kChar: case at::kShort: case at::kInt: case at::kLong: return kIntegers;
    case at::kUInt16: case at::kUInt32: case at::kUInt64: return kWideUnsigned;
    case at::kHalf: case at::kBFloat16: case at::kFloat: case at::kDouble: return kFloats;
    case at::kComplexFloat: case at::kComplexDouble: return kComplex;
    default: return kOnlyStored;
  }
  // clang-format on
}

// Size comparisons that also take symbolic sizes. What cannot be known counts as false.
inline bool known_equal(int64_t a, int64_t b) {
  return a == b;
}
inline bool known_less(int64_t a, int64_t b) {
  return a < b;
}
inline bool known_equal(const c10::SymInt& a, const c10::SymInt& b) {
  return TORCH_GUARD_OR_FALSE(a.sym_eq(b));
}
inline bool known_less(const c10::SymInt& a, const c10::SymInt& b) {
  return TORCH_GUARD_OR_FALSE(a.sym_lt(b));
}

// For conditions of errors: what cannot be known becomes an assertion at run time.
inline bool expect_equal(int64_t a, int64_t b) {
  return a == b;
}
inline bool expect_equal(const c10::SymInt& a, const c10::SymInt& b) {
  return a.sym_eq(b).expect_true(__FILE__, __LINE__);
}

template <class Int>
bool known_equal(c10::ArrayRef<Int> a, c10::ArrayRef<Int> b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const Int& x, const Int& y) { return known_equal(x, y); });
}

inline bool is_symbolic(const at::Tensor& tensor) {
  return tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
}

C10_ALWAYS_INLINE std::optional<DType> dtype_of(at::ScalarType type) {
  // clang-format off
  switch (type) {
    case at::kBool: return DType::Bool;
    case at::kByte: return DType::UInt8;
    case at::kChar: return DType::Int8;
    case at::kShort: return DType::Int16;
    case at::kInt: return DType::Int32;
    case at::kLong: return DType::Int64;
    case at::kUInt16: return DType::UInt16;
    case at::kUInt32: return DType::UInt32;
    case at::kUInt64: return DType::UInt64;
    case at::kHalf: return DType::Half;
    case at::kBFloat16: return DType::BFloat16;
    case at::kFloat: return DType::Float;
    case at::kDouble: return DType::Double;
    case at::kComplexFloat: return DType::ComplexFloat;
    case at::kComplexDouble: return DType::ComplexDouble;
    default: return std::nullopt;
  }
  // clang-format on
}

// Raises NotImplementedError unless `supported`.
inline void check_dtype(const char* name, at::ScalarType type, bool supported) {
  MYOPS_REFUSE_UNLESS(NotImplementedError, kUnsupportedDtype, name, supported,
                      "not implemented for '", type, "'");
}

inline DType checked_dtype(const char* name, at::ScalarType type) {
  const std::optional<DType> dtype = dtype_of(type);
  check_dtype(name, type, dtype.has_value());
  return *dtype;
}

inline void check_same_device(const char* name, at::Device expected, const at::Tensor& tensor) {
  MYOPS_CHECK(name, tensor.device() == expected,
              "Expected all tensors to be on the same device, but found ", expected, " and ",
              tensor.device());
}

int64_t wrapped_dim(const char* name, int64_t dim, int64_t dims);

// Whether the `self` of a product broadcasts to `sizes`; in place it must have them.
void check_expands(const char* name, const at::Tensor& self, c10::SymIntArrayRef sizes,
                   bool in_place);

Number number_of(const at::Scalar& scalar);

// The value of a CPU tensor of one element.
Number number_of(const at::Tensor& tensor);

// Whether `type`, an integer type, holds the value.
bool holds(DType type, const Number& number);

// A coefficient such as alpha for results of `type`. As in ATen an integer type truncates it, and
// refuses it out of range; unlike ATen, floating types take any size.
Number coefficient(const char* name, const char* argument, const at::Scalar& scalar,
                   at::ScalarType type);

}  // namespace myops
