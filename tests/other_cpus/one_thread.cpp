// In place of torch's thread pool.
#include "cpu/runtime/parallel.h"

namespace myops::cpu {

int threads_for(double, double) {
  return 1;
}

void run_tasks(int64_t tasks, int, Task run, const void* context) {
  for (int64_t task = 0; task < tasks; ++task) run(context, task, 0);
}

ReadAhead* current_read_ahead() {
  return nullptr;
}

bool has_waited() {
  return false;
}

}  // namespace myops::cpu
