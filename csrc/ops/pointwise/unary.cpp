// The unary operators of core/functions.h, and round with decimals.
#include <cmath>

#include "ops/pointwise/operator.h"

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
    call.pass({std::pow(10.0, std::max(exponent, 0.0))});
  }
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
#define MYOPS_DEFINE_UNARY(name, Functor, rule, dtypes)                 \
  define_operator(library, {#name, 1, Function::Functor, dtypes, rule}, \
                  {{"Tensor self", "", "", "out"}});
  MYOPS_UNARY_OPERATORS(MYOPS_DEFINE_UNARY)
#undef MYOPS_DEFINE_UNARY
  define_operator(library, {"round", 1, Function::RoundScaled, kFloats, RoundingToDecimals},
                  {{"Tensor self, *, int decimals", "decimals", "decimals", "decimals_out"}});
}

}  // namespace myops::pointwise
