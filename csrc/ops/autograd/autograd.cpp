// The Autograd kernel of every overload: records the call for backward, and computes its tangent.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/real.h>
#include <torch/csrc/autograd/VariableTypeUtils.h>

#include "ops/autograd/backward.h"
#include "ops/transforms/transforms.h"

namespace myops::autograd {
namespace {

using at::Tensor;

// torch 2.11 holds nodes by shared_ptr, later versions by intrusive_ptr.
using NodePointer = decltype(engine::Edge::function);

template <class T, class Pointer = NodePointer, class... Given>
auto make_node(Given&&... given) {
  if constexpr (std::is_same_v<Pointer, std::shared_ptr<engine::Node>>) {
    return std::make_shared<T>(std::forward<Given>(given)...);
  } else {
    return c10::make_intrusive<T>(std::forward<Given>(given)...);
  }
}

SavedCall saved_call_of(Arguments arguments) {
  SavedCall call;
  for (const c10::IValue& argument : arguments) {
    for (const c10::IValue& value :
         argument.isTensorList() ? argument.toListRef() : Arguments(argument)) {
      call.arguments.push_back(value.isTensor() && !is_tensor(value) ? c10::IValue() : value);
      call.sizes.emplace_back(is_tensor(value) ? value.toTensor().sym_sizes()
                                               : c10::SymIntArrayRef());
    }
  }
  return call;
}

// Forward mode: takes the arguments apart before the call, and sets the tangent after it.
class Tangents {
 public:
  Tangents(const Definition& own, SavedCall call)
      : derivative_(derivative_of(own.record)), form_(own.form), call_(std::move(call)) {
    for (c10::IValue& argument : call_.arguments) {
      tangents_.push_back(is_tensor(argument) ? argument.toTensor()._fw_grad(0) : Tensor());
      if (!is_tensor(argument)) continue;
      if (tangents_.back().defined()) argument = argument.toTensor()._fw_primal(0);
      // Any of them may be an alias of self, and what self held is needed afterwards.
      if (form_ != Form::InPlace) continue;
      argument = argument.toTensor().clone();
      if (tangents_.back().defined()) tangents_.back() = tangents_.back().clone();
    }
  }

  void attach_to(const Tensor& result) {
    const Tensor old = result._fw_grad(0);
    call_.result = old.defined() ? result._fw_primal(0) : result;
    call_.type = result.scalar_type();
    Tensor tangent = derivative_.forward(call_, tangents_);
    if (tangent.is_complex() && !result.is_complex()) tangent = at::real(tangent);
    if (old.defined()) {
      old.copy_(tangent);
    } else {
      // The copy keeps a later in-place change of the result away from an argument's tangent.
      result._set_fw_grad(tangent.expand_as(result).to(call_.type, false, /*copy=*/true), 0,
                          form_ == Form::InPlace);
    }
  }

 private:
  const Derivative& derivative_;
  const Form form_;
  SavedCall call_;
  std::vector<Tensor> tangents_;
};

void run_below_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack& stack) {
  const at::AutoDispatchBelowAutograd guard;
  op.redispatchBoxed(keys & c10::after_autograd_keyset, &stack);
}

void run(const Definition& own, c10::DispatchKeySet keys, Stack& stack) {
  const c10::OperatorHandle& op = own.op;
  const Arguments arguments = top_of(stack, op);
  const bool may_record = at::GradMode::is_enabled();
  bool records = false, has_tangent = false;
  each_tensor(arguments, [&](const Tensor& tensor) {
    records = records || (may_record && tensor.requires_grad());
    has_tangent = has_tangent || tensor._fw_grad(0).defined();
  });
  if (!records && !has_tangent) return run_below_autograd(op, keys, stack);

  MYOPS_CHECK(own.record.name, !records || own.form != Form::Out,
              "functions with out=... arguments don't support automatic differentiation, but one "
              "of the arguments requires grad.");
  MYOPS_CHECK_AS(NotImplementedError, own.record.name, own.form != Form::Out,
                 "forward AD is not supported with out=");
  const Tensor overwritten = own.form == Form::InPlace ? arguments[0].toTensor() : Tensor();
  if (overwritten.defined()) engine::check_inplace(overwritten, records);
  std::optional<Tangents> tangents;
  if (has_tangent) tangents.emplace(own, saved_call_of(arguments));
  decltype(make_node<Backward>(own, SavedCall())) node;
  if (records) {
    node = make_node<Backward>(own, saved_call_of(arguments));
    node->save_arguments(overwritten);
  }

  run_below_autograd(op, keys, stack);
  if (overwritten.defined()) stack.back() = overwritten;
  const Tensor& result = stack.back().toTensor();
  if (!engine::isDifferentiableType(result.scalar_type())) return;
  if (node && overwritten.defined()) engine::rebase_history(result, node);
  if (node && !overwritten.defined()) engine::set_history(result, node);
  if (tangents) tangents->attach_to(result);
  if (node) node->save_result(result);
}

void count_version(const Definition& own, c10::DispatchKeySet keys, Stack& stack) {
  const c10::OperatorHandle& op = own.op;
  const Tensor written =
      (own.form == Form::Out ? stack.back() : top_of(stack, op).front()).toTensor();
  MYOPS_CHECK(own.record.name, !written.is_inference() || c10::InferenceMode::is_enabled(),
              "Inplace update to inference tensor outside InferenceMode is not allowed.");
  {
    const at::AutoDispatchBelowADInplaceOrView guard;
    op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, &stack);
  }
  engine::increment_version(written);
  stack.back() = written;
}

}  // namespace

}  // namespace myops::autograd

namespace myops {

void register_autograd(const Registrar& registrar) {
  registrar.intercept(c10::DispatchKey::Autograd,
                      [&own = registrar.definition](c10::DispatchKeySet keys, Stack& stack) {
                        autograd::run(own, keys, stack);
                      });
}

void register_version_count(const Registrar& registrar) {
  if (registrar.definition.form == Form::Functional) return;
  registrar.intercept(c10::DispatchKey::ADInplaceOrView,
                      [&own = registrar.definition](c10::DispatchKeySet keys, Stack& stack) {
                        autograd::count_version(own, keys, stack);
                      });
}

}  // namespace myops
