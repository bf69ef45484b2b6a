#include "cpu/attention/key_ranges.h"

#include "cpu/gemm/tuning.h"
#include "cpu/runtime/parallel.h"

namespace myops::cpu {

KeyRanges::KeyRanges(const Attention& job) : job_(job) {
  constexpr int64_t kElementsPerThread = 32 << 10;  // repays waking one
  const Mask& mask = job.mask;
  if (!mask.data) return;
  const int64_t rows = mask.row_stride ? job.queries : 1,
                heads = mask.head_stride ? job.key_heads * job.group : 1,
                batches = mask.batch_stride ? job.batches : 1;
  row_step_ = rows > 1, head_step_ = heads > 1 ? rows : 0,
  batch_step_ = batches > 1 ? heads * rows : 0;
  of_mask_.resize(batches * heads * rows);
  const auto survey = MYOPS_FOR_THIS_CPU(mask_kernels)(mask.dtype, computed(job.dtype)).survey;
  const int threads =
      threads_for(static_cast<double>(of_mask_.size()) * job.keys, kElementsPerThread);
  parallel_ranges(of_mask_.size(), threads, 1, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i)
      of_mask_[i] = survey(mask, mask.row(i / rows / heads, i / rows % heads, i % rows), job.keys);
  });
}

Queries KeyRanges::describe(Query* to, int64_t batch, int64_t key_head, int64_t first_row,
                            int64_t rows) const {
  int64_t position = first_row / job_.group, member = first_row % job_.group;
  for (Query* query = to; query < to + rows; ++query) {
    const int64_t head = key_head * job_.group + member;
    const int64_t place = batch * batch_step_ + head * head_step_ + position * row_step_;
    KeyRange range = of_mask_.empty() ? KeyRange{0, job_.keys, nullptr, false} : of_mask_[place];
    const bool is_on_diagonal =
        job_.is_causal ? range.end > position
                       : row_step_ && position > 0 && of_mask_[place - 1].end < range.end;
    if (job_.is_causal && range.end > position + 1) {
      // If the keys that outweigh the lowest numbers are all hidden, those count after all.
      if (range.begin > position) range = {0, 0, job_.mask.row(batch, head, position), false};
      range.end = position + 1;
    }
    *query = {range, head, position, false, is_on_diagonal};
    if (++member == job_.group) member = 0, ++position;
  }
  return {job_, batch, key_head, to, rows};
}

int threads_for_attention(const Attention& job, int products) {
  const double rows = job.group * job.queries + tuning::kWorkPerElement;
  const double bytes = static_cast<double>(job.batches) * job.key_heads * job.keys * job.size *
                       element_size(computed(job.dtype));
  return threads_for(products * rows * bytes, tuning::kWorkPerThread);
}

}  // namespace myops::cpu
