// Descriptions of processors, for the kernels and the policy.
#pragma once

#include "ops/record/routing.h"

namespace myops {

// `features` are those of cpu::describe_cpu, "mkl" if ATen has it, and "mkl_tuned" if that runs
// its kernels for Intel.
Processor processor_with(const std::vector<std::string>& features, int64_t l1_bytes = 0,
                         int64_t l2_bytes = 0);

const Processor& this_processor();

}  // namespace myops
