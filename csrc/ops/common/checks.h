// Checks that every family makes. Each message starts with the operator's name.
#pragma once

#include <ATen/core/Tensor.h>

#include "core/number.h"

#define MYOPS_CHECK(name, condition, ...) TORCH_CHECK(condition, "myops.", name, ": ", __VA_ARGS__)
#define MYOPS_CHECK_AS(Error, name, condition, ...) \
  TORCH_CHECK_WITH(Error, condition, "myops.", name, ": ", __VA_ARGS__)

namespace myops {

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

std::optional<DType> dtype_of(at::ScalarType type);

// Raises NotImplementedError unless `supported`.
void check_dtype(const char* name, at::ScalarType type, bool supported);
DType checked_dtype(const char* name, at::ScalarType type);

void check_same_device(const char* name, at::Device expected, const at::Tensor& tensor);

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
