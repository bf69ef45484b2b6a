// What torch does around a kernel. `define` registers it for every overload, as its record says.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "ops/record/record.h"

namespace myops {

struct Registrar {
  torch::Library& library;
  const Definition& definition;

  void implement(c10::DispatchKey key, torch::CppFunction kernel) const {
    library.impl(c10::toString(definition.op.operator_name()).c_str(),
                 torch::dispatch(key, std::move(kernel)));
  }

  // Registers body(keys, stack).
  template <class Body>
  void intercept(c10::DispatchKey key, Body body) const {
    struct Boxed final : c10::OperatorKernel {
      explicit Boxed(Body body) : body(std::move(body)) {}
      void operator()(const c10::OperatorHandle&, c10::DispatchKeySet keys, Stack* stack) {
        body(keys, *stack);
      }
      Body body;
    };
    implement(key,
              torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Boxed>(std::move(body))));
  }
};

void register_version_count(const Registrar& registrar);
void register_autograd(const Registrar& registrar);
void register_functionalization(const Registrar& registrar);
void register_batching(const Registrar& registrar);
void register_autocast(const Registrar& registrar);

// In backward or in forward mode.
bool needs_derivative(const at::Tensor& tensor);

// For a routed operator: a direct call that needs a transform raises.
void refuse_transforms(const Registrar& registrar);

// A MutationRule: the functional overload with the same arguments, and a copy.
void as_functional_and_copy(const Definition& own, Stack& stack);

// ATen's overload of the same name.
std::optional<c10::OperatorHandle> aten_twin(const c10::OperatorHandle& op);

// Call our operators through the dispatcher, so that every transform sees the call. Trailing
// arguments take their defaults.
at::Tensor call(const c10::OperatorHandle& op, Stack arguments);
at::Tensor call(const std::string& name, const char* overload, Stack arguments);

inline Arguments top_of(const Stack& stack, const c10::OperatorHandle& op) {
  return torch::jit::last(stack, op.schema().arguments().size());
}

// The arguments, with change(tensor) in place of each tensor.
template <class Change>
Stack with_tensors(Arguments arguments, const Change& change) {
  Stack changed(arguments.begin(), arguments.end());
  for (c10::IValue& argument : changed) {
    if (argument.isTensor() && argument.toTensor().defined())
      argument = change(argument.toTensor());
    if (!argument.isTensorList()) continue;
    c10::List<at::Tensor> list;
    for (const c10::IValue& element : argument.toListRef())
      list.push_back(change(element.toTensor()));
    argument = list;
  }
  return changed;
}

inline void replace_arguments(Stack& stack, const c10::OperatorHandle& op, at::Tensor result) {
  torch::jit::drop(stack, op.schema().arguments().size());
  stack.emplace_back(std::move(result));
}

}  // namespace myops
