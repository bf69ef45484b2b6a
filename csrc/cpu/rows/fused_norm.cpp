// A residual, a norm and the next layer's quantizing, on a few rows at a time while they are in L1.
#include "cpu/epilogue/epilogue.h"
#include "cpu/gemm/quantized_rows.h"
#include "cpu/rows/rows.h"
#include "cpu/runtime/parallel.h"

namespace myops::cpu {
namespace {

constexpr int64_t kBlockBytes = 16 << 10;  // of each operand

void normalize(const FusedNorm& job, int64_t first, int64_t count) {
  RowJob block = job.norm;
  const int64_t length = block.length, offset = first * length * element_size(block.dtype);
  const auto rows_at = [&](const char* data, int64_t stride) {
    return Matrices{const_cast<char*>(data), block.dtype, false, 0, stride, 1};
  };
  block.outer = count, block.out += offset, block.inputs[0] += offset;
  if (job.addend) {
    const PostOps ops{rows_at(job.scale, 0), {}, rows_at(block.inputs[0], length)};
    Epilogue(rows_at(job.sum + offset, length), ops)
        .apply({0, {0, count}, {0, length}, const_cast<char*>(job.addend) + offset, length});
    block.inputs[0] = job.sum + offset;
  }
  map_rows(block);
  for (const QuantizedRows& rows : job.quantized_results) {
    if (!rows.data) continue;
    RowQuantizer(rows, rows_at(job.norm.out, length), length).quantize({first, count}, {0, length});
  }
}

}  // namespace

void normalize(const FusedNorm& job) {
  const int64_t rows = job.norm.outer, length = job.norm.length;
  const int64_t most = larger(kBlockBytes / (length * element_size(job.norm.dtype)), 1);
  parallel_ranges(rows, threads_for(rows * length, kRowElementsPerThread), 1,
                  [&](int64_t begin, int64_t end, int) {
                    for (int64_t first = begin; first < end; first += most)
                      normalize(job, first, smaller(most, end - first));
                  });
}

}  // namespace myops::cpu
