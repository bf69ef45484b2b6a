#include "override/policy.h"

#include <ATen/Context.h>
#include <torch/version.h>

#include <set>

#include "cpu/capability.h"
#include "ops/backends/backend.h"
#include "ops/common/checks.h"

namespace myops {
namespace {

bool is_foreign(const at::Tensor& tensor) {
  if (!tensor.defined()) return false;
  const c10::DispatchKeySet keys = tensor.key_set();
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR < 13
  if (tensor.has_names()) return true;
#endif
  return keys.has(c10::DispatchKey::ZeroTensor);
}

// Whether ATen's products of `type` use matrix instructions that ours do not.
bool has_unused_hardware(at::ScalarType type) {
  at::Context& context = at::globalContext();
  if (!at::hasMKLDNN() || !context.userEnabledMkldnn()) return false;
  switch (type) {
    case at::kBFloat16:
      return cpu::has_unused_bfloat16_hardware();
    case at::kHalf:
      return cpu::has_unused_half_hardware();
    case at::kFloat:  // the user may have traded precision for that hardware
      return (cpu::has_unused_bfloat16_hardware() ||
              cpu::capability() == cpu::Capability::Avx512Bf16) &&
             context.float32Precision(at::Float32Backend::MKLDNN, at::Float32Op::MATMUL) ==
                 at::Float32Precision::BF16;
    default:
      return false;
  }
}

// With one row or column a product is bound by memory, and matrix instructions do not help.
template <int FirstFactor>
bool aten_has_better_hardware(Arguments arguments) {
  const at::Tensor &a = arguments[FirstFactor].toTensor(),
                   &b = arguments[FirstFactor + 1].toTensor();
  if (!a.is_cpu() || a.dim() < 2 || b.dim() < 2 || a.size(-2) == 1 || b.size(-1) == 1) return false;
  return has_unused_hardware(a.scalar_type());
}

// ATen adds a row in cuBLASLt's epilogue, where we would pass over the result twice more.
bool aten_fuses_the_bias(Arguments arguments) {
  const at::Tensor& self = arguments[0].toTensor();
  return self.dim() == 1 && self.is_floating_point();
}

// Our vector math is built on fused multiply-adds, which older x86 processors must emulate; and
// for erf and erfc MKL's large tables beat AVX2's permutes.
bool has_quicker_math_in_aten([[maybe_unused]] const std::string& name) {
#if defined(__x86_64__)
  static const std::set<std::string> kFromPolynomials = {
      "exp", "log2", "log10", "log1p", "sigmoid", "erf",  "erfc", "sin",   "cos",
      "tan", "asin", "acos",  "atan",  "sinh",    "cosh", "tanh", "rsqrt", "pow"};
  if (cpu::capability() == cpu::Capability::Baseline) return kFromPolynomials.count(name);
  return cpu::capability() == cpu::Capability::Avx2 && at::hasMKL() && name.rfind("erf", 0) == 0;
#else
  return false;
#endif
}

bool has_float32_or_float64(Arguments arguments) {
  return std::any_of(arguments.begin(), arguments.end(), [](const c10::IValue& argument) {
    if (!argument.isTensor()) return false;
    const at::ScalarType type = argument.toTensor().scalar_type();
    return type == at::kFloat || type == at::kDouble;
  });
}

}  // namespace

bool is_replaceable(const std::string& name, const c10::OperatorHandle& aten_overload) {
  // `empty` computes nothing. A kernel in place of a decomposition would lose its derivative.
  return name != "empty" &&
         !aten_overload.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd);
}

bool has_foreign_tensor(Arguments arguments) {
  for (const c10::IValue& argument : arguments) {
    if (argument.isTensor() && is_foreign(argument.toTensor())) return true;
    if (argument.isTensorList() && has_foreign_tensor(argument.toListRef())) return true;
  }
  return false;
}

Declines declines_of(const std::string& dispatcher_name, c10::DispatchKey key) {
  const std::string name = operator_of(dispatcher_name);

  if (key == c10::DispatchKey::CUDA && name == "addmm") return aten_fuses_the_bias;
  if (key != c10::DispatchKey::CPU) return nullptr;
  if (has_quicker_math_in_aten(name)) return has_float32_or_float64;
  if (name == "mm" || name == "bmm") return aten_has_better_hardware<0>;
  if (name == "addmm" || name == "baddbmm" || name == "addbmm") return aten_has_better_hardware<1>;
  return nullptr;
}

TORCH_LIBRARY_FRAGMENT(_myops, library) {
  library.def("is_faster_at_products(Device device, ScalarType dtype) -> bool",
              [](at::Device device, at::ScalarType type) {
                return dtype_of(type) && (device.is_cpu() ? !has_unused_hardware(type)
                                                          : device.is_cuda() && cuda_backend());
              });
}

}  // namespace myops
