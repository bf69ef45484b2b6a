// Products with too few rows to repay packing B.
#include <algorithm>

#include "cpu/gemm/drivers.h"
#include "cpu/scratch.h"

namespace myops::cpu {
namespace {

constexpr int64_t kVectorElements = 16;             // at most, in any instruction set
constexpr int64_t kTileCols = 4 * kVectorElements;  // no kernel's tile is wider

}  // namespace

void multiply_few_rows(const PlannedProduct& p, const FewRowKernels& kernels) {
  const bool along_k = p.b.row_stride == 1 && (p.b.col_stride != 1 || p.n == 1 || !kernels.stream);
  const bool is_dot = along_k && !p.is_batch_invariant;
  const FewRowKernels::Kernel kernel = is_dot    ? kernels.dot
                                       : along_k ? MYOPS_FOR_THIS_CPU(ordered_dot_kernel)(p.a.dtype)
                                                 : kernels.stream;
  const int threads = p.threads();
  const int64_t size = p.sum_bytes, segment = p.segment();
  int64_t cols = p.n, blocks = 1;
  if (threads > 1 || p.m * p.n * size > tuning::few_rows_sum_bytes()) {
    const int64_t most_cols = std::max(kTileCols, tuning::few_rows_sum_bytes() / size / p.m);
    const int64_t parts = round_up(ceil_div(p.n, most_cols), ceil_div(threads, p.batches));
    cols = round_up(ceil_div(p.n, parts), is_dot ? 4 : kTileCols);
    blocks = ceil_div(p.n, cols);
  }
  // The extra vector keeps rows out of each other's cache sets.
  const int64_t a_stride = round_up(std::min(p.k, segment), kVectorElements) + kVectorElements;
  const int64_t sums_stride = round_up(cols, kVectorElements) + kVectorElements;
  const int64_t sum_count = p.m * sums_stride;
  const bool a_in_place =
      p.m == 1 && p.a.col_stride == 1 && element_size(p.a.dtype) == size && !p.a.conj;
  const bool carries = p.terms > 1 || p.k > segment;

  const Scratch scratch(threads, (p.m * a_stride + 4 * sum_count) * size);
  parallel_tasks(p.batches * blocks, threads, [&](int64_t task, int worker) {
    const int64_t batch = blocks == 1 ? task : task / blocks, col = (task - batch * blocks) * cols;
    const int64_t width = std::min(cols, p.n - col);
    char* const widened = scratch.of(worker);
    char *const sums = widened + p.m * a_stride * size, *const totals = sums + 2 * sum_count * size;
    for (int64_t term = 0; term < p.terms; ++term) {
      for (int64_t k = 0; k < p.k; k += segment) {
        const int64_t count = std::min(segment, p.k - k);
        const Matrices a = p.a.from(batch + term, 0, k);
        if (!a_in_place) kernels.widen(widened, a_stride, a, p.m, count);
        kernel(p.m, width, count, a_in_place ? a.data : widened, a_stride,
               p.b.from(batch + term, k, col), sums, sums_stride);
        if (!carries) continue;
        MYOPS_FOR_THIS_CPU(sum_kernels)(p.a.dtype)->carry(
            totals, sums, sum_count, term == 0 && k == 0, term + 1 == p.terms && k + count == p.k);
      }
    }
    p.finish(batch, 0, col, sums, sums_stride, p.m, width);
  });
}

}  // namespace myops::cpu
