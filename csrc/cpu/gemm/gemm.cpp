// Chooses how to run a product. The choice never depends on the thread count.
#include "cpu/gemm/gemm.h"

#include <algorithm>

#include "cpu/gemm/drivers.h"

namespace myops::cpu {
namespace {

// Where the kernels that read B in place stop beating the blocked product.
constexpr int64_t kLeastDotDepth = 32, kMostDotRows = 12, kMostTurnedDotRows = 16;
constexpr int64_t kLeastStreamCols = 8, kMostStreamRows = 8, kLeastDeepStream = 256;
constexpr int64_t kMostTinyFactor = 256;  // elements of B

const BlockedKernels& blocked_kernels_for(const Product& p) {
#if defined(__x86_64__)
  if (p.a.dtype == DType::BFloat16 && p.summand == Summand::Product &&
      capability() == Capability::Avx512Bf16) {
    return *avx512_bf16::paired_bfloat16_kernels();
  }
#endif
  return *MYOPS_FOR_THIS_CPU(blocked_kernels)(p.a.dtype, p.summand);
}

// The blocked product reads a small B in place, and keeps its sums in registers throughout.
bool is_quick_unpacked(const Product& p) {
  constexpr int64_t kLeastRows = 3, kLeastDepth = 16;
  return (p.b.dtype == DType::Float || p.b.dtype == DType::Double) && p.out.col_stride == 1 &&
         p.m >= kLeastRows && p.m < p.n && p.k >= kLeastDepth &&
         p.k * p.b.row_stride * element_size(p.b.dtype) <= kInPlaceBBytes;
}

bool has_few_rows(const Product& p) {
  const bool is_wide = capability() >= Capability::Avx512;
  // Turned back, so few rows would fill only one of a tile's four vectors.
  const bool is_turned = is_wide && p.out.col_stride != 1;
  if (p.b.row_stride == 1 && p.k >= kLeastDotDepth) {
    return p.m <= (is_turned ? kMostTurnedDotRows : kMostDotRows);
  }
  if (is_wide && is_quick_unpacked(p)) return false;
  const bool is_slow_to_pack = !is_wide && p.k >= kLeastDeepStream;
  return p.b.col_stride == 1 && p.n >= kLeastStreamCols &&
         p.m <= (is_slow_to_pack ? 2 : 1) * kMostStreamRows;
}

bool is_tiny(const Product& p) {
  const int64_t work_per_row = p.n * p.k;
  if (is_complex(p.a.dtype)) return work_per_row <= 16 || p.m * work_per_row <= 128;
  return work_per_row <= 64 || (work_per_row <= kMostTinyFactor && p.m <= 16);
}

// The stride along a dimension of one element is arbitrary; 1 qualifies for the most kernels.
void normalize_strides(Matrices& matrices, int64_t rows, int64_t cols) {
  if (rows == 1) matrices.row_stride = 1;
  if (cols == 1) matrices.col_stride = 1;
}

// (AB)' = B'A': lays the vectors along the result's contiguous or longer side.
bool is_better_transposed(const Product& p) {
  if (p.n < p.m && has_few_rows(p.transposed())) return true;
  if (p.m < p.n && has_few_rows(p)) return false;
  if (p.n < 8 && p.m >= 32 && !is_tiny(p)) return true;
  return p.out.col_stride != 1 && p.out.row_stride == 1 && p.m > 1;
}

PlannedProduct plan(Product p) {
  normalize_strides(p.a, p.m, p.k);
  normalize_strides(p.b, p.k, p.n);
  normalize_strides(p.out, p.m, p.n);
  normalize_strides(p.self, p.m, p.n);
  if (is_better_transposed(p)) p = p.transposed();
  // a conj(b) = conj(conj(a) b)
  const bool conj_sums = p.b.conj;
  p.a.conj ^= conj_sums;
  p.b.conj = false;
  const DirectKernels* direct = MYOPS_FOR_THIS_CPU(direct_kernels)(p.a.dtype);
  return {p,
          {p.alpha, p.beta, conj_sums},
          MYOPS_FOR_THIS_CPU(finish_kernel)(p.out.dtype, p.self.dtype),
          direct,
          direct->wide_bytes};
}

}  // namespace

void multiply(const Product& product) {
  const PlannedProduct p = plan(product);
  const bool is_product = p.summand == Summand::Product;
  if (is_product && p.k > 0 && p.m * p.n * p.batches * p.terms == 1) {
    alignas(16) char sum[16];
    MYOPS_FOR_THIS_CPU(inner_product)(p, sum);
    p.finish(0, 0, 0, sum, 0, 1, 1);
  } else if (p.k == 0 || (is_product && is_tiny(p))) {
    multiply_tiny(p);
  } else if (is_product && has_few_rows(p)) {
    multiply_few_rows(p);
  } else if (!(is_product && is_integral(p.a.dtype) && multiply_short_integers(p))) {
    multiply_blocked(p, blocked_kernels_for(p));
  }
}

}  // namespace myops::cpu
