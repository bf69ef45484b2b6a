#include <atomic>
#include <cstdlib>

#include "cpu/gemm/drivers.h"

namespace myops::cpu {
namespace {

constexpr uint64_t kMostShort = INT16_MAX;

// A bound on the sizes in `operand`, or 0 if they do not all fit 16 bits.
double bound_of(Matrices operand, int64_t matrices, int64_t rows, int64_t cols) {
  if (std::abs(operand.row_stride) < std::abs(operand.col_stride)) {
    return bound_of(operand.transposed(), matrices, cols, rows);
  }
  std::atomic<uint64_t> seen{0};
  const int threads =
      threads_for(static_cast<double>(matrices) * rows * cols, tuning::kBoundedElementsPerThread);
  parallel_ranges(matrices * rows, threads, 1, [&](int64_t begin, int64_t end, int) {
    uint64_t bits = 0;
    for (int64_t i = begin; i < end && bits <= kMostShort; ++i) {
      bits |= MYOPS_FOR_THIS_CPU(magnitude_bits)(operand.from(i / rows, i % rows, 0), cols);
    }
    seen |= bits;
  });
  return seen <= kMostShort ? seen + 1 : 0;
}

}  // namespace

bool fits_int16(const Product& p) {
  // Narrow results keep only low bits, which wrapping leaves right.
  if (element_size(p.a.dtype) <= 2) return true;
  if (p.m < tuning::kLeastShortIntegerSide || p.n < tuning::kLeastShortIntegerSide) return false;
  const int64_t matrices = p.batches * p.terms;
  const double a = bound_of(p.a, matrices, p.m, p.k);
  const double b = a == 0 ? 0 : bound_of(p.b, matrices, p.k, p.n);
  return b != 0 && (element_size(p.a.dtype) == 4 || a * b * p.k * p.terms <= INT32_MAX);
}

}  // namespace myops::cpu
