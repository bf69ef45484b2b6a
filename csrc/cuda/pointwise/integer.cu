#include "cuda/pointwise/map.cuh"

namespace myops::cuda {

MapKernels integer_kernels(Function function, DType dtype) {
  return visit(dtype, [&](auto tag) -> MapKernels {
    using T = typename decltype(tag)::type;
    if constexpr (std::is_integral_v<T>)
      return find_kernels<T>(function);
    else
      return {};
  });
}

}  // namespace myops::cuda
