#include "ops/common/definition.h"

#include <torch/version.h>

#include "ops/backends/backend.h"
#include "ops/transforms/transforms.h"

namespace myops {
namespace {

void lacks_cuda(const c10::OperatorHandle& op, torch::jit::Stack*) {
  refuse_cuda("myops." + operator_of(op.schema().name()));
}

}  // namespace

std::string operator_of(std::string name) {
  name.erase(0, name.rfind(':') + 1);
  if (name == "normal_functional") return "normal";
  if (name.back() == '_') name.pop_back();
  return name;
}

void name_operator_in(c10::Error& error, const c10::OperatorHandle& op) {
  if (error.msg().rfind("myops.", 0) != 0)
    error.add_context("in myops." + operator_of(op.schema().name()));
}

std::string schema_of(Form form, const std::string& name, const std::string& overload,
                      const std::string& arguments) {
  const std::string head =
      name + (form == Form::InPlace ? "_" : "") + (overload.empty() ? "" : "." + overload) + "(";
  switch (form) {
    case Form::Functional:
      return head + arguments + ") -> Tensor";
    case Form::InPlace:
      return head + "Tensor(a!)" + arguments.substr(arguments.find(' ')) + ") -> Tensor(a!)";
    case Form::Out:
      break;
  }
  const bool has_keywords = arguments.find('*') != std::string::npos;
  return head + arguments + (has_keywords ? "" : ", *") + ", Tensor(a!) out) -> Tensor(a!)";
}

void define(torch::Library& library, const std::string& text, const KernelMaker& kernel,
            std::vector<at::Tag> tags, std::vector<c10::DispatchKey> keys) {
  using Key = c10::DispatchKey;
  const c10::FunctionSchema schema = torch::schema(text.c_str());
  const Overload overload(library, schema);
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 13
  // Not Tag::out: Inductor would call the out= overloads for functional ones, and gets their
  // keywords and symbolic sizes wrong. Our own Functionalize kernels need neither tag.
  if (overload.form == Form::InPlace) tags.push_back(at::Tag::inplace);
#endif
  tags.push_back(at::Tag::pt2_compliant_tag);
  library.def(c10::FunctionSchema(schema), std::as_const(tags));

  keys.insert(keys.end(), {Key::CPU, Key::CUDA, Key::Meta});
  for (Key key : keys) {
    const bool is_missing =
        c10::toBackendComponent(key) == c10::BackendComponent::CUDABit && !cuda_backend();
    overload.implement(
        key, is_missing ? torch::CppFunction::makeFromBoxedFunction<lacks_cuda>() : kernel());
  }
  for (Key key : {Key::Conjugate, Key::Negative})
    overload.implement(key, torch::CppFunction::makeFallthrough());
  register_autograd(overload);
  register_functionalization(overload);
  register_batching(overload);
  register_autocast(overload);
}

}  // namespace myops

TORCH_LIBRARY(myops, library) {
  (void)library;  // each family adds its own operators
}
