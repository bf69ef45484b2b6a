// div, fmod and remainder.
#include "ops/pointwise/operator.h"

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

void WholeDivision(Call& call) {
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

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define_operator(library, {"div", 2, Function::Div, kInexact, TrueDivision},
                  {{"Tensor self, Tensor other", "Tensor", "Tensor", "out"},
                   {"Tensor self, Scalar other", "Scalar", "Scalar", "Scalar_out"}});
  define_operator(library, {"div", 2, Function::Div, kInexact, DivisionWithMode},
                  {{"Tensor self, Tensor other, *, str? rounding_mode", "Tensor_mode",
                    "Tensor_mode", "out_mode"},
                   {"Tensor self, Scalar other, *, str? rounding_mode", "Scalar_mode",
                    "Scalar_mode", "Scalar_mode_out"}});

  define_operator(library, {"fmod", 2, Function::Fmod, kReals, WholeDivision},
                  {kByTensor, kByScalar});
  define_operator(library, {"remainder", 2, Function::Remainder, kReals, WholeDivision},
                  {kByTensor, kByScalar, kOfScalar});
}

}  // namespace myops::pointwise
