#include "ops/common/checks.h"

#include <ATen/core/Formatting.h>
#include <c10/util/Load.h>

#include <cmath>

#include "core/view_bits.h"

namespace myops {

int64_t wrapped_dim(const char* name, int64_t dim, int64_t dims) {
  MYOPS_CHECK_AS(IndexError, name, dim >= -dims && dim < dims,
                 "Dimension out of range (expected to be in range of [", -dims, ", ", dims - 1,
                 "], but got ", dim, ")");
  return dim < 0 ? dim + dims : dim;
}

void check_expands(const char* name, const at::Tensor& self, c10::SymIntArrayRef sizes,
                   bool in_place) {
  const c10::SymIntArrayRef own = self.sym_sizes();
  const auto fits = [in_place](const c10::SymInt& size, const c10::SymInt& wanted) {
    return (!in_place && known_equal(size, 1)) || expect_equal(size, wanted);
  };
  const bool broadcasts =
      own.size() <= sizes.size() && std::equal(own.rbegin(), own.rend(), sizes.rbegin(), fits);
  MYOPS_CHECK(name, !in_place || (broadcasts && own.size() == sizes.size()),
              "Bad in-place call: input tensor size ", own, " and output tensor size ", sizes,
              " should match");
  MYOPS_CHECK(name, broadcasts, "self of size ", own, " cannot be expanded to the product's size ",
              sizes);
}

Number number_of(const at::Scalar& scalar) {
  // Only Meta kernels see symbolic numbers, and a guard on one would recompile for each value.
  if (scalar.isSymbolic()) return kOne;
  if (scalar.isComplex()) {
    const c10::complex<double> z = scalar.toComplexDouble();
    return {z.real(), z.imag(), 0};
  }
  if (scalar.isFloatingPoint()) return {scalar.toDouble(), 0, 0};
  if (scalar.type() == at::kUInt64)
    return {scalar.toDouble(), 0, static_cast<int64_t>(scalar.toUInt64())};
  const int64_t integer = scalar.toLong();
  return {static_cast<double>(integer), 0, integer};
}

Number number_of(const at::Tensor& tensor) {
  const void* data = tensor.const_data_ptr();
  const ViewBits bits{tensor.is_conj(), tensor.is_neg()};
  return visit(*dtype_of(tensor.scalar_type()), [data, bits](auto tag) -> Number {
    using T = typename decltype(tag)::type;
    const T value = bits.applied_to(c10::load<T>(data));
    if constexpr (kIsComplex<T>)
      return {value.re, value.im, 0};
    else if constexpr (std::is_same_v<T, Half>)
      return {at::Half(value.bits, at::Half::from_bits()), 0, 0};
    else if constexpr (std::is_same_v<T, BFloat16>)
      return {at::BFloat16(value.bits, at::BFloat16::from_bits()), 0, 0};
    else if constexpr (std::is_floating_point_v<T>)
      return {value, 0, 0};
    else
      return {static_cast<double>(value), 0, static_cast<int64_t>(value)};
  });
}

bool holds(DType type, const Number& number) {
  return visit(type, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr (std::is_integral_v<T>) {
      const T value = number.as<T>();
      return static_cast<int64_t>(value) == number.integer && (value > 0) == (number.re > 0);
    }
    return true;
  });
}

Number coefficient(const char* name, const char* argument, const at::Scalar& scalar,
                   at::ScalarType type) {
  Number number = number_of(scalar);
  bool fits = at::isComplexType(type) || number.im == 0;
  if (type == at::kBool) return number.is_zero() ? Number{} : kOne;
  if (at::isIntegralType(type, /*includeBool=*/false)) {
    if (!scalar.isIntegral(/*includeBool=*/true)) {
      fits = fits && std::abs(number.re) < 0x1p63;
      number.re = std::trunc(number.re);
      number.integer = fits ? static_cast<int64_t>(number.re) : 0;
    }
    // An unsigned type takes negative coefficients, and wraps.
    const bool wraps = !at::isSignedType(type) && number.re < 0;
    fits = fits && holds(*dtype_of(type), wraps ? number.negated() : number);
  }
  MYOPS_CHECK_FITS(name, fits, argument, " = ", scalar, ": value cannot be converted to type ",
                   type, " without overflow");
  return number;
}

}  // namespace myops
