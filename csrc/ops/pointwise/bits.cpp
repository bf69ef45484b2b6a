// The bitwise operators, and TH's lshift and rshift, which also scale floats.
#include "ops/pointwise/operator.h"

namespace myops::pointwise {
namespace {

void Wrapping(Call&) {}

void Shift(Call& call) {
  call.needs_exact_integers = true;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  for (const auto& [name, function] :
       {std::pair("bitwise_and", Function::BitAnd), std::pair("bitwise_or", Function::BitOr),
        std::pair("bitwise_xor", Function::BitXor)}) {
    define_operator(library, {name, 2, function, kBool | kIntegers | kWideUnsigned, Wrapping},
                    {kByTensor, kByScalar, kOfScalar});
  }
  const Signature by_count{kByScalar.arguments, "Tensor_Scalar", "Tensor_Scalar",
                           "Tensor_Scalar_out"};
  define_operator(library, {"bitwise_left_shift", 2, Function::ShiftLeft, kIntegers, Shift},
                  {kByTensor, by_count, kOfScalar});
  define_operator(library, {"bitwise_right_shift", 2, Function::ShiftRight, kIntegers, Shift},
                  {kByTensor, by_count, kOfScalar});
  define_operator(library, {"lshift", 2, Function::ShiftLeft, kReals, Shift},
                  {kByTensor, kByScalar});
  define_operator(library, {"rshift", 2, Function::ShiftRight, kReals, Shift},
                  {kByTensor, kByScalar});
}

}  // namespace myops::pointwise
