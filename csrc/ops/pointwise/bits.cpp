// The bitwise operators, and TH's lshift and rshift, which also scale floats.
#include "ops/pointwise/family.h"

namespace myops::pointwise {
namespace {

template <Function OfBools>
void Bitwise(Call& call) {
  if (call.type == at::kBool) call.function = OfBools;
}

void Shift(Call& call) {
  call.needs_exact_integers = true;
}

Elementwise of_integers(const char* name, Computation computation, Signature by_number) {
  return {name,
          {{computation, {kByTensor, by_number, kOfScalar}}},
          kCorrectlyRounded,
          never_falls_back,
          std::nullopt,
          kUncast,
          Sharding::Elementwise};
}

Elementwise scaling(const char* name, Function function, Derivative derivative) {
  return {name,
          {{{2, function, kReals, Shift}, {kByTensor, kByScalar}}},
          within(1),
          never_falls_back,
          derivative,
          kUncast,
          Sharding::Elementwise};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  using F = Function;
  constexpr unsigned kBits = kBool | kIntegers | kWideUnsigned;
  constexpr Signature kByCount{kByScalar.arguments, "Tensor_Scalar", "Tensor_Scalar",
                               "Tensor_Scalar_out"};
  // clang-format off
  for (const Elementwise& record : {
      of_integers("bitwise_and", {2, F::BitAnd, kBits, Bitwise<F::LogicalAnd>}, kByScalar),
      of_integers("bitwise_or", {2, F::BitOr, kBits, Bitwise<F::LogicalOr>}, kByScalar),
      of_integers("bitwise_xor", {2, F::BitXor, kBits, Bitwise<F::LogicalXor>}, kByScalar),
      of_integers("bitwise_left_shift", {2, F::ShiftLeft, kIntegers, Shift}, kByCount),
      of_integers("bitwise_right_shift", {2, F::ShiftRight, kIntegers, Shift}, kByCount),
      scaling("lshift", F::ShiftLeft,
              MYOPS_DERIVATIVE(i == 0 ? apply("lshift", g, p.arguments[1]) : times(times(g, y), M_LN2),
                               kSecond, kResult)),
      scaling("rshift", F::ShiftRight,
              MYOPS_DERIVATIVE(i == 0 ? apply("rshift", g, p.arguments[1]) : times(times(g, y), -M_LN2),
                               kSecond, kResult)),
  }) define(library, record);
  // clang-format on
}

}  // namespace myops::pointwise
