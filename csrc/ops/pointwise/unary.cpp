// The operators of one tensor.
#include <cmath>

#include "ops/pointwise/family.h"

namespace myops::pointwise {
namespace {

void Negation(Call& call) {
  MYOPS_CHECK(call.name, call.type != at::kBool,
              "Negation, the `-` operator, on a bool tensor is not supported. If you are trying to "
              "invert a mask, use the `~` or `logical_not()` operator instead.");
  SameType(call);
}

void Modulus(Call& call) {
  if (!at::isComplexType(call.type)) return SameType(call);
  MYOPS_CHECK(call.name, call.form != Form::InPlace,
              "In-place abs is not supported for complex tensors.");
  call.result_type = c10::toRealValueType(call.type);
}

void Rounding(Call& call) {
  SameType(call);
  if (call.is_integral()) call.function = Function::Copy;
}

void RoundingToDecimals(Call& call) {
  SameType(call);
  // 10^decimals may exceed a double, and beyond these limits nothing changes any more.
  const double decimals = std::clamp<int64_t>(call.arguments[1].toInt(), -400, 400);
  for (double exponent : {std::min(decimals, 300.0), decimals - 300, -decimals}) {
    call.pass({exponent > 0 ? std::pow(10.0, exponent) : 1});
  }
}

Variant of_self(Function function, unsigned dtypes, Adapter adapt) {
  return {{1, function, dtypes, adapt}, {{"Tensor self", "", "", "out"}}};
}

Elementwise exact(const char* name, Variant variant, Derivative derivative) {
  return {name,       {variant}, kCorrectlyRounded,    never_falls_back,
          derivative, kUncast,   Sharding::Elementwise};
}

// Integers are promoted to floats.
Elementwise elementary(const char* name, Function function, unsigned dtypes, Validation validation,
                       Autocast autocast, FallbackRule fallback, Derivative derivative) {
  return {name,
          {of_self(function, dtypes, ToFloat)},
          validation,
          fallback,
          derivative,
          autocast,
          Sharding::Elementwise};
}

// Of a function that never decreases and is defined everywhere.
Elementwise increasing(Elementwise record) {
  record.sharding = Sharding::Increasing;
  return record;
}

constexpr Validation positive(double ulps) {
  return within(ulps, 0.125, 9);
}

Tensor bell(const Tensor& x) {
  return times(apply("exp", negated(square(x))), M_2_SQRTPI);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  using F = Function;
  // clang-format off
  for (const Elementwise& record : {
      Elementwise{"neg", {of_self(F::Neg, kNumbers, Negation)}, kCorrectlyRounded, never_falls_back,
                  MYOPS_DERIVATIVE(negated(g), 0), kUncast, Sharding::Additive},
      Elementwise{"round", {of_self(F::Round, kReals, Rounding),
                            {{1, F::RoundScaled, kFloats, RoundingToDecimals},
                             {{"Tensor self, *, int decimals", "decimals", "decimals", "decimals_out"}}}},
                  kCorrectlyRounded, never_falls_back, flat(), kUncast, Sharding::Increasing},
      exact("abs", of_self(F::Abs, kNumbers, Modulus), MYOPS_DERIVATIVE(times(g, x.sgn().conj()), kSelf)),
      increasing(exact("ceil", of_self(F::Ceil, kReals, Rounding), flat())),
      increasing(exact("floor", of_self(F::Floor, kReals, Rounding), flat())),
      increasing(exact("trunc", of_self(F::Trunc, kReals, Rounding), flat())),
      exact("frac", of_self(F::Frac, kFloats, SameType), MYOPS_DERIVATIVE(g, 0)),

      elementary("reciprocal", F::Reciprocal, kInexact, kCorrectlyRounded, kFloat32OnCuda, never_falls_back,
                 MYOPS_DERIVATIVE(negated(times(g, square(y))), kResult)),
      elementary("sqrt", F::Sqrt, kInexact, positive(0.5), kUncast, never_falls_back,
                 MYOPS_DERIVATIVE(over(g, times(y, 2)), kResult)),
      elementary("rsqrt", F::Rsqrt, kInexact, positive(2), kFloat32OnCuda,
                 from_polynomials<0, kAvx2Double>,
                 MYOPS_DERIVATIVE(times(times(g, -0.5), power(y, 3)), kResult)),
      increasing(elementary("exp", F::Exp, kInexact, within(1), kFloat32OnCuda,
                     from_polynomials<kAvx2>,
                     MYOPS_DERIVATIVE(times(g, y), kResult))),
      increasing(elementary("exp2", F::Exp2, kInexact, within(1), kUncast,
                     from_polynomials<>,
                     MYOPS_DERIVATIVE(times(g, times(y, M_LN2)), kResult))),
      // From x, since y + 1 cancels in the left tail.
      increasing(elementary("expm1", F::Expm1, kInexact, within(1), kFloat32OnCuda,
                     from_polynomials<>,
                     MYOPS_DERIVATIVE(times(g, apply("exp", x)), kSelf))),
      elementary("log", F::Log, kInexact, positive(1), kFloat32OnCuda,
                 from_polynomials<kAvx2Float | kAvx512Double>,
                 MYOPS_DERIVATIVE(over(g, x), kSelf)),
      elementary("log2", F::Log2, kInexact, positive(1), kFloat32OnCuda,
                 from_polynomials<kDoubles>,
                 MYOPS_DERIVATIVE(over(g, times(x, M_LN2)), kSelf)),
      elementary("log10", F::Log10, kInexact, positive(1), kFloat32OnCuda,
                 from_polynomials<kDoubles>,
                 MYOPS_DERIVATIVE(over(g, times(x, M_LN10)), kSelf)),
      elementary("log1p", F::Log1p, kInexact, positive(1), kFloat32OnCuda, from_polynomials<>,
                 MYOPS_DERIVATIVE(over(g, plus(x, 1)), kSelf)),
      increasing(elementary("sigmoid", F::Sigmoid, kInexact, within(2), kUncast,
                     from_polynomials<>,
                     MYOPS_DERIVATIVE(times(g, times(y, one_minus(y))), kResult))),
      increasing(elementary("erf", F::Erf, kFloats, within(1, -3, 3), kUncast,
                     from_polynomials<0, kAvx2Double>,
                     MYOPS_DERIVATIVE(times(g, bell(x)), kSelf))),
      elementary("erfc", F::Erfc, kFloats, within(1, -3, 3), kUncast,
                 from_polynomials<kAvx2Float | kAvx512Double, kAvx2Double>,
                 MYOPS_DERIVATIVE(negated(times(g, bell(x))), kSelf)),
      elementary("sin", F::Sin, kInexact, within(1), kUncast,
                 from_polynomials<kAvx512Double>,
                 MYOPS_DERIVATIVE(times(g, apply("cos", x)), kSelf)),
      elementary("cos", F::Cos, kInexact, within(1), kUncast,
                 from_polynomials<kAvx512Double>,
                 MYOPS_DERIVATIVE(negated(times(g, apply("sin", x))), kSelf)),
      elementary("tan", F::Tan, kInexact, within(1), kFloat32OnCuda,
                 from_polynomials<kAvx512Double>,
                 MYOPS_DERIVATIVE(times(g, plus(square(y), 1)), kResult)),
      elementary("asin", F::Asin, kInexact, within(1, -1, 1), kFloat32OnCuda,
                 from_polynomials<kAvx512Double>,
                 MYOPS_DERIVATIVE(times(g, apply("rsqrt", one_minus(square(x)))), kSelf)),
      elementary("acos", F::Acos, kInexact, within(1, -1, 1), kFloat32OnCuda,
                 from_polynomials<kAvx512Double>,
                 MYOPS_DERIVATIVE(negated(times(g, apply("rsqrt", one_minus(square(x))))), kSelf)),
      increasing(elementary("atan", F::Atan, kInexact, within(1), kUncast,
                     from_polynomials<>,
                     MYOPS_DERIVATIVE(over(g, plus(square(x), 1)), kSelf))),
      increasing(elementary("sinh", F::Sinh, kInexact, within(1), kFloat32OnCuda,
                     from_polynomials<>,
                     MYOPS_DERIVATIVE(times(g, apply("cosh", x)), kSelf))),
      elementary("cosh", F::Cosh, kInexact, within(1), kFloat32OnCuda, from_polynomials<>,
                 MYOPS_DERIVATIVE(times(g, apply("sinh", x)), kSelf)),
      increasing(elementary("tanh", F::Tanh, kInexact, within(1), kUncast,
                     from_polynomials<kAvx2Double>,
                     MYOPS_DERIVATIVE(times(g, times(one_minus(y), plus(y, 1))), kResult))),
  }) define(library, record);
  // clang-format on
}

}  // namespace myops::pointwise
