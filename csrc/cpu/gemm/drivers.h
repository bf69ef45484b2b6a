// The ways to walk a product, and what they share.
#pragma once

#include "core/arithmetic.h"
#include "cpu/gemm/kernels.h"
#include "cpu/gemm/lift.h"
#include "cpu/gemm/tuning.h"
#include "cpu/parallel.h"

namespace myops::cpu {

// The dtype of the sums, up to the sign of integers.
inline DType wide_dtype(DType dtype) {
  return is_integral(dtype) && element_size(dtype) < 4 ? DType::Int32 : computed(dtype);
}

// What follows the bias while a tile is still in the cache.
struct Fusion {
  FinishKernel add_bias;      // to the wide sums; null without a bias
  ActivationKernel activate;  // may be null
  Matrices residual;          // may have no data
};

// A product whose B is not conjugated, with the kernels for its dtypes.
struct PlannedProduct : Product {
  Scaling scaling;
  FinishKernel finish_kernel;
  int sum_bytes;
  const PackedWeight* weight = nullptr;  // in place of B
  const Fusion* fusion = nullptr;
  Lifted lifted = Lifted::Neither;  // by the blocked product

  PlannedProduct(const Product& product, bool conj_sums)
      : Product(product),
        scaling{alpha, beta, conj_sums},
        finish_kernel(MYOPS_FOR_THIS_CPU(finish_kernel)(out.dtype, self.dtype)),
        sum_bytes(element_size(wide_dtype(a.dtype))) {}

  // Writes rows x cols of the result from their sums, which it may change.
  void finish(int64_t batch, int64_t row, int64_t col, char* sums, int64_t sums_stride,
              int64_t rows, int64_t cols) const {
    const Matrices to = out.from(batch, row, col), added = self.from(batch, row, col);
    if (!fusion) return finish_kernel(scaling, to, added, sums, sums_stride, rows, cols);
    const Matrices tile{sums, computed(out.dtype), false, 0, sums_stride, 1};
    if (fusion->add_bias) fusion->add_bias(scaling, tile, added, sums, sums_stride, rows, cols);
    if (fusion->activate) fusion->activate(sums, rows * sums_stride);
    const bool has_residual = fusion->residual.data != nullptr;
    finish_kernel({kOne, has_residual ? kOne : Number{}, false}, to,
                  has_residual ? fusion->residual.from(batch, row, col) : to, sums, sums_stride,
                  rows, cols);
  }

  // Whether the wide sums, plus rows of self if beta is 1, already are the result.
  bool needs_no_finish() const {
    const bool adds_rows =
        beta.is_one() && self.dtype == out.dtype && self.col_stride == 1 && !self.conj;
    return element_size(out.dtype) == sum_bytes && out.col_stride == 1 && alpha.is_one() &&
           !scaling.conj_sums && !fusion && (beta.is_zero() || adds_rows);
  }

  // In values of k.
  int64_t segment() const { return is_complex(a.dtype) ? kSegmentLength / 2 : kSegmentLength; }

  int threads() const {
    const double depth = static_cast<double>(k) * terms, results = static_cast<double>(m) * n;
    const double work = depth * results + tuning::kWorkPerElement * (depth * (m + n) + results);
    return threads_for(work * batches * sum_bytes, tuning::kWorkPerThread);
  }
};

void multiply_blocked(const PlannedProduct& p, const BlockedKernels& kernels);
// Returns false, with nothing written, if the values are too large.
bool multiply_short_integers(const PlannedProduct& p);
void multiply_few_rows(const PlannedProduct& p);
// For k of at most a run.
void multiply_small(const PlannedProduct& p);

}  // namespace myops::cpu
