// What defines an elementwise operator, and a call of one.
#pragma once

#include "core/pointwise.h"
#include "ops/common/checks.h"
#include "ops/common/definition.h"

namespace myops::pointwise {

// Sets of dtypes.
enum DTypes : unsigned {
  kBool = 1,
  kIntegers = 2,
  kWideUnsigned = 4,  // uint16, uint32 and uint64
  kFloats = 8,
  kComplex = 16,
  kInexact = kFloats | kComplex,
  kReals = kIntegers | kFloats,
  kNumbers = kIntegers | kInexact,
  kEverything = kBool | kWideUnsigned | kNumbers,
};

struct Input {
  const at::Tensor* tensor = nullptr;
  at::ScalarType type = at::ScalarType::Undefined;
  bool is_constant = false;  // a number, or a CPU tensor without dimensions
  Number value;
};

struct Call {
  const char* name;
  Form form;
  Arguments arguments;
  c10::SmallVector<Input, kMaxInputs> operands;  // give the result its shape and dtype
  c10::SmallVector<Input, kMaxInputs> inputs;    // of the function: at first the operands

  // The rule may change these.
  Function function;
  unsigned dtypes;
  at::ScalarType type;                             // promoted; the inputs are converted to it
  std::optional<at::ScalarType> result_type = {};  // if another
  bool casts_out = true;                           // whether out= may have another dtype
  bool numbers_shape_strides = true;               // ATen makes tensors of them, so they count
  bool is_contiguous = false;                      // whatever the operands' strides
  bool needs_exact_integers = false;               // a constant may not be wrapped or rounded
  bool refuses_zero_divisor = false;

  void pass(const Number& constant) { inputs.push_back({nullptr, type, true, constant}); }
  bool is_integral() const { return at::isIntegralType(type, /*includeBool=*/true); }
  void promote_to_float() {
    if (is_integral()) type = c10::get_default_dtype_as_scalartype();
  }
};

// Checks a call and adapts it to its arguments.
using Rule = void (*)(Call&);

struct Operator {
  const char* name;
  int operands;  // the leading arguments: tensors, numbers or None
  Function function;
  unsigned dtypes;
  Rule rule;
};

// The overload names of one signature's forms; null where it lacks the form.
struct Signature {
  const char* arguments;
  const char* functional;
  const char* in_place;
  const char* out;
};

constexpr Signature kByTensor{"Tensor self, Tensor other", "Tensor", "Tensor", "Tensor_out"};
constexpr Signature kByScalar{"Tensor self, Scalar other", "Scalar", "Scalar", "Scalar_out"};
constexpr Signature kOfScalar{"Scalar self, Tensor other", "Scalar_Tensor", nullptr,
                              "Scalar_Tensor_out"};

void define_operator(torch::Library& library, const Operator& op,
                     c10::ArrayRef<Signature> signatures);

// Promotes the operands of `call`, applies the rule, checks everything and computes the result.
at::Tensor run(const Operator& op, Form form, Arguments arguments);

inline void ToFloat(Call& call) {
  call.promote_to_float();
}

inline void SameType(Call& call) {
  call.casts_out = false;
}

// Helpers of rules.
void check_coefficient_kind(const Call& call, const char* argument, const at::Scalar& scalar);

}  // namespace myops::pointwise
