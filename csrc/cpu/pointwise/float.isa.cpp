#include "cpu/pointwise/map.h"
#if defined(__AVX512F__)
#include "cpu/pointwise/gelu.h"
#include "cpu/pointwise/roots.h"
#endif

namespace myops::MYOPS_ISA {

MapKernel float_kernel(Function function, DType dtype) {
#if defined(__AVX512F__)
  if (function == Function::Gelu && dtype == DType::Float)
    return {map_gelu, 2 * kLanes<float>, true};
  if (function == Function::Sqrt)
    return (dtype == DType::Float ? roots_kernel<float>
                                  : roots_kernel<double>)(cpu::this_cpu.has_quick_divider());
#endif
  return dtype == DType::Float ? find_kernel<float>(function) : find_kernel<double>(function);
}

}  // namespace myops::MYOPS_ISA
