#include "cpu/sparse/sparse.h"

#include "cpu/runtime/parallel.h"

namespace myops::cpu {

void multiply_sparse(const SparseProduct& p) {
  constexpr int kSharesPerThread = 8;  // runs differ in length
  const double terms_per_run = 1.0 * p.runs[p.run_count].first_of_factor / p.run_count;
  const int threads = threads_for(p.non_zeros * (16 + terms_per_run), 1 << 18);
  const int64_t shares = threads == 1 ? 1 : threads * kSharesPerThread;
  parallel_tasks(shares, threads, [&](int64_t share, int) {
    MYOPS_FOR_THIS_CPU(write_runs)(p, p.run_count * share / shares,
                                   p.run_count * (share + 1) / shares);
  });
}

}  // namespace myops::cpu
