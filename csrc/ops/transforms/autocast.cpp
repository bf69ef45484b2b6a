// Autocast: converts the arguments as the record says.
#include <ATen/autocast_mode.h>

#include "ops/transforms/transforms.h"

namespace myops {
namespace {

void register_cast(const Registrar& registrar, at::DeviceType device, Cast cast) {
  if (cast == Cast::None) return;
  const c10::DispatchKey key = at::autocast::get_autocast_dispatch_key_from_device_type(device);
  registrar.intercept(key, [=, op = registrar.definition.op](c10::DispatchKeySet, Stack& stack) {
    const c10::impl::ExcludeDispatchKeyGuard guard(key);
    at::ScalarType type =
        cast == Cast::Float32 ? at::kFloat : at::autocast::get_autocast_dtype(device);
    if (cast == Cast::Widest) {
      each_tensor(top_of(stack, op), [&](const at::Tensor& tensor) {
        type = at::autocast::prioritize(type, tensor, device);
      });
    }
    Stack converted = with_tensors(top_of(stack, op), [&](const at::Tensor& tensor) {
      return at::autocast::cached_cast(type, tensor, device);
    });
    op.callBoxed(converted);
    replace_arguments(stack, op, converted.back().toTensor());
  });
}

}  // namespace

void register_autocast(const Registrar& registrar) {
  const Definition& own = registrar.definition;
  const auto& arguments = own.op.schema().arguments();
  const bool names_its_dtype =
      std::any_of(arguments.begin(), arguments.end(), [](const c10::Argument& argument) {
        return argument.real_type()->kind() == c10::TypeKind::ScalarTypeType;
      });
  if (own.form != Form::Functional || names_its_dtype) return;
  register_cast(registrar, at::kCPU, own.record.transforms->autocast.cpu);
  register_cast(registrar, at::kCUDA, own.record.transforms->autocast.cuda);
}

}  // namespace myops
