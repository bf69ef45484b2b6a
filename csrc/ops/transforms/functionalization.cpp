// Compilers and vmap see an in-place or out= call as its functional twin followed by a copy, which
// is also right when the output aliases an input.
#include <ATen/EmptyTensor.h>

#include "ops/common/checks.h"
#include "ops/transforms/calls.h"

namespace myops {
namespace {

c10::OperatorHandle functional_twin(const c10::FunctionSchema& schema, size_t count) {
  const std::string own = operator_of(schema.name());
  const std::string name = "myops::" + (own == "normal" ? "normal_functional" : own);
  const auto same_type = [](const c10::Argument& a, const c10::Argument& b) {
    return *a.type() == *b.type();
  };
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& candidate : dispatcher.getAllOpNames()) {
    if (candidate.name != name) continue;
    const c10::OperatorHandle op = *dispatcher.findOp(candidate);
    const auto& arguments = op.schema().arguments();
    if (!op.schema().is_mutable() && arguments.size() == count &&
        std::equal(arguments.begin(), arguments.end(), schema.arguments().begin(), same_type)) {
      return op;
    }
  }
  TORCH_INTERNAL_ASSERT(false, schema.name(), " has no functional overload");
}

c10::OperatorHandle cached_twin(const c10::OperatorHandle& op, size_t count) {
  static std::mutex mutex;
  static std::unordered_map<c10::OperatorHandle, c10::OperatorHandle> twins;
  const std::lock_guard lock(mutex);
  const auto found = twins.find(op);
  return (found != twins.end() ? found
                               : twins.emplace(op, functional_twin(op.schema(), count)).first)
      ->second;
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

void mutate_through_functional(const c10::OperatorHandle& op, Stack& stack) {
  const Arguments arguments = top_of(stack, op);
  const bool is_out = op.schema().arguments().back().is_out();
  const at::Tensor target = (is_out ? arguments.back() : arguments.front()).toTensor();
  if (op.schema().name() == "myops::empty") {
    target.resize__symint(arguments[0].toSymIntVector());
    return replace_arguments(stack, op, target);
  }
  check_on_meta(op, arguments);
  const Arguments inputs = arguments.slice(0, arguments.size() - is_out);
  const at::Tensor result = call(cached_twin(op, inputs.size()), inputs.vec());
  MYOPS_CHECK(operator_of(op.schema().name()),
              is_out || known_equal(target.sym_sizes(), result.sym_sizes()), "output with shape ",
              target.sym_sizes(), " doesn't match the broadcast shape ", result.sym_sizes());
  if (!known_equal(target.sym_sizes(), result.sym_sizes()))
    target.resize__symint(result.sym_sizes());
  target.copy_(result);
  replace_arguments(stack, op, target);
}

void register_functionalization(const Overload& overload) {
  if (overload.form == Form::Functional || overload.name == "sspaddmm") return;
  overload.intercept(c10::DispatchKey::Functionalize,
                     [](const c10::OperatorHandle& op, c10::DispatchKeySet, Stack& stack) {
                       mutate_through_functional(op, stack);
                     });
}

}  // namespace myops
