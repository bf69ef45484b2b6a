#include "cpu/pointwise/map.h"

namespace myops::MYOPS_ISA {

MapKernel float_kernel(Function function, DType dtype) {
  return dtype == DType::Float ? find_kernel<float>(function) : find_kernel<double>(function);
}

}  // namespace myops::MYOPS_ISA
