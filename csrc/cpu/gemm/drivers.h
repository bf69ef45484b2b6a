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

// What a layer does to its sums, besides the bias, which is the product's `self`.
struct Steps {
  Activation activation;
  Matrices residual;  // may have no data
  // These two need what FusedRows does.
  Joining joining = Joining::Added;
  Matrices scale = {};
};

// Those steps, as they are taken while a tile is still in the cache.
struct Fusion : FusedRows {
  Kernel in_one_pass;     // null unless all rows are contiguous
  FinishKernel add_bias;  // otherwise, to the wide sums; null without a bias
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
    if (fusion && fusion->in_one_pass)
      return fusion->in_one_pass(*fusion, row, col, sums, sums_stride, rows, cols);
    if (fusion || placement)
      return finish_in_steps(batch, {row, rows}, {col, cols}, sums, sums_stride);
    finish_kernel(scaling, out.from(batch, row, col), self.from(batch, row, col), sums, sums_stride,
                  rows, cols);
  }

  // Sets `fusion` to `room` if there is any step to take. `placement` must have been set.
  void fuse(Fusion& room, const Steps& steps);

  // Of the result and the residual, from `offset` on in each row.
  __attribute__((always_inline)) void prefetch_result(int64_t batch, Range rows, int64_t offset,
                                                      int64_t cols) const {
    const auto fetch = [&](const Matrices& own) __attribute__((always_inline)) {
      if (own.col_stride != 1) return;
      const int64_t size = element_size(own.dtype);
      const char* first = own.from(batch, rows.first, offset).data;
      for (int r = 0; r < rows.count; ++r) {
        for (int64_t byte = 0; byte < cols * size; byte += kLineBytes)
          __builtin_prefetch(first + r * own.row_stride * size + byte, 1);
      }
    };
    fetch(out);
    if (fusion && fusion->residual.data) fetch(fusion->residual);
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

 private:
  void finish_in_steps(int64_t batch, Range rows, Range cols, char* sums,
                       int64_t sums_stride) const;
};

// A linear layer's product, without its weight. It must stay where it is made.
struct PlannedLinear {
  explicit PlannedLinear(const PackedLinear& job);

  PlannedProduct product;
  Fusion fusion;
};

void multiply_blocked(const PlannedProduct& p, const BlockedKernels& kernels);
// Returns false, with nothing written, if the values are too large.
bool multiply_short_integers(const PlannedProduct& p);
void multiply_few_rows(const PlannedProduct& p, const FewRowKernels& kernels);
// For k of at most a run.
void multiply_small(const PlannedProduct& p);

}  // namespace myops::cpu
