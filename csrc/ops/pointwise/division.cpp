// div, fmod and remainder.
#include "ops/pointwise/family.h"

namespace myops::pointwise {
namespace {

// Dividing 64-bit integers by a fixed d >= 2 is a multiplication (Granlund and Montgomery, 1994):
// for l = ceil(log2 d) and n <= 2^63, n / d = n * (2^(63 + l) / d + 1) >> (63 + l).
void use_reciprocal(Call& call) {
  const Input& divisor = call.operands[1];
  if (call.type != at::kLong || !divisor.is_constant) return;
  const uint64_t size =
      (divisor.value.integer < 0 ? divisor.value.negated() : divisor.value).integer;
  if (size < 2) return;
  const int bits = 64 - __builtin_clzll(size - 1);
  const uint64_t multiplier = (static_cast<__uint128_t>(1) << (63 + bits)) / size + 1;
  for (int64_t value : {static_cast<int64_t>(multiplier), int64_t{bits - 1}}) {
    call.pass({static_cast<double>(value), 0, value});
  }
  call.function = call.function == Function::DivTrunc   ? Function::DivTruncByFixed
                  : call.function == Function::DivFloor ? Function::DivFloorByFixed
                  : call.function == Function::Fmod     ? Function::FmodByFixed
                                                        : Function::RemainderByFixed;
}

// An operand outside the dtype's range can take the result outside it too.
bool may_not_fit(const Call& call) {
  const auto lies_outside = [&](const Input& operand) {
    return operand.is_constant && !holds(*dtype_of(call.type), operand.value);
  };
  const Input& divisor = call.operands[1];
  const bool follows_divisor = call.type == at::kByte
                                   ? call.function != Function::Fmod && divisor.value.re < 0
                                   : call.function == Function::Remainder;
  return lies_outside(call.operands[0]) || (follows_divisor && lies_outside(divisor));
}

void WholeDivision(Call& call) {
  call.may_not_fit = set_of(call.type) == kIntegers && may_not_fit(call);
  call.needs_exact_integers = true;
  call.refuses_zero_divisor = call.is_integral();
  use_reciprocal(call);
}

void TrueDivision(Call& call) {
  call.promote_to_float();
  if (at::isComplexType(call.type) && !at::isComplexType(call.operands[1].type)) {
    call.function = Function::DivByReal;
  }
}

void DivisionWithMode(Call& call) {
  if (call.arguments[2].isNone()) return TrueDivision(call);
  const std::string_view mode = call.arguments[2].toStringView();
  MYOPS_CHECK(call.name, mode == "trunc" || mode == "floor",
              "div expected rounding_mode to be one of None, 'trunc', or 'floor' but found '", mode,
              "'");
  call.function = mode == "trunc" ? Function::DivTrunc : Function::DivFloor;
  call.dtypes = kReals;
  WholeDivision(call);
}

Tensor quotient_partial(const SavedCall& p, size_t i, const Tensor& g) {
  if (p.arguments.back().isString()) return at::zeros_like(g);
  const Value& divisor = p.arguments[1];
  return i == 0 ? over(g, divisor) : negated(times(g, over(over(p.tensor(0), divisor), divisor)));
}

Tensor rest_partial(const SavedCall& p, size_t i, const Tensor& g, const char* mode) {
  if (i == 0) return g;
  return negated(
      times(g, call("myops::div", "Tensor_mode", {promoted(p, 0), p.arguments[1], mode})));
}

// Also once ATen has narrowed a lone number to the other operand's dtype.
bool holds_lowest_integer(const c10::IValue& argument) {
  const auto is_lowest = [](int64_t value) {
    return value == INT64_MIN || static_cast<int32_t>(value) == INT32_MIN;
  };
  if (!argument.isTensor()) return argument.isInt() && is_lowest(argument.toInt());
  const at::Tensor& tensor = argument.toTensor();
  const bool is_wide = tensor.scalar_type() == at::kInt || tensor.scalar_type() == at::kLong;
  return is_wide && tensor.numel() > 0 && is_lowest(tensor.min().item<int64_t>());
}

Reason for_lowest_integer(Arguments arguments) {
  return std::ranges::any_of(arguments, holds_lowest_integer)
             ? "dividing the lowest integer by -1 would kill the process in ATen"
             : nullptr;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(library, {.name = "div",
                   .variants = {{{2, Function::Div, kInexact, TrueDivision},
                                 {{kByTensor.arguments, "Tensor", "Tensor", "out"}, kByScalar}},
                                {{2, Function::Div, kInexact, DivisionWithMode},
                                 {{"Tensor self, Tensor other, *, str? rounding_mode",
                                   "Tensor_mode", "Tensor_mode", "out_mode"},
                                  {"Tensor self, Scalar other, *, str? rounding_mode",
                                   "Scalar_mode", "Scalar_mode", "Scalar_mode_out"}}}},
                   .validation = kCorrectlyRounded,
                   .fallback = never_falls_back,
                   .derivative = elementwise({kSecond, kBoth}, quotient_partial),
                   .autocast = kUncast,
                   .sharding = Sharding::Quotient,
                   .kills_aten = for_lowest_integer});
  define(library,
         {.name = "fmod",
          .variants = {{{2, Function::Fmod, kReals, WholeDivision}, {kByTensor, kByScalar}}},
          .validation = kCorrectlyRounded,
          .fallback = never_falls_back,
          .derivative = MYOPS_DERIVATIVE(rest_partial(p, i, g, "trunc"), 0, kBoth),
          .autocast = kUncast,
          .sharding = Sharding::Elementwise,
          .kills_aten = for_lowest_integer});
  define(library, {.name = "remainder",
                   .variants = {{{2, Function::Remainder, kReals, WholeDivision},
                                 {kByTensor, kByScalar, kOfScalar}}},
                   .validation = kCorrectlyRounded,
                   .fallback = never_falls_back,
                   .derivative = MYOPS_DERIVATIVE(rest_partial(p, i, g, "floor"), 0, kBoth),
                   .autocast = kUncast,
                   .sharding = Sharding::Elementwise,
                   .kills_aten = for_lowest_integer});
}

}  // namespace myops::pointwise
