#include "cpu/parallel.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>

#include "cpu/subnormals.h"

namespace myops::cpu {

int threads_for(double work, double work_per_thread) {
  if (work < 2 * work_per_thread || at::in_parallel_region()) return 1;
  return static_cast<int>(std::min<double>(at::get_num_threads(), work / work_per_thread));
}

void run_tasks(int64_t tasks, int threads, Task run, const void* context) {
  const int64_t workers = std::min<int64_t>(threads, tasks);
  if (workers <= 1) {
    for (int64_t task = 0; task < tasks; ++task) run(context, task, 0);
    return;
  }
  // A worker's first task is fixed, so that repeated calls find their data in its cache. The rest
  // go to whoever is free.
  std::atomic<int64_t> next{workers};
  const bool flushes = FlushMode::is_on();
  at::parallel_for(0, workers, 1, [&](int64_t begin, int64_t end) {
    const FlushMode like_the_caller(flushes);  // or a result would depend on who computed it
    for (int64_t task = begin; task < end; ++task) run(context, task, begin);
    for (int64_t task; (task = next.fetch_add(1, std::memory_order_relaxed)) < tasks;) {
      run(context, task, begin);
    }
  });
}

}  // namespace myops::cpu
