// The ways to walk a product, and what they share.
#pragma once

#include "core/arithmetic.h"
#include "cpu/gemm/kernels.h"
#include "cpu/parallel.h"

namespace myops::cpu {

constexpr int64_t kInPlaceBBytes = 32 << 10;  // rows that span no more stay in L1 unpacked

// A product whose B is not conjugated, with the kernels for its dtypes.
struct PlannedProduct : Product {
  Epilogue epilogue;
  FinishKernel finish_kernel;
  const DirectKernels* direct;
  int sum_bytes;

  // Writes rows x cols of the result from their sums.
  void finish(int64_t batch, int64_t row, int64_t col, const void* sums, int64_t sums_stride,
              int64_t rows, int64_t cols) const {
    finish_kernel(epilogue, out.from(batch, row, col), self.from(batch, row, col), sums,
                  sums_stride, rows, cols);
  }

  // Whether the wide sums, plus rows of self if beta is 1, already are the result.
  bool needs_no_finish() const {
    const bool adds_rows =
        beta.is_one() && self.dtype == out.dtype && self.col_stride == 1 && !self.conj;
    return element_size(out.dtype) == sum_bytes && out.col_stride == 1 && alpha.is_one() &&
           !epilogue.conj_sums && (beta.is_zero() || adds_rows);
  }

  // Reading a factor or writing a result costs about as much as several multiply-adds.
  int threads() const {
    const double depth = static_cast<double>(k) * terms;
    const double work = depth * m * n + 8 * (depth * (m + n) + static_cast<double>(m) * n);
    return threads_for(work * batches * sum_bytes, 1 << 20);
  }
};

void multiply_blocked(const PlannedProduct& p, const BlockedKernels& kernels);
// Returns false, with nothing written, if the values are too large.
bool multiply_short_integers(const PlannedProduct& p);
void multiply_few_rows(const PlannedProduct& p);
void multiply_tiny(const PlannedProduct& p);

}  // namespace myops::cpu
