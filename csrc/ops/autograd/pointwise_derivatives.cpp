// One formula per partial derivative of an elementwise operator: g times that derivative. Forward
// mode uses it as it is, backward conjugated.
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>

#include "ops/autograd/derivative.h"

namespace myops::autograd {
namespace {

using at::Tensor;

Tensor plus(const Tensor& a, const Value& b) {
  return apply("add", a, b);
}
Tensor over(const Tensor& a, const Value& b) {
  return apply("div", a, b);
}
Tensor negated(const Tensor& a) {
  return apply("neg", a);
}
Tensor square(const Tensor& a) {
  return times(a, a);
}
Tensor one_minus(const Tensor& a) {
  return plus(negated(a), 1);
}
Tensor both(const Tensor& a, const Tensor& b) {
  return a.logical_and(b);
}
Tensor unless(const Tensor& mask, const Tensor& g) {
  return g.masked_fill(mask, 0);
}

Tensor power(const Value& base, const Value& exponent) {
  return call("myops::pow",
              !base.isTensor()      ? "Scalar"
              : exponent.isTensor() ? "Tensor_Tensor"
                                    : "Tensor_Scalar",
              {base, exponent});
}

// An argument in the result's dtype, so that no integer or narrower arithmetic comes first.
Tensor promoted(const Point& p, size_t index) {
  if (p.arguments[index].isTensor()) return p.tensor(index).to(p.type);
  return call("myops::fill", "Scalar",
              {p.tensor(1 - index).new_empty({}, p.type), p.arguments[index]});
}

// As `promoted`, but a number or a tensor without dimensions keeps its precision.
Value operand(const Point& p, size_t index) {
  const c10::IValue& argument = p.arguments[index];
  const bool is_integer =
      argument.isTensor() && at::isIntegralType(p.tensor(index).scalar_type(), true);
  return is_integer ? Value(promoted(p, index)) : Value(argument);
}

Tensor rounded_quotient(const Point& p, const char* mode) {
  return call("myops::div", "Tensor_mode", {promoted(p, 0), p.arguments[1], mode});
}

Tensor pow_by_base(const Point& p, const Tensor& g) {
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

Tensor pow_by_exponent(const Point& p, const Tensor& g) {
  const Tensor base = promoted(p, 0), exponent = p.tensor(1);
  const Tensor is_positive = exponent.is_complex()
                                 ? both(at::real(exponent).ge(0), at::imag(exponent).eq(0))
                                 : exponent.ge(0);
  return times(
      g, unless(both(base.eq(0), is_positive), times(p.result, times(apply("log2", base), M_LN2))));
}

Tensor clamp_share(const Point& p, size_t i, const Tensor& g) {
  const Tensor& x = p.tensor(0);
  const c10::IValue &low = p.arguments[1], &high = p.arguments[2];
  Tensor passes;
  if (i == 0) {
    const auto above = [&] { return low.isTensor() ? x.ge(low.toTensor()) : x.ge(low.toScalar()); };
    const auto below = [&] {
      return high.isTensor() ? x.le(high.toTensor()) : x.le(high.toScalar());
    };
    passes = low.isNone() ? below() : high.isNone() ? above() : both(above(), below());
  } else if (i == 1) {
    passes =
        high.isNone() ? x.lt(p.tensor(1)) : both(x.lt(p.tensor(1)), p.tensor(1).lt(p.tensor(2)));
  } else {
    passes = low.isNone() ? x.gt(p.tensor(2))
                          : x.gt(p.tensor(2)).logical_or(p.tensor(2).lt(p.tensor(1)));
  }
  return unless(passes.logical_not(), g);
}

struct Row {
  const char* name;
  std::array<unsigned, 3> reads;
  Tensor (*share)(const Point&, size_t, const Tensor&);
};

Tensor flat(const Point&, size_t, const Tensor& g) {
  return at::zeros_like(g);
}

// x is self, y the result, i the argument and g the gradient or tangent.
#define MYOPS_SHARE(expression)                                                           \
  [](const Point& p, [[maybe_unused]] size_t i, const Tensor& g) -> Tensor {              \
    [[maybe_unused]] const Tensor x = p.arguments[0].isTensor() ? p.tensor(0) : Tensor(), \
                                  &y = p.result;                                          \
    return expression;                                                                    \
  }

constexpr unsigned kBoth = kSelf | kSecond, kAll = kBoth | kThird;

// clang-format off
constexpr Row kRows[] = {
    {"ceil", {}, flat}, {"floor", {}, flat}, {"round", {}, flat}, {"trunc", {}, flat},
    {"normal", {}, flat},
    {"fill", {}, MYOPS_SHARE(i == 0 ? at::zeros_like(g) : g)},
    {"frac", {}, MYOPS_SHARE(g)},
    {"neg", {}, MYOPS_SHARE(negated(g))},
    {"abs", {kSelf}, MYOPS_SHARE(times(g, x.sgn().conj()))},
    {"reciprocal", {kResult}, MYOPS_SHARE(negated(times(g, square(y))))},
    {"sqrt", {kResult}, MYOPS_SHARE(over(g, times(y, 2)))},
    {"rsqrt", {kResult}, MYOPS_SHARE(times(times(g, -0.5), power(y, 3)))},
    {"exp", {kResult}, MYOPS_SHARE(times(g, y))},
    {"log2", {kSelf}, MYOPS_SHARE(over(g, times(x, M_LN2)))},
    {"log10", {kSelf}, MYOPS_SHARE(over(g, times(x, M_LN10)))},
    {"log1p", {kSelf}, MYOPS_SHARE(over(g, plus(x, 1)))},
    {"sigmoid", {kResult}, MYOPS_SHARE(times(g, times(y, one_minus(y))))},
    {"erf", {kSelf}, MYOPS_SHARE(times(g, times(apply("exp", negated(square(x))), M_2_SQRTPI)))},
    {"erfc", {kSelf}, MYOPS_SHARE(times(g, times(apply("exp", negated(square(x))), -M_2_SQRTPI)))},
    {"sin", {kSelf}, MYOPS_SHARE(times(g, apply("cos", x)))},
    {"cos", {kSelf}, MYOPS_SHARE(negated(times(g, apply("sin", x))))},
    {"tan", {kResult}, MYOPS_SHARE(times(g, plus(square(y), 1)))},
    {"asin", {kSelf}, MYOPS_SHARE(times(g, apply("rsqrt", one_minus(square(x)))))},
    {"acos", {kSelf}, MYOPS_SHARE(negated(times(g, apply("rsqrt", one_minus(square(x))))))},
    {"atan", {kSelf}, MYOPS_SHARE(over(g, plus(square(x), 1)))},
    {"sinh", {kSelf}, MYOPS_SHARE(times(g, apply("cosh", x)))},
    {"cosh", {kSelf}, MYOPS_SHARE(times(g, apply("sinh", x)))},
    {"tanh", {kResult}, MYOPS_SHARE(times(g, times(one_minus(y), plus(y, 1))))},
    {"add", {}, MYOPS_SHARE(i == 0 ? g : times(g, p.arguments[2]))},
    {"sub", {}, MYOPS_SHARE(i == 0 ? g : negated(times(g, p.arguments[2])))},
    {"mul", {kSecond, kSelf}, MYOPS_SHARE(times(g, p.arguments[1 - i]))},
    {"div", {kSecond, kBoth},
     MYOPS_SHARE(p.arguments.back().isString() ? at::zeros_like(g)
                 : i == 0 ? over(g, p.arguments[1])
                          : negated(times(g, over(over(x, p.arguments[1]), p.arguments[1]))))},
    {"fmod", {0, kBoth}, MYOPS_SHARE(i == 0 ? g : negated(times(g, rounded_quotient(p, "trunc"))))},
    {"remainder", {0, kBoth}, MYOPS_SHARE(i == 0 ? g : negated(times(g, rounded_quotient(p, "floor"))))},
    {"pow", {kBoth, kBoth | kResult}, MYOPS_SHARE(i == 0 ? pow_by_base(p, g) : pow_by_exponent(p, g))},
    {"clamp", {kAll, kAll, kAll}, clamp_share},
    {"addcmul", {0, kThird, kSecond},
     MYOPS_SHARE(i == 0 ? g : times(times(g, p.arguments[3 - i]), p.arguments[3]))},
    {"addcdiv", {0, kThird, kSecond | kThird},
     MYOPS_SHARE(i == 0 ? g
                 : times(over(i == 1 ? g : negated(times(g, over(p.tensor(1), p.tensor(2)))), p.tensor(2)),
                         p.arguments[3]))},
    {"lshift", {kSecond, kResult},
     MYOPS_SHARE(i == 0 ? apply("lshift", g, p.arguments[1]) : times(times(g, y), M_LN2))},
    {"rshift", {kSecond, kResult},
     MYOPS_SHARE(i == 0 ? apply("rshift", g, p.arguments[1]) : times(times(g, y), -M_LN2))},
};
// clang-format on

#undef MYOPS_SHARE

}  // namespace

void add_pointwise_derivatives(Derivatives& table) {
  for (const Row& row : kRows) {
    const auto backward = [share = row.share](const Point& p, size_t i, const Tensor& g) {
      return share(p, i, g.conj()).conj();
    };
    const auto forward = [share = row.share](const Point& p, size_t i, const Tensor& tangent) {
      return share(p, i, at::canCast(tangent.scalar_type(), p.type) ? tangent.to(p.type) : tangent);
    };
    table.emplace(row.name, from_shares(row.reads, backward, forward));
  }
}

}  // namespace myops::autograd
