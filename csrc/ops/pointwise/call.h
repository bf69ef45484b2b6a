// A call of an elementwise operator.
#pragma once

#include "core/pointwise.h"
#include "ops/common/checks.h"
#include "ops/record/kernel.h"

namespace myops::pointwise {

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

  // An Adapter may change these.
  Function function;
  unsigned dtypes;
  at::ScalarType type;                             // promoted; the inputs are converted to it
  std::optional<at::ScalarType> result_type = {};  // if another
  bool casts_out = true;                           // whether out= may have another dtype
  bool numbers_shape_strides = true;               // ATen makes tensors of them, so they count
  bool is_contiguous = false;                      // whatever the operands' strides
  bool needs_exact_integers = false;               // a constant may not be wrapped or rounded
  bool refuses_zero_divisor = false;
  bool may_not_fit = false;  // an integer result is computed wider, and must not wrap

  void pass(const Number& constant) { inputs.push_back({nullptr, type, true, constant}); }
  bool is_integral() const { return at::isIntegralType(type, /*includeBool=*/true); }
  void promote_to_float() {
    if (is_integral()) type = c10::get_default_dtype_as_scalartype();
  }
};

// Checks a call and adapts it to its arguments.
using Adapter = void (*)(Call&);

inline void ToFloat(Call& call) {
  call.promote_to_float();
}

inline void SameType(Call& call) {
  call.casts_out = false;
}

inline void AsItIs(Call&) {}

// Helpers of adapters.
void check_coefficient_kind(const Call& call, const char* argument, const at::Scalar& scalar);
Number coefficient_at(const Call& call, int index, const char* argument);

}  // namespace myops::pointwise
