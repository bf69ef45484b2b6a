// Defining an overload: its schema, tags and kernels.
#pragma once

#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include <string>

namespace myops {

// Where an overload puts its result.
enum class Form { Functional, InPlace, Out };

// The schema of `form`, from the functional one's name and arguments. The first argument is self.
std::string schema_of(Form form, const std::string& name, const std::string& overload,
                      const std::string& arguments);

// The name that users give an operator: "add" for myops::add_ too.
std::string operator_of(std::string dispatcher_name);

// Errors from torch's plumbing, such as a failed allocation, do not know their operator.
void name_operator_in(c10::Error& error, const c10::OperatorHandle& op);

using KernelMaker = std::function<torch::CppFunction()>;

// Defines `schema` and its transforms, with one kernel for CPU, CUDA, Meta and any further `keys`.
// The kernel sees conjugate and negative views as they are.
void define(torch::Library& library, const std::string& schema, const KernelMaker& kernel,
            std::vector<at::Tag> tags = {}, std::vector<c10::DispatchKey> keys = {});

// A kernel that works on the dispatcher's stack. It may change the stack only once it has
// succeeded, so that enable() can still hand a refused call to ATen.
template <class Body>
KernelMaker boxed(Body body) {
  struct Kernel final : c10::OperatorKernel {
    explicit Kernel(Body body) : body(std::move(body)) {}
    void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack* stack) {
      const size_t count = op.schema().arguments().size();
      try {
        at::Tensor result = body(torch::jit::last(*stack, count));
        torch::jit::drop(*stack, count);
        stack->emplace_back(std::move(result));
      } catch (c10::Error& error) {
        name_operator_in(error, op);
        throw;
      }
    }
    Body body;
  };
  return
      [body] { return torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(body)); };
}

using Arguments = c10::ArrayRef<c10::IValue>;

}  // namespace myops
