// The ways to walk a product, and what they share.
#pragma once

#include "core/arithmetic.h"
#include "cpu/gemm/kernels.h"
#include "cpu/gemm/lift.h"
#include "cpu/gemm/patches.h"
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

// Where the places of a convolution lie in its result and its residual, if no stride can say that.
struct Placement : Lattice {
  bool is_of_rows;  // or else of the columns; the matrices' stride there is that along a line
};

// A product whose B is not conjugated, with the kernels for its dtypes.
struct PlannedProduct : Product {
  Scaling scaling;
  FinishKernel finish_kernel;
  int sum_bytes;
  const PackedWeight* weight = nullptr;  // in place of B
  const Fusion* fusion = nullptr;
  Lifted lifted = Lifted::Neither;  // by the blocked product
  // For convolutions, which only the blocked product serves. A factor that is unfolded has no data.
  const Unfolded *unfolded_a = nullptr, *unfolded_b = nullptr;
  const Placement* placement = nullptr;
  int run_length = kRunLength;
  bool has_long_rows = false;  // in B and in the result
  bool may_hold_b = false;     // from one task to the next

  PlannedProduct(const Product& product, bool conj_sums)
      : Product(product),
        scaling{alpha, beta, conj_sums},
        finish_kernel(MYOPS_FOR_THIS_CPU(finish_kernel)(out.dtype, self.dtype)),
        sum_bytes(element_size(wide_dtype(a.dtype))) {}

  // Writes rows x cols of the result from their sums, which it may change.
  void finish(int64_t batch, int64_t row, int64_t col, char* sums, int64_t sums_stride,
              int64_t rows, int64_t cols) const {
    if (fusion || placement)
      return finish_in_steps(batch, {row, rows}, {col, cols}, sums, sums_stride);
    finish_kernel(scaling, out.from(batch, row, col), self.from(batch, row, col), sums, sums_stride,
                  rows, cols);
  }

  // Sets `fusion` to `room` if anything follows the bias, which is `self`.
  void fuse(Fusion& room, Activation activation, const Matrices& residual);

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

 private:
  void finish_in_steps(int64_t batch, Range rows, Range cols, char* sums,
                       int64_t sums_stride) const;
};

void multiply_blocked(const PlannedProduct& p, const BlockedKernels& kernels);
// Returns false, with nothing written, if the values are too large.
bool multiply_short_integers(const PlannedProduct& p);
void multiply_few_rows(const PlannedProduct& p);
// For k of at most a run.
void multiply_small(const PlannedProduct& p);

}  // namespace myops::cpu
