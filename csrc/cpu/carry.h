// Keeps an array of long sums from drifting: now and then they move into totals in double.
#pragma once

#include "core/dtype.h"
#include "cpu/runtime/cpu_info.h"

namespace myops {

// totals += sums, which are float32 or float64, in whole vectors. Then sums = 0, or if it `is_last`
// the totals.
MYOPS_DECLARE_PER_ISA(void carry(double* totals, void* sums, DType, int64_t count, bool is_last))

}  // namespace myops
