// Few-row and tiny products.
#include <algorithm>

#include "cpu/gemm/drivers.h"
#include "cpu/scratch.h"

namespace myops::cpu {
namespace {

constexpr int64_t kFewRowsDepth = 4096;
constexpr int64_t kFewRowsSumBytes = 32 << 10;
constexpr int64_t kTinySumBytes = 8 << 10;
constexpr int64_t kVectorElements = 16;  // at most, in any instruction set

bool is_dense(const Matrices& matrices, const Product& p) {
  return matrices.col_stride == 1 && (p.m == 1 || matrices.row_stride == p.n) &&
         (p.batches == 1 || matrices.batch_stride == p.m * p.n);
}

}  // namespace

void multiply_few_rows(const PlannedProduct& p) {
  const DirectKernels& kernels = *p.direct;
  const bool along_k = p.b.row_stride == 1 && (p.b.col_stride != 1 || p.n == 1);
  const int threads = p.threads();
  const int64_t most_cols = std::max<int64_t>(64, kFewRowsSumBytes / kernels.wide_bytes / p.m);
  const int64_t parts = round_up(ceil_div(p.n, most_cols), ceil_div(threads, p.batches));
  const int64_t cols = round_up(ceil_div(p.n, parts), along_k ? 4 : 64);
  const int64_t blocks = ceil_div(p.n, cols);
  // The extra vector keeps rows out of each other's cache sets.
  const int64_t a_stride =
      round_up(std::min(p.k, kFewRowsDepth), kVectorElements) + kVectorElements;
  const int64_t sums_stride = round_up(cols, kVectorElements) + kVectorElements;

  const Scratch scratch(threads, p.m * (a_stride + sums_stride) * kernels.wide_bytes);
  parallel_tasks(p.batches * blocks, threads, [&](int64_t task, int worker) {
    const int64_t batch = task / blocks, col = task % blocks * cols;
    const int64_t width = std::min(cols, p.n - col);
    char* a = scratch.of(worker);
    char* sums = a + p.m * a_stride * kernels.wide_bytes;
    for (int64_t term = 0; term < p.terms; ++term) {
      for (int64_t k = 0; k < p.k; k += kFewRowsDepth) {
        const int64_t count = std::min(kFewRowsDepth, p.k - k);
        kernels.widen(a, a_stride, p.a.from(batch + term, 0, k), p.m, count);
        (along_k ? kernels.dot : kernels.stream)(p.m, width, count, a, a_stride,
                                                 p.b.from(batch + term, k, col), sums, sums_stride,
                                                 term > 0 || k > 0);
      }
    }
    p.finish(batch, 0, col, sums, sums_stride, p.m, width);
  });
}

void multiply_tiny(const PlannedProduct& p) {
  const int64_t capacity = kTinySumBytes / p.sum_bytes;
  const int64_t cols = std::min(p.n, capacity);
  const int64_t rows = std::min(p.m, capacity / cols);
  const int64_t batches = rows == p.m && cols == p.n ? capacity / (rows * cols) : 1;
  const int64_t col_blocks = ceil_div(p.n, cols), row_blocks = ceil_div(p.m, rows);
  const int64_t blocks = ceil_div(p.batches, batches) * row_blocks * col_blocks;
  const bool finishes_as_one_row = is_dense(p.out, p) && is_dense(p.self, p);

  parallel_ranges(blocks, p.threads(), 1, [&](int64_t begin, int64_t end, int) {
    alignas(64) char sums[kTinySumBytes];
    for (int64_t block = begin; block < end; ++block) {
      const int64_t col = block % col_blocks * cols;
      const int64_t row = block / col_blocks % row_blocks * rows;
      const int64_t batch = block / col_blocks / row_blocks * batches;
      Product part = p;
      part.batches = std::min(batches, p.batches - batch);
      part.m = std::min(rows, p.m - row);
      part.n = std::min(cols, p.n - col);
      part.a = p.a.from(batch, row, 0);
      part.b = p.b.from(batch, 0, col);
      p.direct->tiny(part, sums);
      const int64_t matrix = part.m * part.n;
      if (finishes_as_one_row) {
        p.finish(batch, row, col, sums, 0, 1, part.batches * matrix);
        continue;
      }
      for (int64_t i = 0; i < part.batches; ++i) {
        p.finish(batch + i, row, col, sums + i * matrix * p.sum_bytes, part.n, part.m, part.n);
      }
    }
  });
}

}  // namespace myops::cpu
