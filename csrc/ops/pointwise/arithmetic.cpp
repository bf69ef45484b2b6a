// add, sub, mul, addcmul, addcdiv, addr and clamp.
#include "ops/pointwise/operator.h"

namespace myops::pointwise {
namespace {

Number coefficient_at(const Call& call, int index, const char* argument) {
  return coefficient(call.name, argument, call.arguments[index].toScalar(), call.type);
}

void Addition(Call& call) {
  check_coefficient_kind(call, "alpha", call.arguments[2].toScalar());
  const Number alpha = coefficient_at(call, 2, "alpha");
  if (alpha.is_one()) {
    if (call.type == at::kBool) call.function = Function::BitOr;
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
}

void Multiplication(Call& call) {
  if (call.type == at::kBool) call.function = Function::BitAnd;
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
}

// Sees vec1 as a column.
void OuterProduct(Call& call) {
  check_coefficient_kind(call, "beta", call.arguments[3].toScalar());
  check_coefficient_kind(call, "alpha", call.arguments[4].toScalar());
  const Number beta = coefficient_at(call, 3, "beta"), alpha = coefficient_at(call, 4, "alpha");
  if (alpha.is_one() && beta.is_one() && at::isFloatingType(call.type)) {
    call.function = Function::MulAdd;
    return;
  }
  if (alpha.is_zero()) {
    call.inputs.resize(1);
    call.pass({});
    call.pass({});
  }
  if (beta.is_zero()) {
    call.inputs.erase(call.inputs.begin());
    call.function = Function::ScaledProduct;
  } else {
    call.pass(beta);
  }
  // With no product to add, -0 keeps the sign of a zero in self.
  call.pass(!alpha.is_zero() ? alpha : beta.is_zero() ? kOne : kOne.negated());
}

constexpr Operator kAddr{"addr", 3, Function::AddOuter, kBool | kNumbers, OuterProduct};

at::Tensor addr(Form form, Arguments given) {
  const at::Tensor &self = given[0].toTensor(), &vec1 = given[1].toTensor(),
                   &vec2 = given[2].toTensor();
  MYOPS_CHECK("addr", vec1.dim() == 1 && vec2.dim() == 1,
              "Expected 1-D vec1 and vec2, but their sizes are ", vec1.sym_sizes(), " and ",
              vec2.sym_sizes());
  const c10::SymInt sizes[] = {vec1.sym_size(0), vec2.sym_size(0)};
  check_expands("addr", self, sizes, form == Form::InPlace);
  c10::SmallVector<c10::IValue, 6> arguments(given.begin(), given.end());
  if (form != Form::InPlace && self.dim() < 2) arguments[0] = self.expand_symint(sizes);
  arguments[1] = vec1.unsqueeze(1);
  // Resizing an out that is also an input would change that input.
  if (form == Form::Out) {
    const at::Tensor& out = given.back().toTensor();
    MYOPS_CHECK("addr", !out.is_same(vec1) && !(out.is_same(self) && self.dim() < 2),
                "output with shape ", out.sym_sizes(), " doesn't match the broadcast shape ",
                c10::SymIntArrayRef(sizes));
  }
  return run(kAddr, form, arguments);
}

// An integer bound outside the dtype's range is fine unless it becomes the result.
void check_bounds_fit(const Call& call, const Input* low, const Input* high) {
  const auto lies_beyond = [&](const Input* bound, int side) {
    return bound && bound->is_constant && bound->value.re * side > 0 &&
           !holds(*dtype_of(call.type), bound->value);
  };
  MYOPS_CHECK(call.name,
              !lies_beyond(high, -1) && !(lies_beyond(low, 1) && (!high || lies_beyond(high, 1))),
              "the bound's value cannot be converted to type ", call.type, " without overflow");
}

void Clamping(Call& call) {
  MYOPS_CHECK(call.name, call.operands.size() > 1,
              "At least one of 'min' or 'max' must not be None");
  const c10::IValue& min = call.arguments[1];
  const bool has_min = !min.isNone() && (!min.isTensor() || min.toTensor().defined());
  const bool has_both = call.operands.size() == 3;
  if (!has_both) call.function = has_min ? Function::ClampMin : Function::ClampMax;
  if (call.operands[1].tensor == nullptr) {
    MYOPS_CHECK(call.name,
                at::isComplexType(call.operands[0].type) || !at::isComplexType(call.type),
                "a complex bound cannot be converted to type ", call.operands[0].type);
    call.casts_out = call.numbers_shape_strides = false;
  } else if (!has_both) {
    call.dtypes |= kBool;
  }
  MYOPS_CHECK_AS(NotImplementedError, call.name, !at::isComplexType(call.type),
                 "clamp is not supported for complex types");
  if (!call.is_integral()) return;
  call.needs_exact_integers = true;
  check_bounds_fit(call, has_min ? &call.operands[1] : nullptr,
                   has_both || !has_min ? &call.operands.back() : nullptr);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  const Signature with_alpha[] = {
      {"Tensor self, Tensor other, *, Scalar alpha=1", "Tensor", "Tensor", "out"},
      {"Tensor self, Scalar other, Scalar alpha=1", "Scalar", "Scalar", "Scalar_out"}};
  define_operator(library, {"add", 2, Function::Add, kBool | kNumbers, Addition}, with_alpha);
  define_operator(library, {"sub", 2, Function::Sub, kNumbers, Subtraction}, with_alpha);
  define_operator(library, {"mul", 2, Function::Mul, kEverything, Multiplication},
                  {{"Tensor self, Tensor other", "Tensor", "Tensor", "out"},
                   {"Tensor self, Scalar other", "Scalar", "Scalar", "Scalar_out"}});

  const Signature with_value{"Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1", "",
                             "", "out"};
  define_operator(library, {"addcmul", 3, Function::AddProduct, kNumbers, AddedProduct},
                  with_value);
  define_operator(library, {"addcdiv", 3, Function::AddQuotient, kInexact, AddedQuotient},
                  with_value);

  define_operator(
      library, {"clamp", 3, Function::Clamp, kReals, Clamping},
      {{"Tensor self, Scalar? min=None, Scalar? max=None", "", "", "out"},
       {"Tensor self, Tensor? min=None, Tensor? max=None", "Tensor", "Tensor", "Tensor_out"}});

  for (Form form : {Form::Functional, Form::InPlace, Form::Out}) {
    define(library,
           schema_of(form, "addr", form == Form::Out ? "out" : "",
                     "Tensor self, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1"),
           boxed([form](Arguments given) { return addr(form, given); }));
  }
}

}  // namespace myops::pointwise
