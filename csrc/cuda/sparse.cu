// `sspaddmm`: a thread per non-zero of the result.
#include "cuda/launch.cuh"
#include "math/sparse_run.h"

namespace myops::cuda {
namespace {

struct BlendedProduct {
  SparseProduct p;
  Blend blend;
};

// The first index in [begin, end) that is not `is_before`.
template <class Predicate>
__device__ inline int64_t partition_point(int64_t begin, int64_t end, Predicate is_before) {
  while (begin < end) {
    const int64_t middle = begin + (end - begin) / 2;
    if (is_before(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

template <class T>
MYOPS_KERNEL write_non_zeros(const __grid_constant__ BlendedProduct job) {
  const SparseProduct& p = job.p;
  const int64_t position = thread_index();
  if (position >= p.non_zeros) return;
  const SparseRun* run = p.runs + partition_point(0, p.run_count, [&](int64_t i) {
                           return p.runs[i + 1].position <= position;
                         });
  const int64_t col = run->col + position - run->position;
  int64_t next_of_self = partition_point(run[0].first_of_self, run[1].first_of_self,
                                         [&](int64_t i) { return p.self_entries[i].col < col; });
  write_non_zero<T>(p, job.blend, run, col, sparse_row_times_column<T>(p, run, col), next_of_self);
}

}  // namespace

void multiply_sparse(const SparseProduct& job, Queue& queue) {
  visit_factor(job.dense.dtype, [&](auto tag) {
    launch(write_non_zeros<typename decltype(tag)::type>, ceil_div(job.non_zeros, kBlockThreads),
           queue, BlendedProduct{job, Blend(job.alpha, job.beta)});
  });
}

}  // namespace myops::cuda
