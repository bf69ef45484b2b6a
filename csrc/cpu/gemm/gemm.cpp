// Chooses how to run a product. The choice never depends on the thread count.
#include "cpu/gemm/gemm.h"

#include <algorithm>

#include "cpu/gemm/drivers.h"
#include "cpu/gemm/kernel_table.h"

namespace myops::cpu {
namespace {

using namespace tuning;

bool is_real_wide(DType dtype) {
  return dtype == DType::Float || dtype == DType::Double;
}

// Whether only the blocked product, as it is given, adds in the one order. The others do not take
// terms as one long k, and a transposed complex product would swap the halves of each term.
bool needs_blocks(const Product& p) {
  return p.summand != Summand::Product ||
         (p.is_batch_invariant && (p.terms > 1 || is_complex(p.a.dtype)));
}

// The blocked product reads a small B in place, and keeps its sums in registers throughout.
bool is_quick_unpacked(const Product& p) {
  return is_real_wide(p.b.dtype) && p.out.col_stride == 1 && p.m >= kLeastUnpackedRows &&
         p.m < p.n && p.k >= kLeastUnpackedDepth &&
         p.k * p.b.row_stride * element_size(p.b.dtype) <= in_place_b_bytes();
}

// Outside the blocked product, each term's sums make a trip to memory.
bool has_shallow_terms(const Product& p) {
  return p.terms > 1 && p.k < kLeastTermDepth && p.m * p.n > kMostShallowTermSums;
}

bool has_few_rows(const Product& p) {
  const bool has_wide_tiles = capability() >= Capability::Avx512;
  if (p.b.row_stride == 1 && (p.b.col_stride != 1 || p.n == 1)) {
    if (p.is_batch_invariant) return p.m <= kMostOrderedDotRows;
    const bool are_columns = has_wide_tiles && p.out.col_stride != 1;
    return p.k >= kLeastDotDepth ? p.m <= (are_columns ? kMostDotRowsOfColumns : kMostDotRows)
                                 : p.m == 1;
  }
  if (has_wide_tiles && is_quick_unpacked(p)) return false;
  const bool is_slow_to_pack = !has_wide_tiles && p.k >= kLeastDeepStream;
  return p.b.col_stride == 1 && p.n >= kLeastStreamCols &&
         p.m <= (is_slow_to_pack ? 2 : 1) * kMostStreamRows;
}

bool is_tiny(const Product& p) {
  if (p.k > kRunLength) return false;
  const int64_t factor = p.n * p.k;
  if (is_complex(p.a.dtype))
    return factor <= kTinyComplexFactor || p.m * factor <= kTinyComplexWork;
  return factor <= kTinyFactor || (factor <= kFewRowsFactor && p.m <= kFewRows);
}

bool has_small_sides(const Product& p) {
  return !is_complex(p.a.dtype) && std::max({p.m, p.n, p.k}) <= kSmallSide;
}

bool is_small(const Product& p) {
  const bool would_transpose_for_few = p.b.col_stride != 1 && p.m <= 2 && has_few_rows(p);
  if (would_transpose_for_few && p.n * p.k > kTinyFactor) return false;
  return is_tiny(p) || has_small_sides(p);
}

// The stride along a dimension of one element is arbitrary; 1 qualifies for the most kernels.
void normalize_strides(Matrices& matrices, int64_t rows, int64_t cols) {
  if (rows == 1) matrices.row_stride = 1;
  if (cols == 1) matrices.col_stride = 1;
}

// (AB)' = B'A': lays the vectors along the result's contiguous or longer side.
bool is_better_transposed(const Product& p) {
  if (p.is_batch_invariant && is_complex(p.a.dtype)) return false;
  // A small result with contiguous rows is written as it is summed.
  if (p.n > 1 && p.out.col_stride == 1 && has_small_sides(p)) return false;
  if (p.n == 1 && p.m >= kLeastRowsToTranspose && (p.k >= kLeastDotDepth || p.a.row_stride == 1) &&
      p.k > 1)
    return true;
  if (p.n < p.m && has_few_rows(p.transposed()) && !is_tiny(p)) return true;
  if (p.m < p.n && has_few_rows(p)) return false;
  if (p.n < kLeastUsefulCols && p.m >= kLeastRowsToTranspose && !is_tiny(p)) return true;
  return p.m > 1 &&
         (p.n == 1 ? p.batches == 1 && p.k > 1 : p.out.col_stride != 1 && p.out.row_stride == 1);
}

PlannedProduct plan(Product p) {
  p.is_batch_invariant &= !is_integral(p.a.dtype);  // which are exact in any order
  normalize_strides(p.a, p.m, p.k);
  normalize_strides(p.b, p.k, p.n);
  normalize_strides(p.out, p.m, p.n);
  normalize_strides(p.self, p.m, p.n);
  if (is_better_transposed(p)) p = p.transposed();
  // a conj(b) = conj(conj(a) b)
  const bool conj_sums = p.b.conj;
  p.a.conj ^= conj_sums;
  p.b.conj = false;
  return {p, conj_sums};
}

const BlockedKernels& blocked_kernels_for(const Product& p) {
  // Padding to whole pairs would move the ends of addbmm's runs, and turn a sum of -0 into 0.
  if (p.is_batch_invariant && p.k % 2 && p.summand == Summand::Product)
    return *kernels_reading(Format::Steps, p.a.dtype);
  return *fastest_kernels(p.a.dtype, p.summand).kernels;
}

}  // namespace

void multiply(const Product& product) {
  PlannedProduct p = plan(product);
  if (p.k == 0) return multiply_small(p);
  // Lifting takes a product from `dot` too, and then changes its order, as its rows' number can.
  if (std::max(p.m, p.n) >= kLeastLiftedSide && !is_small(p)) p.lifted = factor_to_lift(p);
  if (needs_blocks(p) || has_shallow_terms(p) || p.lifted != Lifted::Neither)
    return multiply_blocked(p, blocked_kernels_for(p));
  if (p.m * p.n * p.batches * p.terms == 1 && !p.is_batch_invariant) {
    alignas(16) char sum[16];
    MYOPS_FOR_THIS_CPU(inner_product)(p, sum);
    p.finish(0, 0, 0, sum, 0, 1, 1);
  } else if (is_small(p)) {
    multiply_small(p);
  } else if (has_few_rows(p)) {
    multiply_few_rows(p, *MYOPS_FOR_THIS_CPU(few_row_kernels)(p.a.dtype));
  } else if (!(is_integral(p.a.dtype) && multiply_short_integers(p))) {
    multiply_blocked(p, blocked_kernels_for(p));
  }
}

}  // namespace myops::cpu
