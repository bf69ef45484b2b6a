// The sparse product on the CPU.
#pragma once

#include "core/sparse_product.h"
#include "cpu/runtime/cpu_info.h"

namespace myops {

MYOPS_DECLARE_PER_ISA(void write_runs(const SparseProduct& p, int64_t begin, int64_t end))

namespace cpu {
void multiply_sparse(const SparseProduct& p);
}

}  // namespace myops
