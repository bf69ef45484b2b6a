#include "cpu/runtime/parallel.h"

#include <ATen/Parallel.h>
#include <torch/csrc/stable/c/shim.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>

#include "cpu/runtime/read_ahead.h"
#include "cpu/runtime/subnormals.h"

namespace myops::cpu {
namespace {

// An exception must not leave a thread of OpenMP.
class FirstFailure {
 public:
  template <class Body>
  void catch_from(const Body& body) {
    try {
      body();
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::atomic<bool> has_failed_{false};
  std::exception_ptr failure_;
};

// Calls body(begin, end) for ranges of workers, the first on this thread.
template <class Body>
void fork_and_join(int64_t workers, const Body& body) {
  // With a flag of our own, so that a forked child which first starts threads here drops the
  // parent's pthreadpool. It would hang on that at exit.
  at::internal::lazy_init_num_threads();
  FirstFailure failure;
  auto guarded = [&, flushes = FlushMode::is_on()](int64_t begin, int64_t end) {
    const FlushMode like_the_caller(flushes);  // or a result would depend on who computed it
    failure.catch_from([&] { body(begin, end); });
  };
  const auto work = [](int64_t begin, int64_t end, void* shared) {
    (*static_cast<decltype(guarded)*>(shared))(begin, end);
  };
  // at::parallel_for is inline, and would bring in our compiler's OpenMP runtime beside torch's.
  TORCH_CHECK(torch_parallel_for(0, workers, 1, work, &guarded) == AOTI_TORCH_SUCCESS,
              "myops: torch could not start its threads");
  failure.rethrow();
}

// Spins for some 50 microseconds, and then offers the core to any thread that lacks one.
template <class Condition>
void wait_until(const Condition& holds) {
  for (int spins = 0; !holds(); spins += spins < 2000) {
    if (spins == 2000) std::this_thread::yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
}

// Threads that stay awake between jobs. Any of them may take any task, so the leader never waits
// for one that has no core.
class Team {
 public:
  static constexpr int64_t kMostTasks = (1 << 24) - 1;
  static thread_local Team* led;  // by this thread, unless it is within a task

  Team(int threads, ReadAhead* read_ahead) : threads(threads), read_ahead(read_ahead) {}

  void run(int64_t tasks, int workers, Task task, const void* context) {
    FirstFailure failure;
    run_ = task, context_ = context, failure_ = &failure;
    unfinished_.store(tasks, std::memory_order_relaxed);
    offer_.store({1, static_cast<uint64_t>(tasks), static_cast<uint64_t>(workers)},
                 std::memory_order_release);
    led = nullptr;
    for (finish(0, 0); take_task(0);) continue;
    has_waited = unfinished_.load(std::memory_order_relaxed) > 0;
    wait_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; });
    led = this;
    failure.rethrow();
  }

  void serve(int worker) {
    ReadAhead::Trail* const trail = read_ahead ? read_ahead->trails() + worker : nullptr;
    for (bool has_worked = true; has_worked;) {
      wait_until([&] {
        return (has_worked = take_task(worker) || (trail && trail->fetch())) || is_dismissed_;
      });
    }
  }

  void dismiss() { is_dismissed_ = true; }

  const int threads;
  ReadAhead* const read_ahead;
  alignas(64) bool has_waited = false;

 private:
  // One word, so that a worker can read the rest of a job only once it has one of its tasks.
  struct Offer {
    uint64_t next : 24, tasks : 24, workers : 16;
  };

  bool take_task(int worker) {
    for (Offer seen = offer_.load(std::memory_order_relaxed);
         seen.next < seen.tasks && worker < static_cast<int>(seen.workers);) {
      Offer left = seen;
      ++left.next;
      if (offer_.compare_exchange_weak(seen, left, std::memory_order_acquire)) {
        finish(seen.next, worker);
        return true;
      }
    }
    return false;
  }

  void finish(int64_t task, int worker) {
    failure_->catch_from([&] { run_(context_, task, worker); });
    unfinished_.fetch_sub(1, std::memory_order_release);
  }

  alignas(64) std::atomic<Offer> offer_{};
  std::atomic<bool> is_dismissed_{false};
  Task run_ = nullptr;
  const void* context_ = nullptr;
  FirstFailure* failure_ = nullptr;
  alignas(64) std::atomic<int64_t> unfinished_{0};
};

thread_local Team* Team::led = nullptr;

// A thread that is awake repays a quarter of the work.
constexpr int kAwakeDiscount = 4;

}  // namespace

int threads_for(double work, double work_per_thread) {
  if (kAwakeDiscount * work < 2 * work_per_thread) return 1;
  if (const Team* const team = Team::led)
    return static_cast<int>(
        std::min<double>(team->threads, kAwakeDiscount * work / work_per_thread));
  if (work < 2 * work_per_thread || at::in_parallel_region()) return 1;
  return static_cast<int>(std::min<double>(at::get_num_threads(), work / work_per_thread));
}

void run_tasks(int64_t tasks, int threads, Task run, const void* context) {
  const int64_t workers = std::min<int64_t>(threads, tasks);
  if (workers <= 1) {
    for (int64_t task = 0; task < tasks; ++task) run(context, task, 0);
    return;
  }
  if (Team::led && tasks <= Team::kMostTasks) return Team::led->run(tasks, workers, run, context);
  // A worker's first task is fixed, so that repeated calls find their data in its cache. The rest
  // go to whoever is free.
  std::atomic<int64_t> next{workers};
  fork_and_join(workers, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) run(context, task, begin);
    if (tasks == workers) return;  // which spares them the counter's cache line
    for (int64_t task; (task = next.fetch_add(1, std::memory_order_relaxed)) < tasks;)
      run(context, task, begin);
  });
}

ReadAhead* current_read_ahead() {
  return Team::led ? Team::led->read_ahead : nullptr;
}

bool has_waited() {
  return Team::led && Team::led->has_waited;
}

void with_threads_awake(Task run, const void* context, ReadAhead* read_ahead) {
  Team team(at::in_parallel_region() ? 1 : at::get_num_threads(), read_ahead);
  if (team.threads == 1) return run(context, 0, 0);
  if (read_ahead) read_ahead->start_step(team.threads);
  fork_and_join(team.threads, [&](int64_t begin, int64_t) {
    if (begin > 0) return team.serve(begin);
    FirstFailure failure;
    Team::led = &team;
    failure.catch_from([&] { run(context, 0, 0); });
    Team::led = nullptr;
    team.dismiss();
    failure.rethrow();
  });
}

}  // namespace myops::cpu
