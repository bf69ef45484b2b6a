// Attention's driver. A task is some rows of one key head, with all of their segments or, if that
// would leave threads idle, with one.
#include <algorithm>

#include "cpu/attention/attention.h"
#include "cpu/attention/sights.h"
#include "cpu/attention/wide_range.h"
#include "cpu/gemm/tuning.h"
#include "cpu/parallel.h"
#include "cpu/scratch.h"

namespace myops::cpu {
namespace {

// A task's queries share the cost of staging each block. With their sums and totals they take 20
// bytes for each feature, which must leave room in L2. Small heads gain nothing from more rows.
int64_t most_task_rows(int64_t size) {
  return std::max<int64_t>(cache_bytes(2) / 32 / std::max<int64_t>(size, 64), kWidestPanel);
}

class Plan {
 public:
  explicit Plan(const Attention& job)
      : job_(job),
        sights_(job),
        by_panels_(MYOPS_FOR_THIS_CPU(kernel_by_panels)(job.dtype)),
        by_rows_(MYOPS_FOR_THIS_CPU(kernel_by_rows)(job.dtype, false)),
        kernels_(MYOPS_FOR_THIS_CPU(total_kernels)(job.dtype)),
        threads_(threads_for_attention(job, 2)),
        heads_(job.batches * job.key_heads),
        head_rows_(job.queries * job.group),
        segments_(
            ceil_div(job.is_causal ? std::min(job.keys, job.queries) : job.keys, kKeySegment)),
        query_bytes_(sums_length(job.size) * element_size(computed(job.dtype))) {
    const int64_t most = most_task_rows(job.size);
    const int64_t wanted =
        heads_ % threads_ ? ceil_div(tuning::kTasksPerThread * threads_, heads_) : 1;
    rows_ = std::min(most, ceil_div(head_rows_, std::max(wanted, ceil_div(head_rows_, most))));
    rows_ = std::min(round_up(rows_, kWidestPanel), head_rows_);
    blocks_ = ceil_div(head_rows_, rows_);
  }

  void run() {
    const int64_t tasks = heads_ * blocks_;
    const bool splits = segments_ > 1 && tasks % threads_ != 0 &&
                        tasks < tuning::kTasksPerThread * threads_ && head_rows_ <= kWidestPanel;
    if (splits) stored_.resize(tasks * segments_ * rows_ * query_bytes_ / sizeof(double));
    const Scratch scratch(threads_,
                          kernel_offset() + std::max(by_panels_.scratch_bytes(rows_, job_.size),
                                                     by_rows_.scratch_bytes(rows_, job_.size)));
    if (splits) {
      parallel_tasks(tasks * segments_, threads_, [&](int64_t i, int worker) {
        char* const own = scratch.of(worker);
        each_run(i / segments_, own, [&](const Queries& run, int64_t origin, int64_t row) {
          kernel_for(run).run(run, origin + i % segments_ * kKeySegment, false,
                              own + kernel_offset(), stored(i, row));
        });
      });
    }
    // Neighbouring tasks go to one worker, which fetches the next head ahead.
    const int64_t together = std::max<int64_t>(1, tasks / (2 * tuning::kTasksPerThread * threads_));
    parallel_tasks(ceil_div(tasks, together), splits ? 1 : threads_,
                   [&](int64_t first, int worker) {
                     char* const own = scratch.of(worker);
                     for (int64_t task = first * together;
                          task < std::min(tasks, (first + 1) * together); ++task) {
                       each_run(task, own, [&](const Queries& run, int64_t origin, int64_t row) {
                         const char* const ready = splits ? stored(task * segments_, row) : nullptr;
                         if (total_up(run, origin, kernel_for(run), ready, own))
                           mend(run, origin, own);
                       });
                     }
                   });
  }

 private:
  // A worker's scratch has the queries, their sums and their totals, and then the kernel's own.
  int64_t sums_offset() const { return padded(rows_) * sizeof(Query); }
  int64_t totals_offset() const { return sums_offset() + rows_ * query_bytes_; }
  int64_t kernel_offset() const {
    return totals_offset() + rows_ * sums_length(job_.size) * sizeof(double);
  }

