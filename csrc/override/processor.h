// Descriptions of processors, for the kernels and the policy.
#pragma once

#include "ops/record/routing.h"

namespace myops {

// `features` are names from torch.cpu.get_capabilities(), "amd" or "intel", "mkl" if ATen has it,
// and "mkl_tuned" if that runs its kernels for Intel. With "myops:" and an instruction set, the
// processor has that set and our kernels use no more. A size of 0 is unknown.
Processor processor_with(const std::vector<std::string>& features, int64_t l1_bytes = 0,
                         int64_t l2_bytes = 0);

const Processor& this_processor();

}  // namespace myops
