// Attention over sequences without their padding. Each is a job of its own.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "cpu/attention/attention.h"
#include "cpu/attention/key_ranges.h"
#include "cpu/runtime/parallel.h"

namespace myops::cpu {
namespace {

// The mask among these positions. Only holes between them call for a copy.
Mask mask_among(const Attention& job, int64_t sequence, const int64_t* positions, int64_t count,
                std::vector<char>& copy) {
  Mask mask = job.mask;
  if (positions[count - 1] - positions[0] == count - 1) {
    mask.data = mask.row(sequence, 0, positions[0]) + positions[0] * mask.key_stride;
    return mask;
  }
  const int64_t size = element_size(mask.dtype), rows = mask.row_stride ? count : 1,
                heads = mask.head_stride ? job.key_heads * job.group : 1;
  copy.resize(heads * rows * count * size);
  char* to = copy.data();
  for (int64_t row = 0; row < heads * rows; ++row) {
    const char* const from = mask.row(sequence, row / rows, positions[row % rows]);
    for (int64_t key = 0; key < count; ++key, to += size)
      std::memcpy(to, from + positions[key] * mask.key_stride, size);
  }
  return {{copy.data(), 0, heads > 1 ? rows * count * size : 0, rows > 1 ? count * size : 0},
          mask.dtype,
          size};
}

void attend_within(const Attention& all, const Sequences& sequences, int64_t sequence) {
  const int64_t first = sequences.starts[sequence], count = sequences.starts[sequence + 1] - first;
  if (count == 0) return;
  Attention job = all;
  job.queries = job.keys = count;
  for (Heads* heads : {&job.query, &job.key, &job.value, &job.out, &job.logsumexp})
    heads->data = heads->row(0, 0, first);
  std::vector<char> copy;
  job.mask = mask_among(all, sequence, sequences.positions + first, count, copy);
  attend(job);
}

}  // namespace

// A sequence that would keep one thread busy for more than its share is spread over all of them.
// The others go to one thread each, the longest first.
void attend(const Attention& job, const Sequences& sequences) {
  if (sequences.count == 1) return attend_within(job, sequences, 0);
  const auto work_of = [&](int64_t sequence) {
    const double length = sequences.starts[sequence + 1] - sequences.starts[sequence];
    return length * length;
  };
  std::vector<int64_t> order(sequences.count);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](int64_t a, int64_t b) { return work_of(a) > work_of(b); });
  double work = 0;
  for (const int64_t sequence : order) work += work_of(sequence);
  Attention mean = job;
  mean.batches = sequences.count, mean.queries = mean.keys = ceil_div(job.queries, sequences.count);
  const int threads = threads_for_attention(mean, 2);
  int64_t done = 0;
  for (; done < sequences.count && 2 * threads * work_of(order[done]) > work; ++done)
    attend_within(job, sequences, order[done]);
  parallel_tasks(sequences.count - done, threads,
                 [&](int64_t task, int) { attend_within(job, sequences, order[done + task]); });
}

}  // namespace myops::cpu
