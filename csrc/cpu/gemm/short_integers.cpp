// Decides whether an integer product comes out the same from 16-bit factors and 32-bit sums.
#include <atomic>
#include <cstdlib>

#include "cpu/gemm/drivers.h"

namespace myops::cpu {
namespace {

constexpr uint64_t kMostShort = INT16_MAX;

// A bound on the sizes in `factor`, or 0 if they do not all fit 16 bits.
double bound_of(const ShortIntegerKernels& kernels, Matrices factor, int64_t matrices, int64_t rows,
                int64_t cols) {
  if (std::abs(factor.row_stride) < std::abs(factor.col_stride)) {
    return bound_of(kernels, factor.transposed(), matrices, cols, rows);
  }
  std::atomic<uint64_t> seen{0};
  const int threads =
      threads_for(static_cast<double>(matrices) * rows * cols, tuning::kBoundedElementsPerThread);
  parallel_ranges(matrices * rows, threads, 1, [&](int64_t begin, int64_t end, int) {
    uint64_t own = 0;
    for (int64_t i = begin; i < end && own <= kMostShort; ++i) {
      own |= kernels.magnitudes(factor.from(i / rows, i % rows, 0).data, factor.col_stride, cols);
    }
    seen |= own;
  });
  return seen <= kMostShort ? seen + 1 : 0;
}

bool is_exact(const ShortIntegerKernels& kernels, const Product& p) {
  // Narrow results keep only low bits, which wrapping leaves right.
  if (!kernels.magnitudes) return true;
  if (p.m < tuning::kLeastShortIntegerSide || p.n < tuning::kLeastShortIntegerSide) return false;
  const int64_t matrices = p.batches * p.terms;
  const double a = bound_of(kernels, p.a, matrices, p.m, p.k);
  const double b = a == 0 ? 0 : bound_of(kernels, p.b, matrices, p.k, p.n);
  return b != 0 && (element_size(p.a.dtype) == 4 || a * b * p.k * p.terms <= INT32_MAX);
}

}  // namespace

bool multiply_short_integers(const PlannedProduct& p) {
  const ShortIntegerKernels* kernels = MYOPS_FOR_THIS_CPU(short_integer_kernels)(p.a.dtype);
  if (!kernels || !is_exact(*kernels, p)) return false;
  PlannedProduct narrow = p;
  narrow.sum_bytes = sizeof(int32_t);
  if (p.sum_bytes != narrow.sum_bytes)
    narrow.finish_kernel = MYOPS_FOR_THIS_CPU(finish_int64_from_int32)();
  multiply_blocked(narrow, kernels->blocked);
  return true;
}

}  // namespace myops::cpu
