#include "override/policy.h"

#include <ATen/Context.h>
#include <torch/version.h>

#include "ops/backends/backend.h"
#include "ops/common/allocation.h"
#include "ops/common/product.h"
#include "ops/transforms/transforms.h"
#include "override/processor.h"

namespace myops {
namespace {

constexpr Reason kNoKernel = "no kernel for this device";

// Settings that ask for a search or a shortcut which only ATen has.
Reason for_blas_settings(const Record& record, at::ScalarType type) {
  if (record.family != Family::Product || c10::isIntegralType(type, true)) return nullptr;
  if (type == at::kHalf && at::globalContext().allowFP16AccumulationCuBLAS())
    return "allow_fp16_accumulation is set";
  return cuda_backend() && cuda_backend()->tunes_products() ? "TunableOp is enabled" : nullptr;
}

// A tensor that our kernels would misread.
bool is_foreign(const at::Tensor& tensor) {
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 13
  if (tensor.has_names()) return true;
#endif
  return tensor._is_zerotensor();
}

const Definition* definition_of(const std::string& name) {
  for (const Operator& own : operators()) {
    for (const Definition& definition : own.definitions) {
      if (c10::toString(definition.op.operator_name()) == name) return &definition;
    }
  }
  return nullptr;
}

c10::IValue on_meta(const c10::IValue& argument) {
  if (argument.isList() && argument.toListRef().size() > 0 && argument.toListRef()[0].isTensor()) {
    std::vector<at::Tensor> tensors;
    for (const c10::IValue& item : argument.toListRef())
      tensors.push_back(on_meta(item).toTensor());
    return tensors;
  }
  if (!argument.isTensor()) return argument;
  const at::Tensor& tensor = argument.toTensor();
  return allocate(tensor.sym_sizes(), tensor.sym_strides(), tensor.scalar_type(), at::kMeta);
}

// The kernel's own verdict, as far as it does not depend on elements.
Reason refusal_of(const Definition& own, Arguments arguments) {
  if (own.record.family == Family::SparseProduct) return nullptr;
  bool is_strided = true;
  each_tensor(arguments,
              [&](const at::Tensor& tensor) { is_strided &= tensor.layout() == at::kStrided; });
  if (!is_strided) return "a tensor is not strided";
  Attempt attempt;
  return own.try_to_run(c10::fmap(arguments, on_meta), attempt);
}

// An empty list comes as an empty tuple.
Stack with_empty_lists(Arguments given, const c10::FunctionSchema& schema) {
  TORCH_CHECK_TYPE(given.size() == schema.arguments().size(), "myops: expected the arguments of ",
                   schema);
  Stack arguments = given.vec();
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i].isTuple()) continue;
    const bool has_tensors = *schema.arguments()[i].type() == *c10::ListType::ofTensors();
    arguments[i] = has_tensors ? c10::IValue(c10::List<at::Tensor>()) : c10::List<int64_t>();
  }
  return arguments;
}

// The stack has the arguments of `fallback_reason`. A described processor has every kernel.
void explain_call(const c10::OperatorHandle&, Stack* stack) {
  const Stack given = torch::jit::pop(*stack, 6);
  const Definition* own = definition_of(given[0].toStringRef());
  TORCH_CHECK_VALUE(own && replaced_by(*own), "myops: ", given[0], " replaces nothing in ATen");
  const Stack arguments = with_empty_lists(given[1].toListRef(), own->op.schema());
  const at::Device device = given[2].toDevice();
  const bool is_described = !given[4].isNone();
  const Processor processor =
      is_described ? processor_with(given[4].to<std::vector<std::string>>()) : this_processor();
  const bool is_built = device.is_cpu() || (device.is_cuda() && (is_described || cuda_backend()));
  Circumstances circumstances{processor, device.is_cuda(), given[3].toBool()};
  circumstances.allows_int16 |= given[5].toBool() && !is_batch_invariant();
  if (device.is_cuda() && !is_described) circumstances.gpu = device;
  Reason reason = is_built ? decide(own->record, arguments, circumstances).reason : kNoKernel;
  if (!reason) reason = refusal_of(*own, arguments);
  stack->push_back(reason ? c10::IValue(reason) : c10::IValue());
}

