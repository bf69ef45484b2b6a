// Activations, applied in place to a tile of wide sums.
#include "cpu/gemm/kernels.h"
#include "cpu/pointwise/map.h"
#include "math/functors/activations.h"

namespace myops::MYOPS_ISA {
namespace {

template <class F, class L>
void activate(void* sums, int64_t count) {
  const void* const inputs[] = {sums};
  map<F, L>(sums, inputs, 0, count);
}

template <class L>
ActivationKernel kernel_for(Activation activation) {
  // clang-format off
  switch (activation) {
    case Activation::Relu: return activate<Relu, L>;
    case Activation::Gelu: return activate<Gelu, L>;
    case Activation::GeluTanh: return activate<GeluTanh, L>;
    case Activation::Silu: return activate<Silu, L>;
    case Activation::Sigmoid: return activate<Sigmoid, L>;
    case Activation::Tanh: return activate<Tanh, L>;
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
