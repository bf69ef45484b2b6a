// The CPU elementwise engine.
#pragma once

#include "core/pointwise.h"

namespace myops::cpu {

// `job` must be simplified, and not empty.
void map(Pointwise& job);

// Whether `job.out`, an integer operand that is only read here, holds a zero.
bool has_zero(Pointwise& job);

}  // namespace myops::cpu
