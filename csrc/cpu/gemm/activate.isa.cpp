// Activations, applied in place to a tile of wide sums.
#include "cpu/gemm/kernels.h"
#include "cpu/pointwise/kernels.h"
#include "math/simd/vec.h"

namespace myops::MYOPS_ISA {
namespace {

template <Function F, class L>
void activate(void* sums, int64_t count) {
  static const auto run = float_kernel(F, kIsFloat<L> ? DType::Float : DType::Double).run;
  run(sums, &sums, 0, count);
}

template <class L>
ActivationKernel kernel_for(Activation activation) {
  // clang-format off
  switch (activation) {
    case Activation::Relu: return activate<Function::Relu, L>;
    case Activation::Gelu: return activate<Function::Gelu, L>;
    case Activation::GeluTanh: return activate<Function::GeluTanh, L>;
    case Activation::Silu: return activate<Function::Silu, L>;
    case Activation::Sigmoid: return activate<Function::Sigmoid, L>;
    case Activation::Tanh: return activate<Function::Tanh, L>;
    case Activation::None: break;
  }
  // clang-format on
  return nullptr;
}

}  // namespace

ActivationKernel activation_kernel(Activation activation, DType sums) {
  return sums == DType::Float ? kernel_for<float>(activation) : kernel_for<double>(activation);
}

}  // namespace myops::MYOPS_ISA
