#include "cpu/parallel.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>

namespace myops::cpu {

int threads_for(double work, double work_per_thread) {
  if (work < 2 * work_per_thread || at::in_parallel_region()) return 1;
  return static_cast<int>(std::min<double>(at::get_num_threads(), work / work_per_thread));
}

void run_tasks(int64_t tasks, int threads, void (*run)(const void*, int64_t), const void* context) {
  const int64_t workers = std::min<int64_t>(threads, tasks);
  if (workers <= 1) {
    for (int64_t task = 0; task < tasks; ++task) run(context, task);
    return;
  }
  // A worker's first task is fixed, so that repeated calls find their data in its cache. The rest
  // go to whoever is free.
  std::atomic<int64_t> next{workers};
  at::parallel_for(0, workers, 1, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) run(context, task);
    for (int64_t task; (task = next.fetch_add(1, std::memory_order_relaxed)) < tasks;) {
      run(context, task);
    }
  });
}

}  // namespace myops::cpu
