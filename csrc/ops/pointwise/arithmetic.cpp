// add, sub, mul, addcmul, addcdiv and lerp.
#include "ops/pointwise/family.h"

namespace myops::pointwise {
namespace {

void Addition(Call& call) {
  const c10::IValue& given = call.arguments[2];
  // The default needs no checks, which a small call would notice.
  const bool is_default = given.isInt() && given.toInt() == 1;
  if (!is_default) check_coefficient_kind(call, "alpha", given.toScalar());
  const Number alpha = is_default ? kOne : coefficient_at(call, 2, "alpha");
  if (alpha.is_one()) {
    if (call.type == at::kBool) call.function = Function::LogicalOr;
    return;
  }
  call.pass(call.function == Function::Sub ? alpha.negated() : alpha);
  call.function = Function::AddScaled;
}

void Subtraction(Call& call) {
  const int bools = (call.operands[0].type == at::kBool) + (call.operands[1].type == at::kBool);
  MYOPS_CHECK(call.name, bools < 2,
              "Subtraction, the `-` operator, with two bool tensors is not supported. Use the `^` "
              "or `logical_xor()` operator instead.");
  MYOPS_CHECK(call.name, bools == 0,
              "Subtraction, the `-` operator, with a bool tensor is not supported. If you are "
              "trying to invert a mask, use the `~` or `logical_not()` operator instead.");
  Addition(call);
  Input& other = call.inputs[1];
  if (call.function != Function::Sub || !at::isComplexType(call.type) ||
      at::isComplexType(other.type))
    return;
  // ATen adds -1 * other, whose imaginary zero has other's sign. That can decide a branch.
  if (other.is_constant) {
    other.value = {-other.value.re, std::copysign(0.0, other.value.re)};
    call.function = Function::Add;
  } else {
    call.pass({-1});
    call.function = Function::AddScaled;
  }
}

void Multiplication(Call& call) {
  if (call.type == at::kBool) call.function = Function::LogicalAnd;
  if (!at::isComplexType(call.type)) return;
  if (!at::isComplexType(call.inputs[0].type)) std::swap(call.inputs[0], call.inputs[1]);
  if (!at::isComplexType(call.inputs[1].type)) call.function = Function::MulByReal;
}

void AddedProduct(Call& call) {
  const Number value = coefficient_at(call, 3, "value");
  if (call.function == Function::AddProduct && value.is_one() && at::isFloatingType(call.type)) {
    call.function = Function::MulAdd;
  } else {
    call.pass(value);
  }
}

void AddedQuotient(Call& call) {
  MYOPS_CHECK(call.name,
              !at::isIntegralType(call.operands[1].type, true) ||
                  !at::isIntegralType(call.operands[2].type, true),
              "Integer division with addcdiv is no longer supported: tensor1 or tensor2 must be "
              "floating point or complex");
  AddedProduct(call);
  if (at::isFloatingType(call.type) && std::abs(call.inputs.back().value.re) <= 1)
    call.function = Function::AddShrunkenQuotient;
}

void check_like_self(const Call& call, int index, const char* argument) {
  MYOPS_CHECK(call.name, call.operands[index].type == call.operands[0].type, "expected dtype ",
              call.operands[0].type, " for `", argument, "` but got dtype ",
              call.operands[index].type);
}

void Interpolation(Call& call) {
  check_like_self(call, 1, "end");
  if (call.operands.size() == 2) return call.pass(coefficient_at(call, 2, "weight"));
  if (call.operands[2].tensor->dim() == 0) return;
  check_like_self(call, 2, "weight");
  call.casts_out = false;
}

Tensor lerp_partial(const SavedCall& p, size_t i, const Tensor& g) {
  if (i == 2) return times(g, apply("sub", promoted(p, 1), p.tensor(0)));
  const Value& weight = p.arguments[2];
  if (i == 1) return times(g, weight);
  if (weight.isTensor()) return times(g, one_minus(promoted(p, 2)));
  return times(g, weight.isComplexDouble()
                      ? Value(1.0 - weight.toComplexDouble())
                      : Value(c10::SymFloat(1) - weight.toScalar().toSymFloat()));
}

Tensor addcdiv_partial(const SavedCall& p, size_t i, const Tensor& g) {
  if (i == 0) return g;
  const Tensor top = i == 1 ? g : negated(times(g, over(p.tensor(1), p.tensor(2))));
  return times(over(top, p.tensor(2)), p.arguments[3]);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  const std::vector<Signature> with_alpha = {
      {"Tensor self, Tensor other, *, Scalar alpha=1", "Tensor", "Tensor", "out"},
      {"Tensor self, Scalar other, Scalar alpha=1", "Scalar", "Scalar", "Scalar_out"}};
  define(library, {.name = "add",
                   .variants = {{{2, Function::Add, kBool | kNumbers, Addition}, with_alpha}},
                   .validation = kCorrectlyRounded,
                   .fallback = never_falls_back,
                   .derivative = MYOPS_DERIVATIVE(i == 0 ? g : times(g, p.arguments[2]), 0),
                   .autocast = kUncast,
                   .sharding = Sharding::Additive});
  define(library,
         {.name = "sub",
          .variants = {{{2, Function::Sub, kNumbers, Subtraction}, with_alpha}},
          .validation = kCorrectlyRounded,
          .fallback = never_falls_back,
          .derivative = MYOPS_DERIVATIVE(i == 0 ? g : negated(times(g, p.arguments[2])), 0),
          .autocast = kUncast,
          .sharding = Sharding::Additive});
  define(library, {.name = "mul",
                   .variants = {{{2, Function::Mul, kComputable, Multiplication},
                                 {{kByTensor.arguments, "Tensor", "Tensor", "out"}, kByScalar}}},
                   .validation = kCorrectlyRounded,
                   .fallback = never_falls_back,
                   .derivative = MYOPS_DERIVATIVE(times(g, p.arguments[1 - i]), kSecond, kSelf),
                   .autocast = kUncast,
                   .sharding = Sharding::Multilinear});

  const Signature with_value{"Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1", "",
                             "", "out"};
  define(library,
         {.name = "addcmul",
          .variants = {{{3, Function::AddProduct, kNumbers, AddedProduct}, {with_value}}},
          .validation = kShortSum,
          .fallback = never_falls_back,
          .derivative = MYOPS_DERIVATIVE(
              i == 0 ? g : times(times(g, p.arguments[3 - i]), p.arguments[3]), 0, kThird, kSecond),
          .autocast = kWidestOnCuda,
          .sharding = Sharding::Elementwise});
  define(library,
         {.name = "addcdiv",
          .variants = {{{3, Function::AddQuotient, kInexact, AddedQuotient}, {with_value}}},
          .validation = kShortSum,
          .fallback = never_falls_back,
          .derivative = elementwise({0, kThird, kSecond | kThird}, addcdiv_partial),
          .autocast = kWidestOnCuda,
          .sharding = Sharding::Elementwise});
  define(library,
         {.name = "lerp",
          .variants =
              {{{3, Function::Lerp, kInexact, Interpolation},
                {{"Tensor self, Tensor end, Tensor weight", "Tensor", "Tensor", "Tensor_out"}}},
               {{2, Function::Lerp, kInexact, Interpolation},
                {{"Tensor self, Tensor end, Scalar weight", "Scalar", "Scalar", "Scalar_out"}}}},
          .validation = kShortSum,
          .fallback = never_falls_back,
          .derivative = elementwise({kThird, kThird, kBoth}, lerp_partial),
          .autocast = kUncast,
          .sharding = Sharding::Elementwise});
}

}  // namespace myops::pointwise
