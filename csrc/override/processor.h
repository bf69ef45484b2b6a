// Descriptions of processors, for the policy.
#pragma once

#include "ops/record/routing.h"

namespace myops {

// `features` holds names from torch.cpu.get_capabilities(), the name of our kernels after
// "myops:", "mkl" if ATen has it, and "mkl_tuned" if that runs its kernels for Intel.
Processor processor_with(const std::vector<std::string>& features);

const Processor& this_processor();

}  // namespace myops
