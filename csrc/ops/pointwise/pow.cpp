#include "ops/pointwise/operator.h"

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
  if (value.is_zero() || value.is_one()) call.dtypes = kEverything;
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

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define_operator(
      library, {"pow", 2, Function::Pow, kNumbers, Power},
      {{"Tensor self, Tensor exponent", "Tensor_Tensor", "Tensor", "Tensor_Tensor_out"}});
  define_operator(
      library, {"pow", 2, Function::Pow, kNumbers, PowerByNumber},
      {{"Tensor self, Scalar exponent", "Tensor_Scalar", "Scalar", "Tensor_Scalar_out"}});
  define_operator(library, {"pow", 2, Function::Pow, kNumbers, PowerOfNumber},
                  {{"Scalar self, Tensor exponent", "Scalar", nullptr, "Scalar_out"}});
}

}  // namespace myops::pointwise
