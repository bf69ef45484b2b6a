// ATen's autocast policy for each operator. match follows cdist.
#include <ATen/autocast_mode.h>

#include "ops/transforms/transforms.h"

namespace myops {
namespace {

enum class Cast { None, Lower, Float32, Widest };

struct Policy {
  std::string_view name;
  Cast cpu, cuda;
};

// clang-format off
constexpr Policy kPolicies[] = {
    {"addmm", Cast::Lower, Cast::Lower},       {"mm", Cast::Lower, Cast::Lower},
    {"baddbmm", Cast::Lower, Cast::Lower},     {"bmm", Cast::Lower, Cast::Lower},
    {"addbmm", Cast::Lower, Cast::Lower},      {"addmv", Cast::None, Cast::Lower},
    {"mv", Cast::None, Cast::Lower},           {"addr", Cast::None, Cast::Lower},
    {"match", Cast::Float32, Cast::Float32},   {"match_batches", Cast::Float32, Cast::Float32},
    {"cat", Cast::Widest, Cast::None},         {"addcmul", Cast::None, Cast::Widest},
    {"addcdiv", Cast::None, Cast::Widest},     {"acos", Cast::None, Cast::Float32},
    {"asin", Cast::None, Cast::Float32},       {"cosh", Cast::None, Cast::Float32},
    {"exp", Cast::None, Cast::Float32},        {"log10", Cast::None, Cast::Float32},
    {"log1p", Cast::None, Cast::Float32},      {"log2", Cast::None, Cast::Float32},
    {"pow", Cast::None, Cast::Float32},        {"reciprocal", Cast::None, Cast::Float32},
    {"rsqrt", Cast::None, Cast::Float32},      {"sinh", Cast::None, Cast::Float32},
    {"tan", Cast::None, Cast::Float32},
};
// clang-format on

void register_cast(const Overload& overload, at::DeviceType device, Cast cast) {
  if (cast == Cast::None) return;
  const c10::DispatchKey key = at::autocast::get_autocast_dispatch_key_from_device_type(device);
  overload.intercept(key, [=](const c10::OperatorHandle& op, c10::DispatchKeySet, Stack& stack) {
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

void register_autocast(const Overload& overload) {
  if (overload.form != Form::Functional || overload.schema.overload_name() == "dtype") return;
  for (const Policy& policy : kPolicies) {
    if (policy.name != overload.name) continue;
    register_cast(overload, at::kCPU, policy.cpu);
    register_cast(overload, at::kCUDA, policy.cuda);
  }
}

}  // namespace myops
