#include "cuda/pointwise/map.cuh"

namespace myops::cuda {

MapKernels half_kernels(Function function, DType dtype) {
  return dtype == DType::Half ? find_kernels<Half>(function) : find_kernels<BFloat16>(function);
}

}  // namespace myops::cuda
