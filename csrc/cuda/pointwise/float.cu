#include "cuda/pointwise/map.cuh"

namespace myops::cuda {

MapKernels float_kernels(Function function, DType dtype) {
  return dtype == DType::Float ? find_kernels<float>(function) : find_kernels<double>(function);
}

}  // namespace myops::cuda
