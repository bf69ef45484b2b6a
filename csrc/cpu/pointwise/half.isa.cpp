#include "cpu/pointwise/map.h"

namespace myops::MYOPS_ISA {

MapKernel half_kernel(Function function, DType dtype) {
  return dtype == DType::Half ? find_kernel<Half>(function) : find_kernel<BFloat16>(function);
}

}  // namespace myops::MYOPS_ISA
