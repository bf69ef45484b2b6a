#include "cpu/pooling/pooling.h"

#include "cpu/runtime/parallel.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {

void pool(const MaxPooling& job) {
  constexpr double kComparisonsPerThread = 32 << 10;  // repays waking a thread
  const PoolingKernel kernel = MYOPS_FOR_THIS_CPU(pooling_kernel)(job);
  const int64_t rows = job.planes * job.high.results;
  const int threads =
      threads_for(1.0 * rows * job.wide.results * job.channels * job.high.taps * job.wide.taps,
                  kComparisonsPerThread);
  const Scratch scratch(threads, kernel.scratch_bytes);
  parallel_ranges(rows, threads, 1, [&](int64_t first, int64_t end, int worker) {
    kernel.pool(job, first, end, scratch.of(worker));
  });
}

}  // namespace myops::cpu
