#include "cpu/pointwise/map.h"

namespace myops::MYOPS_ISA {

MapKernel integer_kernel(Function function, DType dtype) {
  return visit(dtype, [&](auto tag) -> MapKernel {
    using T = typename decltype(tag)::type;
    if constexpr (std::is_integral_v<T>)
      return find_kernel<T>(function);
    else
      return {};
  });
}

}  // namespace myops::MYOPS_ISA
