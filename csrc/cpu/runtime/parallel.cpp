#include "cpu/runtime/parallel.h"

#include <ATen/Parallel.h>
#include <torch/csrc/stable/c/shim.h>

#include <algorithm>
#include <atomic>
#include <exception>

#include "cpu/runtime/subnormals.h"

namespace myops::cpu {
namespace {

struct Team {
  Task run;
  const void* context;
  int64_t tasks;
  std::atomic<int64_t> next;
  bool flushes = FlushMode::is_on();
  std::atomic<bool> has_failed{false};
  std::exception_ptr failure{};
};

// A worker's first task is fixed, so that repeated calls find their data in its cache. The rest go
// to whoever is free.
void work(int64_t begin, int64_t end, void* shared) {
  Team& team = *static_cast<Team*>(shared);
  const FlushMode like_the_caller(team.flushes);  // or a result would depend on who computed it
  try {
    for (int64_t task = begin; task < end; ++task) team.run(team.context, task, begin);
    for (int64_t task; (task = team.next.fetch_add(1, std::memory_order_relaxed)) < team.tasks;)
      team.run(team.context, task, begin);
  } catch (...) {
    if (!team.has_failed.exchange(true)) team.failure = std::current_exception();
  }
}

}  // namespace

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
  // With a flag of our own, so that a forked child which first starts threads here drops the
  // parent's pthreadpool. It would hang on that at exit.
  at::internal::lazy_init_num_threads();
  Team team{run, context, tasks, workers};
  // at::parallel_for is inline, and would bring in our compiler's OpenMP runtime beside torch's.
  TORCH_CHECK(torch_parallel_for(0, workers, 1, work, &team) == AOTI_TORCH_SUCCESS,
              "myops: torch could not start its threads");
  if (team.failure) std::rethrow_exception(team.failure);
}

}  // namespace myops::cpu
