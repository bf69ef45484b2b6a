// Takes queries through their segments of keys, and writes their results.
#pragma once

#include <algorithm>

#include "cpu/attention/kernels.h"

namespace myops::cpu {

class Segments {
 public:
  // For up to `rows` queries at a time.
  Segments(const Attention& job, int64_t rows)
      : job_(job),
        by_panels_(MYOPS_FOR_THIS_CPU(kernel_by_panels)(job.dtype)),
        by_rows_(MYOPS_FOR_THIS_CPU(kernel_by_rows)(job.dtype)),
        kernels_(MYOPS_FOR_THIS_CPU(total_kernels)(job.dtype)),
        rows_(rows) {}

  int64_t query_bytes() const {
    return sums_length(job_.size) * element_size(computed(job_.dtype));
  }

  // The scratch has the queries' sums and their totals, and then the kernel's own.
  int64_t scratch_bytes() const {
    return kernel_offset() + std::max(by_panels_.scratch_bytes(rows_, job_.size),
                                      by_rows_.scratch_bytes(rows_, job_.size));
  }

  // Writes the sums over the segment that starts at key `first`.
  void sum(const Queries& run, int64_t first, bool continues, char* scratch, char* sums) const {
    const bool are_few =
        job_.is_batch_invariant ? run.count <= kMostFewQueries : sums_across_lanes(job_);
    (are_few ? by_rows_ : by_panels_).run(run, first, continues, scratch + kernel_offset(), sums);
  }

  // Returns whether any result is not finite. prepare(first key) comes before each segment, and
  // returns its sums if they are known, or null.
  template <class Prepare>
  bool total_up(const Queries& run, int64_t origin, char* scratch, const Prepare& prepare) const {
    int64_t begin = INT64_MAX, end = origin + 1;
    for (const Query* query = run.each; query < run.each + run.count; ++query) {
      if (query->begin < query->end)
        begin = std::min(begin, query->begin), end = std::max(end, query->end);
    }
    const int64_t last = (end - 1 - origin) / kKeySegment;
    const int64_t first = std::min((begin - origin) / kKeySegment, last);
    const auto sums_of = [&](int64_t segment) -> const char* {
      const int64_t key = origin + segment * kKeySegment;
      if (const char* const known = prepare(key)) return known;
      sum(run, key, segment > first, scratch, scratch);
      return scratch;
    };
    if (first == last) return kernels_.finish(run, sums_of(first));

    double* const totals = reinterpret_cast<double*>(scratch + totals_offset());
    for (int64_t i = 0; i < run.count; ++i)
      totals[i * sums_length(job_.size) + padded(job_.size) + 1] = 0;
    for (int64_t segment = first; segment <= last; ++segment)
      kernels_.merge(run.count, job_.size, totals, sums_of(segment));
    kernels_.round_totals(run.count, job_.size, scratch, totals);
    return kernels_.finish(run, scratch);
  }

 private:
  int64_t totals_offset() const { return rows_ * query_bytes(); }
  int64_t kernel_offset() const {
    return totals_offset() + rows_ * sums_length(job_.size) * sizeof(double);
  }

  const Attention& job_;
  const SegmentKernel by_panels_, by_rows_;
  const TotalKernels kernels_;
  const int64_t rows_;
};

// For the queries whose first result was not finite. The cause may be a hidden value times zero, an
// overflow, or an input that is not finite. The scratch is that of the run's `Segments`.
void recompute_non_finite(const Queries& run, int64_t origin, char* scratch);

}  // namespace myops::cpu
