#include "cpu/pointwise/map.h"

namespace myops::MYOPS_ISA {

MapKernel complex_kernel(Function function, DType dtype) {
  return dtype == DType::ComplexFloat ? find_kernel<Complex<float>>(function)
                                      : find_kernel<Complex<double>>(function);
}

}  // namespace myops::MYOPS_ISA
