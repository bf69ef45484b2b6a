// What torch does around a kernel. `define` registers all of it for every overload.
#pragma once

#include "ops/common/definition.h"

namespace myops {

using Stack = torch::jit::Stack;

struct Overload {
  Overload(torch::Library& library, const c10::FunctionSchema& schema)
      : library(library),
        schema(schema),
        name(operator_of(schema.name())),
        form(!schema.is_mutable()                 ? Form::Functional
             : schema.arguments().back().is_out() ? Form::Out
                                                  : Form::InPlace) {}

  void implement(c10::DispatchKey key, torch::CppFunction kernel) const {
    library.impl(c10::toString(schema.operator_name()).c_str(),
                 torch::dispatch(key, std::move(kernel)));
  }

  // Registers body(op, keys, stack).
  template <class Body>
  void intercept(c10::DispatchKey key, Body body) const {
    struct Kernel final : c10::OperatorKernel {
      explicit Kernel(Body body) : body(std::move(body)) {}
      void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
        body(op, keys, *stack);
      }
      Body body;
    };
    implement(key,
              torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(std::move(body))));
  }

  torch::Library& library;
  const c10::FunctionSchema& schema;
  const std::string name;
  const Form form;
};

void register_autograd(const Overload& overload);
void register_functionalization(const Overload& overload);
void register_batching(const Overload& overload);
void register_autocast(const Overload& overload);

// Runs an in-place or out= call as its functional twin and a copy.
void mutate_through_functional(const c10::OperatorHandle& op, Stack& stack);

inline Arguments top_of(const Stack& stack, const c10::OperatorHandle& op) {
  return torch::jit::last(stack, op.schema().arguments().size());
}

// Calls visit(tensor) for each tensor among the arguments, also inside lists.
template <class Visit>
void each_tensor(Arguments arguments, const Visit& visit) {
  for (const c10::IValue& argument : arguments) {
    if (argument.isTensor() && argument.toTensor().defined()) visit(argument.toTensor());
    if (argument.isTensorList()) each_tensor(argument.toListRef(), visit);
  }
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