  char* stored(int64_t segment, int64_t row) {
    return reinterpret_cast<char*>(stored_.data()) + (segment * rows_ + row) * query_bytes_;
  }

  SegmentKernel kernel_for(const Queries& run) const {
    const bool are_few =
        job_.is_batch_invariant ? run.count <= kMostFewQueries : sums_across_lanes(job_);
    return are_few ? by_rows_ : by_panels_;
  }

  // Calls body(queries, origin, first row) for each run of a task's queries that share an origin.
  // With batch invariance that is a query's first visible key, so what lies before cannot matter.
  template <class Body>
  void each_run(int64_t task, char* scratch, const Body& body) const {
    // The last rows see the most keys, and go first.
    const int64_t head = job_.is_causal ? task % heads_ : task / blocks_;
    const int64_t first = (blocks_ - 1 - (job_.is_causal ? task / heads_ : task % blocks_)) * rows_;
    const Queries all =
        sights_.describe(reinterpret_cast<Query*>(scratch), head / job_.key_heads,
                         head % job_.key_heads, first, std::min(rows_, head_rows_ - first));
    if (!job_.is_batch_invariant) return body(all, 0, 0);
    for (int64_t row = 0, next; row < all.count; row = next) {
      const int64_t origin = all.each[row].begin;
      for (next = row + 1; next < all.count && all.each[next].begin == origin;) ++next;
      body(Queries{job_, all.batch, all.key_head, all.each + row, next - row}, origin, row);
    }
  }

  // Returns whether any result is spoilt. `ready` is null, or has the first segment's sums.
  bool total_up(const Queries& run, int64_t origin, SegmentKernel kernel, const char* ready,
                char* scratch) const {
    char* const sums = scratch + sums_offset();
    int64_t begin = INT64_MAX, end = origin + 1;
    for (const Query* query = run.each; query < run.each + run.count; ++query) {
      if (query->begin < query->end)
        begin = std::min(begin, query->begin), end = std::max(end, query->end);
    }
    const int64_t last = (end - 1 - origin) / kKeySegment;
    const int64_t first = std::min((begin - origin) / kKeySegment, last);
    const auto sums_of = [&](int64_t segment) -> const char* {
      if (ready) return ready + segment * rows_ * query_bytes_;
      kernel.run(run, origin + segment * kKeySegment, segment > first, scratch + kernel_offset(),
                 sums);
      return sums;
    };
    if (first == last) return kernels_.finish(run, sums_of(first));

    double* const totals = reinterpret_cast<double*>(scratch + totals_offset());
    for (int64_t i = 0; i < run.count; ++i)
      totals[i * sums_length(job_.size) + padded(job_.size) + 1] = 0;
    for (int64_t segment = first; segment <= last; ++segment)
      kernels_.merge(run.count, job_.size, totals, sums_of(segment));
    kernels_.round_totals(run.count, job_.size, sums, totals);
    return kernels_.finish(run, sums);
  }

  // A result may be spoilt by a hidden value times zero, by overflow, or by right.
  void mend(const Queries& run, int64_t origin, char* scratch) const {
    const SegmentKernel by_visible = MYOPS_FOR_THIS_CPU(kernel_by_rows)(job_.dtype, true);
    for (Query* query = run.each; query < run.each + run.count; ++query) {
      const Queries one{job_, run.batch, run.key_head, query, 1};
      const bool hides_any = query->mask || query->begin > 0 || query->end < job_.keys;
      if (query->is_spoilt && hides_any) total_up(one, origin, by_visible, nullptr, scratch);
      if (query->is_spoilt) attend_in_wide_range(one, scratch + kernel_offset());
    }
  }

  const Attention& job_;
  const Sights sights_;
  const SegmentKernel by_panels_, by_rows_;
  const TotalKernels kernels_;
  const int threads_;
  const int64_t heads_, head_rows_, segments_, query_bytes_;
  int64_t rows_, blocks_;
  std::vector<double> stored_;  // each segment's sums, if threads share them out
};

}  // namespace

void attend(const Attention& job) {
  Plan(job).run();
}

}  // namespace myops::cpu
