// pow and atan2.
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>

#include "ops/pointwise/family.h"

namespace myops::pointwise {
namespace {

struct Shortcut {
  double exponent;
  Function function;
};

constexpr Shortcut kShortcuts[] = {
    {1, Function::Copy},           {2, Function::Square},    {3, Function::Cube},
    {-1, Function::Reciprocal},    {0.5, Function::PowHalf}, {-0.5, Function::PowMinusHalf},
    {-2, Function::InverseSquare},
};

void Power(Call& call) {
  call.needs_exact_integers = true;
}

void PowerByNumber(Call& call) {
  Power(call);
  call.numbers_shape_strides = false;
  const Number value = call.operands[1].value;
  MYOPS_CHECK(call.name, !call.is_integral() || value.re >= 0,
              "Integers to negative integer powers are not allowed.");
  if (value.is_zero() || value.is_one()) call.dtypes = kComputable;
  if (value.is_zero()) {
    call.inputs.clear();
    call.pass(kOne);
    call.function = Function::Copy;
  }
  for (const Shortcut& shortcut : kShortcuts) {
    if (value.re != shortcut.exponent || value.im != 0) continue;
    call.inputs.pop_back();
    call.function = shortcut.function;
  }
}

void PowerOfNumber(Call& call) {
  Power(call);
  call.is_contiguous = true;
}

// As `promoted`, but a number or a tensor without dimensions keeps its precision.
Value operand(const SavedCall& p, size_t index) {
  const c10::IValue& argument = p.arguments[index];
  const bool is_integer =
      argument.isTensor() && at::isIntegralType(p.tensor(index).scalar_type(), true);
  return is_integer ? Value(promoted(p, index)) : Value(argument);
}

Tensor pow_by_base(const SavedCall& p, const Tensor& g) {
  const Tensor base = promoted(p, 0);
  const Value exponent = operand(p, 1);
  if (exponent.isTensor()) {
    const Tensor& y = exponent.toTensor();
    return unless(y.eq(0), times(g, times(power(base, plus(y, -1)), y)));
  }
  const at::Scalar y = exponent.toScalar();
  if (y.toComplexDouble() == 0.0) return at::zeros_like(g);
  const Value lower = y.isComplex() ? Value(y.toComplexDouble() - 1.0) : Value(y.toDouble() - 1);
  return times(g, times(power(base, lower), exponent));
}

Tensor pow_by_exponent(const SavedCall& p, const Tensor& g) {
  const Tensor base = promoted(p, 0), exponent = p.tensor(1);
  const Tensor is_positive = exponent.is_complex()
                                 ? at::real(exponent).ge(0).logical_and(at::imag(exponent).eq(0))
                                 : exponent.ge(0);
  return times(g, unless(base.eq(0).logical_and(is_positive), times(p.result, apply("log", base))));
}

// x / (x^2 + y^2) or -y / (x^2 + y^2), by a modulus that cannot overflow. 0 at the origin.
Tensor atan2_partial(const SavedCall& p, size_t i, const Tensor& g) {
  const Tensor y = promoted(p, 0), x = promoted(p, 1), modulus = y.hypot(x);
  const Tensor size = modulus.masked_fill(modulus.eq(0), 1);
  return times(g, over(over(i == 0 ? x : negated(y), size), size));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(library,
         {.name = "pow",
          .variants =
              {{{2, Function::Pow, kNumbers, Power},
                {{"Tensor self, Tensor exponent", "Tensor_Tensor", "Tensor", "Tensor_Tensor_out"}}},
               {{2, Function::Pow, kNumbers, PowerByNumber},
                {{"Tensor self, Scalar exponent", "Tensor_Scalar", "Scalar", "Tensor_Scalar_out"}}},
               {{2, Function::Pow, kNumbers, PowerOfNumber},
                {{"Scalar self, Tensor exponent", "Scalar", nullptr, "Scalar_out"}}}},
          .validation = within(1, 0.125, 9),
          .fallback = from_polynomials<>,
          .derivative = MYOPS_DERIVATIVE(i == 0 ? pow_by_base(p, g) : pow_by_exponent(p, g), kBoth,
                                         kBoth | kResult),
          .autocast = kFloat32OnCuda,
          .sharding = Sharding::Elementwise});
  define(library, {.name = "atan2",
                   .variants = {{{2, Function::Atan2, kFloats, ToFloat},
                                 {{kByTensor.arguments, "", "", "out"}}}},
                   .validation = within(1),
                   .fallback = from_polynomials<>,
                   .derivative = elementwise({kBoth, kBoth}, atan2_partial),
                   .autocast = kWidestOnCuda,
                   .sharding = Sharding::Elementwise});
}

}  // namespace myops::pointwise
