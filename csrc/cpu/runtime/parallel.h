// Torch's thread pool, behind a header that needs none of torch's.
#pragma once

#include <cstdint>

namespace myops::cpu {

class ReadAhead;

// The threads worth waking for `work` units, given how many units pay for one more thread.
int threads_for(double work, double work_per_thread);

using Task = void (*)(const void* context, int64_t task, int worker);
void run_tasks(int64_t tasks, int threads, Task run, const void* context);

// Calls run(context, 0, 0) on this thread, while torch's other threads wait for the jobs that it
// starts. To wake them for each would take from 2 microseconds to, if they have gone to sleep, 30.
// Whatever else `run` asks of torch's threads runs on this one.
// With a `read_ahead`, they fetch weights while they wait.
void with_threads_awake(Task run, const void* context, ReadAhead* read_ahead);

// That of the threads which this one leads, unless it is within a task.
ReadAhead* current_read_ahead();
// Whether, in the last job that it led, this thread had to wait for another.
bool has_waited();

template <class Body>
void with_threads_awake(const Body& body, ReadAhead* read_ahead = nullptr) {
  with_threads_awake(
      [](const void* context, int64_t, int) { (*static_cast<const Body*>(context))(); }, &body,
      read_ahead);
}

// Calls body(task, worker) for each task, on up to `threads` workers.
template <class Body>
void parallel_tasks(int64_t tasks, int threads, const Body& body) {
  const auto run = [](const void* context, int64_t task, int worker) {
    (*static_cast<const Body*>(context))(task, worker);
  };
  run_tasks(tasks, threads, run, &body);
}

// Splits [0, count) into one range per thread, at multiples of `granule`: body(begin, end, worker).
template <class Body>
void parallel_ranges(int64_t count, int threads, int64_t granule, const Body& body) {
  if (threads <= 1) return body(int64_t{0}, count, 0);
  const int64_t share = ((count + threads - 1) / threads + granule - 1) / granule * granule;
  parallel_tasks(threads, threads, [&](int64_t task, int worker) {
    const int64_t begin = task * share;
    if (begin < count) body(begin, begin + share < count ? begin + share : count, worker);
  });
}

}  // namespace myops::cpu
