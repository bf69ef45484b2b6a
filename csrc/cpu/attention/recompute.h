// Attention for the queries whose first result was not finite.
#pragma once

#include "cpu/attention/kernels.h"

namespace myops::cpu {

// The cause may be a hidden value times zero, an overflow, or an input that is not finite. The
// scratch is that of the run's `Segments`.
void recompute_non_finite(const Queries& run, int64_t origin, char* scratch);

// For a query of float64 whose scores or sums leave its range: one key at a time, with zeros for
// values that are not finite.
void attend_in_long_double(const Queries& one, char* scratch);

}  // namespace myops::cpu
