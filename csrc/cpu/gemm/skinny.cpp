// The skinny driver: products with too few rows to repay packing B.
#include <algorithm>

#include "cpu/gemm/drivers.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

constexpr int64_t kVectorElements = 16;             // at most, in any instruction set
constexpr int64_t kTileCols = 4 * kVectorElements;  // no kernel's tile is wider

}  // namespace

void multiply_skinny(const Product& p, const Epilogue& epilogue, const GemmConfig& config) {
  const SkinnyKernels kernels = config.skinny(p.a.dtype);
  const bool along_k = p.b.row_stride == 1 && (p.b.col_stride != 1 || p.n == 1 || !kernels.stream);
  const bool is_dot = along_k && !p.is_batch_invariant;
  const SkinnyKernels::Kernel kernel = is_dot    ? kernels.dot
                                       : along_k ? kernels.ordered_dot
                                                 : kernels.stream;
  const int64_t size = config.acc_bytes, segment = smaller(config.segment, kSegmentLength);
  const int threads = tuning::threads_for_gemm(p.batches, p.m, p.n, p.k * p.terms, size);
  int64_t cols = p.n, blocks = 1;
  if (threads > 1 || p.m * p.n * size > tuning::skinny_acc_bytes()) {
    const int64_t most_cols = std::max(kTileCols, tuning::skinny_acc_bytes() / size / p.m);
    const int64_t parts = round_up(ceil_div(p.n, most_cols), ceil_div(threads, p.batches));
    cols = round_up(ceil_div(p.n, parts), is_dot ? 4 : kTileCols);
    blocks = ceil_div(p.n, cols);
  }
  // The extra vector keeps rows out of each other's cache sets.
  const int64_t a_stride = round_up(std::min(p.k, segment), kVectorElements) + kVectorElements;
  const int64_t acc_stride = round_up(cols, kVectorElements) + kVectorElements;
  const int64_t acc_count = p.m * acc_stride;
  const bool a_in_place =
      p.m == 1 && p.a.col_stride == 1 && element_size(p.a.dtype) == size && !p.a.conj;
  const bool carries = p.terms > 1 || p.k > segment;

  const Scratch scratch(threads, (p.m * a_stride + 4 * acc_count) * size);
  parallel_tasks(p.batches * blocks, threads, [&](int64_t task, int worker) {
    const int64_t batch = blocks == 1 ? task : task / blocks, col = (task - batch * blocks) * cols;
    const int64_t width = std::min(cols, p.n - col);
    char* const widened = scratch.of(worker);
    char *const acc = widened + p.m * a_stride * size, *const totals = acc + 2 * acc_count * size;
    for (int64_t term = 0; term < p.terms; ++term) {
      for (int64_t k = 0; k < p.k; k += segment) {
        const int64_t count = std::min(segment, p.k - k);
        const Matrices a = p.a.from(batch + term, 0, k);
        if (!a_in_place) config.pack_a(widened, a_stride * size, a, p.m, count);
        kernel(p.m, width, count, a_in_place ? a.data : widened, a_stride,
               p.b.from(batch + term, k, col), acc, acc_stride);
        if (!carries) continue;
        config.carry(totals, acc, acc_count * size, term == 0 && k == 0,
                     term + 1 == p.terms && k + count == p.k);
      }
    }
    epilogue.apply({batch, {0, p.m}, {col, width}, acc, acc_stride});
  });
}

}  // namespace myops::cpu
