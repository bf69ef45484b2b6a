#include "cuda/pointwise/map.cuh"

namespace myops::cuda {

MapKernels complex_kernels(Function function, DType dtype) {
  return dtype == DType::ComplexFloat ? find_kernels<Complex<float>>(function)
                                      : find_kernels<Complex<double>>(function);
}

}  // namespace myops::cuda
