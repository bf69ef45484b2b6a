// clamp, maximum and minimum.
#include "ops/pointwise/family.h"

namespace myops::pointwise {
namespace {

// An integer bound outside the dtype's range is fine unless it becomes the result.
void check_bounds_fit(const Call& call, const Input* low, const Input* high) {
  const auto lies_beyond = [&](const Input* bound, int side) {
    return bound && bound->is_constant && bound->value.re * side > 0 &&
           !holds(*dtype_of(call.type), bound->value);
  };
  MYOPS_CHECK_FITS(
      call.name,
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

void Extreme(Call& call) {
  MYOPS_CHECK(call.name, !at::isComplexType(call.type), call.name,
              " not implemented for complex tensors.");
  const bool is_maximum = call.function == Function::Maximum;
  if (call.type == at::kBool)
    call.function = is_maximum ? Function::LogicalOr : Function::LogicalAnd;
  if (set_of(call.type) != kIntegers) return;
  call.needs_exact_integers = true;
  for (const Input& bound : call.operands)
    check_bounds_fit(call, is_maximum ? &bound : nullptr, is_maximum ? nullptr : &bound);
}

Tensor clamp_partial(const SavedCall& p, size_t i, const Tensor& g) {
  const Tensor& x = p.tensor(0);
  const c10::IValue &low = p.arguments[1], &high = p.arguments[2];
  Tensor passes;
  if (i == 0) {
    const auto above = [&] { return low.isTensor() ? x.ge(low.toTensor()) : x.ge(low.toScalar()); };
    const auto below = [&] {
      return high.isTensor() ? x.le(high.toTensor()) : x.le(high.toScalar());
    };
    passes = low.isNone() ? below() : high.isNone() ? above() : above().logical_and(below());
  } else if (i == 1) {
    passes = high.isNone() ? x.lt(p.tensor(1))
                           : x.lt(p.tensor(1)).logical_and(p.tensor(1).lt(p.tensor(2)));
  } else {
    passes = low.isNone() ? x.gt(p.tensor(2))
                          : x.gt(p.tensor(2)).logical_or(p.tensor(2).lt(p.tensor(1)));
  }
  return unless(passes.logical_not(), g);
}

// The operands of a tie get half each.
template <Function Which>
Tensor extreme_partial(const SavedCall& p, size_t i, const Tensor& g) {
  const Tensor &own = p.tensor(i), &other = p.tensor(1 - i);
  return unless(Which == Function::Maximum ? own.lt(other) : own.gt(other),
                times(g, 0.5).where(own.eq(other), g));
}

template <Function Which>
Elementwise extreme(const char* name) {
  return {.name = name,
          .variants = {{{2, Which, kBool | kReals, Extreme},
                        {{kByTensor.arguments, "", nullptr, "out"}}}},
          .validation = kCorrectlyRounded,
          .fallback = never_falls_back,
          .derivative = elementwise({kBoth, kBoth}, extreme_partial<Which>),
          .autocast = kUncast,
          .sharding = Sharding::Elementwise};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define(library,
         {.name = "clamp",
          .variants = {{{3, Function::Clamp, kReals, Clamping},
                        {{"Tensor self, Scalar? min=None, Scalar? max=None", "", "", "out"},
                         {"Tensor self, Tensor? min=None, Tensor? max=None", "Tensor", "Tensor",
                          "Tensor_out"}}}},
          .validation = kCorrectlyRounded,
          .fallback = never_falls_back,
          .derivative = elementwise({kAll, kAll, kAll}, clamp_partial),
          .autocast = kUncast,
          .sharding = Sharding::Elementwise});
  define(library, extreme<Function::Maximum>("maximum"));
  define(library, extreme<Function::Minimum>("minimum"));
}

}  // namespace myops::pointwise
