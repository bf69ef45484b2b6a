// Attention for a query whose scores or sums leave the range of the computed dtype.
#pragma once

#include "cpu/attention/kernels.h"

namespace myops::cpu {

// One key at a time, in a type with more range. The scratch of any segment kernel is enough.
void attend_in_wide_range(const Queries& one, char* scratch);

}  // namespace myops::cpu
