// Compilers and vmap see an in-place or out= call as its functional twin followed by a copy, which
// is also right when the output aliases an input.
#include <ATen/EmptyTensor.h>

#include "ops/transforms/transforms.h"

namespace myops {
namespace {

const c10::OperatorHandle& functional_twin(const Definition& own, size_t count) {
  const auto same_type = [](const c10::Argument& a, const c10::Argument& b) {
    return *a.type() == *b.type();
  };
  const auto holder = std::find_if(operators().begin(), operators().end(),
                                   [&](const Operator& op) { return &op.record == &own.record; });
  for (const Definition& candidate : holder->definitions) {
    const auto& arguments = candidate.op.schema().arguments();
    if (candidate.form == Form::Functional && arguments.size() == count &&
        std::equal(arguments.begin(), arguments.end(), own.op.schema().arguments().begin(),
                   same_type)) {
      return candidate.op;
    }
  }
  TORCH_INTERNAL_ASSERT(false, own.op.schema().name(), " has no functional overload");
}

// Tracing must refuse what the kernel would.
void check_on_meta(const c10::OperatorHandle& op, Arguments arguments) {
  const c10::impl::ExcludeDispatchKeyGuard plain(
      c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER,
                          c10::DispatchKey::EndOfFunctionalityKeys) -
      c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect));
  Stack stand_ins = with_tensors(arguments, [](const at::Tensor& tensor) -> at::Tensor {
    return at::detail::empty_strided_symint_meta(tensor.sym_sizes(), tensor.sym_strides(),
                                                 tensor.scalar_type());
  });
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::Meta), &stand_ins);
}

}  // namespace

at::Tensor call(const c10::OperatorHandle& op, Stack arguments) {
  const auto& declared = op.schema().arguments();
  while (arguments.size() < declared.size())
    arguments.push_back(*declared[arguments.size()].default_value());
  op.callBoxed(arguments);
  return std::move(arguments.back()).toTensor();
}

at::Tensor call(const std::string& name, const char* overload, Stack arguments) {
  return call(c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), overload),
              std::move(arguments));
}

void as_functional_and_copy(const Definition& own, Stack& stack) {
  const c10::OperatorHandle& op = own.op;
  const Arguments arguments = top_of(stack, op);
  const bool is_out = own.form == Form::Out;
  const at::Tensor target = (is_out ? arguments.back() : arguments.front()).toTensor();
  check_on_meta(op, arguments);
  const Arguments inputs = arguments.slice(0, arguments.size() - is_out);
  const at::Tensor result = call(functional_twin(own, inputs.size()), inputs.vec());
  MYOPS_CHECK(own.record.name, is_out || known_equal(target.sym_sizes(), result.sym_sizes()),
              "output with shape ", target.sym_sizes(), " doesn't match the broadcast shape ",
              result.sym_sizes());
  if (!known_equal(target.sym_sizes(), result.sym_sizes()))
    target.resize__symint(result.sym_sizes());
  target.copy_(result);
  replace_arguments(stack, op, target);
}

void register_functionalization(const Registrar& registrar) {
  const Definition& own = registrar.definition;
  if (own.form == Form::Functional || !own.record.transforms->mutation) return;
  registrar.intercept(c10::DispatchKey::Functionalize, [&own](c10::DispatchKeySet, Stack& stack) {
    own.record.transforms->mutation(own, stack);
  });
}

}  // namespace myops