// For compiled code, where only a product's values can say whose kernel it should have.
void multiply_by_policy(const c10::OperatorHandle&, Stack* stack) {
  const Stack given = torch::jit::pop(*stack, 3);
  const Definition* ours = definition_of(given[0].toStringRef());
  const auto theirs = ours ? replaced_by(*ours) : std::nullopt;
  TORCH_CHECK_VALUE(
      theirs && ours->form == Form::Functional && ours->record.family == Family::Product,
      "myops: ", given[0], " is none of ATen's products");
  Stack arguments = given[1].toListRef().vec();
  for (const c10::IValue& number : given[2].toListRef()) arguments.push_back(number);
  ours->op.schema().checkAndNormalizeInputs(arguments);
  const bool falls_back = decide(ours->record, arguments, {this_processor(), false, false}).reason;
  (falls_back ? *theirs : ours->op).callBoxed(&arguments);
  stack->push_back(std::move(arguments.front()));
}

}  // namespace

bool decomposes(const c10::OperatorHandle& op) {
  return op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) &&
         !op.hasKernelForDispatchKey(c10::DispatchKey::CPU);
}

std::optional<c10::OperatorHandle> replaced_by(const Definition& own) {
  const auto twin = own.record.routing.taken == Taken::Never ? std::nullopt : aten_twin(own.op);
  // A public operator's decomposition reaches us through its parts, which is as good.
  return twin && own.record.transforms && decomposes(*twin) ? std::nullopt : twin;
}

Decision decide(const Record& record, Arguments arguments, const Circumstances& circumstances) {
  const Routing& routing = record.routing;
  Decision decision{at::ScalarType::Undefined, nullptr};
  bool has_dims = false;
  each_tensor(arguments, [&](const at::Tensor& tensor) {
    if (decision.reason) return;
    const at::ScalarType type = tensor.scalar_type();
    if (!(set_of(type) & routing.dtypes)) {
      decision = {type, kUnsupportedDtype};
    } else if (is_foreign(tensor)) {
      decision = {type, "a tensor has names, or stands for zeros"};
    } else if (!has_dims && (tensor.dim() > 0 || decision.type == at::ScalarType::Undefined)) {
      decision.type = type;
      has_dims = tensor.dim() > 0;
    }
  });
  if (decision.reason) return decision;
  if (!circumstances.is_on_cuda) {
    const FallbackRule fallback = is_batch_invariant() ? never_falls_back : routing.fallback;
    return {decision.type, fallback({arguments, decision.type, circumstances.processor,
                                     circumstances.allows_int16})};
  }
  if (record.devices == Devices::Cpu) return {decision.type, kNoKernel};
  const bool is_taken =
      circumstances.takes_all_cuda || (set_of(decision.type) & routing.dtypes_on_cuda);
  if (!is_taken) return {decision.type, "not measured on a GPU; cuda=True takes it"};
  if (const Reason reason = for_blas_settings(record, decision.type))
    return {decision.type, reason};
  const bool lacks_code = circumstances.gpu && !cuda_backend()->runs_on(*circumstances.gpu);
  return {decision.type, lacks_code ? "the build has no code for this GPU" : nullptr};
}

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  library.def(
      "fallback_reason(str overload, Any[] arguments, Device device, bool cuda, str[]? features, "
      "bool int16=False) "
      "-> str?",
      torch::CppFunction::makeFromBoxedFunction<explain_call>());
  library.def("product_by_policy(str overload, Tensor[] tensors, Scalar[] numbers) -> Tensor",
              torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd,
                              torch::CppFunction::makeFromBoxedFunction<multiply_by_policy>()));
  library.def("depends_on_values() -> str", [] { return std::string(kDependsOnValues); });
  // The compile backend asks while torch's tracing modes are on.
  library.impl("fallback_reason",
               torch::dispatch(c10::DispatchKey::Python, torch::CppFunction::makeFallthrough()));
}

}  // namespace myops
