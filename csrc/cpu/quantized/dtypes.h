// The dtypes of quantized layers.
#pragma once

#include "core/dtype.h"

namespace myops::MYOPS_ISA {

template <class Visitor>
auto visit_narrow_float(DType dtype, Visitor visitor) {
  return dtype == DType::Float  ? visitor(Tag<float>{})
         : dtype == DType::Half ? visitor(Tag<Half>{})
                                : visitor(Tag<BFloat16>{});
}

}  // namespace myops::MYOPS_ISA
