// Products whose B holds signed bytes. They are the usual ones, with kernels that widen B.
#include "cpu/gemm/drivers.h"
#include "cpu/gemm/gemm.h"

namespace myops::cpu {

void multiply_by_bytes(const Product& product, const Matrices& scales) {
  PlannedProduct p(product, /*conj_sums=*/false);
  Fusion fusion;
  p.fuse(fusion, {Activation::None, {}, Joining::Added, scales});
  const bool are_integers = p.a.dtype == DType::Int8;
  const int64_t most_rows = are_integers ? tuning::kMostByteRows : tuning::kMostDotRows;
  const bool is_read_in_place = p.b.row_stride == 1 || (are_integers && p.b.col_stride == 1);
  if (p.m <= most_rows && is_read_in_place && !p.is_batch_invariant)
    return multiply_few_rows(p, *MYOPS_FOR_THIS_CPU(few_row_kernels_for_bytes)(p.a.dtype));
  multiply_blocked(p, MYOPS_FOR_THIS_CPU(blocked_kernels_for_bytes)(p.a.dtype));
}

}  // namespace myops::cpu
