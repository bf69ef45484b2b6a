// Routed operators run below ATen's transforms, and have none of their own.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/grad_mode.h>

#include "ops/transforms/transforms.h"

namespace myops {
namespace {

using Key = c10::DispatchKey;

void check_unneeded(const Definition& own, bool is_needed, const char* what) {
  MYOPS_CHECK_AS(NotImplementedError, own.record.name, !is_needed, "a routed operator has no ",
                 what, " of its own. Call torch's operator under myops.enable() instead.");
}

}  // namespace

std::optional<c10::OperatorHandle> aten_twin(const c10::OperatorHandle& op) {
  const c10::OperatorName& own = op.operator_name();
  return c10::Dispatcher::singleton().findSchema(
      {"aten" + own.name.substr(own.name.find(':')), own.overload_name});
}

bool needs_derivative(const at::Tensor& tensor) {
  return (tensor.requires_grad() && at::GradMode::is_enabled()) || tensor._fw_grad(0).defined();
}

void refuse_transforms(const Registrar& registrar) {
  const Definition& own = registrar.definition;
  registrar.intercept(Key::Autograd, [&own](c10::DispatchKeySet keys, Stack& stack) {
    each_tensor(top_of(stack, own.op), [&](const at::Tensor& tensor) {
      check_unneeded(own, needs_derivative(tensor), "derivative");
    });
    const at::AutoDispatchBelowAutograd guard;
    own.op.redispatchBoxed(keys & c10::after_autograd_keyset, &stack);
  });
  registrar.intercept(Key::FuncTorchBatched, [&own](c10::DispatchKeySet, Stack&) {
    check_unneeded(own, true, "vmap rule");
  });
  const auto twin = aten_twin(own.op);
  for (Key key : {Key::AutocastCPU, Key::AutocastCUDA}) {
    if (!twin || !twin->hasKernelForDispatchKey(key)) continue;
    registrar.intercept(
        key, [&own](c10::DispatchKeySet, Stack&) { check_unneeded(own, true, "autocast rule"); });
  }
}

}  // namespace myops
