// The driver of attention's gradients. A task is a key head. With too few of those, some tasks take
// a block of queries and others a range of keys, and both compute the weights. The bits are the
// same.
#include <algorithm>
#include <cstring>

#include "cpu/attention/attention.h"
#include "cpu/attention/key_ranges.h"
#include "cpu/epilogue/epilogue.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {

void attend_backward(const Attention& job, const AttentionGradients& gradients) {
  constexpr double kSplitCost = 7.0 / 5;  // products
  const KeyRanges key_ranges(job);
  const BackwardKernels kernels = MYOPS_FOR_THIS_CPU(backward_kernels)(job.dtype);
  const int threads = threads_for_attention(job, 5);
  const int64_t heads = job.batches * job.key_heads, rows = job.queries * job.group;
  const int64_t blocks = ceil_div(rows, kQueryBlock);
  const bool splits = round_up(heads, threads) > kSplitCost * heads;
  const int64_t keys_each = splits ? std::min<int64_t>(job.keys, kKeySegment) : job.keys;
  const int64_t ranges = ceil_div(job.keys, keys_each);

  // The keys' sums are carried into totals after a segment's worth of blocks.
  const bool carries = blocks > kRunsPerSegment;
  const int64_t sum_count = keys_each * padded(job.size);
  const int64_t sum_bytes = sum_count * element_size(computed(job.dtype));
  const int64_t total_bytes = carries ? 2 * sum_count * sizeof(double) : 0;
  const int64_t query_bytes = kQueryBlock * sizeof(Query);
  const Scratch scratch(
      threads, query_bytes + 2 * sum_bytes + total_bytes + kernels.scratch_bytes(job.size));

  const int64_t tasks_per_head = splits ? ranges + blocks : 1;
  parallel_tasks(heads * tasks_per_head, threads, [&](int64_t task, int worker) {
    const int64_t head = task % heads, part = task / heads;
    const int64_t batch = head / job.key_heads, key_head = head % job.key_heads;
    char *const sums = scratch.of(worker) + query_bytes, *const room =
                                                             sums + 2 * sum_bytes + total_bytes;
    double* const totals = reinterpret_cast<double*>(sums + 2 * sum_bytes);
    const auto run = [&](int64_t block, const KeyGradients& of_keys, bool writes_queries) {
      const int64_t first = block * kQueryBlock;
      kernels.run(key_ranges.describe(reinterpret_cast<Query*>(scratch.of(worker)), batch, key_head,
                                      first, std::min<int64_t>(kQueryBlock, rows - first)),
                  gradients, of_keys, writes_queries, room);
    };
    if (part >= ranges) return run(part - ranges, {nullptr, nullptr, 0, job.keys}, true);

    const int64_t first = part * keys_each, count = std::min(keys_each, job.keys - first);
    std::memset(sums, 0, 2 * sum_bytes + total_bytes);
    for (int64_t block = 0; block < blocks; ++block) {
      run(block, {sums, sums + sum_bytes, first, first + count}, !splits);
      if (carries && ((block + 1) % kRunsPerSegment == 0 || block + 1 == blocks))
        MYOPS_FOR_THIS_CPU(carry_to_doubles)(totals, sums, computed(job.dtype), 2 * sum_count,
                                             block + 1 == blocks);
    }
    for (const auto& [to, from] :
         {std::pair(gradients.key, sums), std::pair(gradients.value, sums + sum_bytes)})
      Epilogue(Queries{job, batch, key_head, nullptr, 0}.rows_of(to, first), {})
          .apply({0, {0, count}, {0, job.size}, from, padded(job.size)});
  });
}

}  // namespace myops::cpu
