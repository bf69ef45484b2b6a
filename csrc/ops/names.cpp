// The overloads of cat and empty that take dimension names, where torch still has named tensors.
#include <torch/version.h>

#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 13
#include <ATen/EmptyTensor.h>
#include <ATen/NamedTensorUtils.h>

#include "ops/common/checks.h"
#include "ops/transforms/transforms.h"

namespace myops {
namespace {

void cat_by_name(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const size_t count = op.schema().arguments().size();
  Stack arguments = torch::jit::pop(*stack, count);
  const std::vector<at::Tensor> tensors = arguments[0].toTensorVector();
  MYOPS_CHECK_AS(ValueError, "cat", !tensors.empty(), "expected a non-empty list of Tensors");
  const std::vector<at::Dimname> names =
      at::namedinference::compute_cat_outnames(at::ITensorListRef(tensors).materialize());
  arguments[1] = at::dimname_to_position(tensors[0], arguments[1].toDimname());
  at::Tensor result;
  {
    const at::NoNamesGuard unnamed;
    result = call("myops::cat", count == 3 ? "out" : "", std::move(arguments));
  }
  stack->emplace_back(at::internal_set_names_inplace(result, names));
}

void empty_with_names(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  Stack arguments = torch::jit::pop(*stack, op.schema().arguments().size());
  std::optional<std::vector<at::Dimname>> names;
  if (!arguments[1].isNone()) {
    names.emplace();
    for (const c10::IValue& name : arguments[1].toListRef()) names->push_back(name.toDimname());
    // A stand-in has the names checked before `out` changes.
    at::Tensor stand_in =
        at::detail::empty_cpu(at::DimVector(arguments[0].toListRef().size(), 0), at::kByte);
    at::internal_set_names_inplace(stand_in, names);
  }
  arguments.erase(arguments.begin() + 1);
  at::Tensor result;
  {
    const at::NoNamesGuard unnamed;
    result = call("myops::empty", op.schema().is_mutable() ? "out" : "memory_format",
                  std::move(arguments));
  }
  stack->emplace_back(at::internal_set_names_inplace(result, names));
}

template <void (*Kernel)(const c10::OperatorHandle&, torch::jit::Stack*)>
void define_composite(torch::Library& library, const std::string& schema) {
  library.def(schema.c_str(), torch::CppFunction::makeFromBoxedFunction<Kernel>());
  library.impl(schema.substr(0, schema.find('(')).c_str(),
               torch::dispatch(c10::DispatchKey::Named, torch::CppFunction::makeFallthrough()));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(myops, library) {
  define_composite<cat_by_name>(library, "cat.names(Tensor[] tensors, Dimname dim) -> Tensor");
  define_composite<cat_by_name>(
      library, "cat.names_out(Tensor[] tensors, Dimname dim, *, Tensor(a!) out) -> Tensor(a!)");
  define_composite<empty_with_names>(
      library,
      "empty.names(int[] size, *, Dimname[]? names, ScalarType? dtype=None, Layout? layout=None, "
      "Device? device=None, "
      "bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor");
  define_composite<empty_with_names>(
      library,
      "empty.names_out(int[] size, *, Dimname[]? names, MemoryFormat? memory_format=None, "
      "Tensor(a!) out) -> Tensor(a!)");
}

}  // namespace myops
#endif
