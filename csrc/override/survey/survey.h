// What `python -m myops run --compare` measures while a program runs: the time of each call that we
// take, and for a bounded sample ATen's time and result.
#pragma once

#include <atomic>

#include "override/survey/trial.h"

namespace myops::survey {

inline std::atomic<bool> is_switched_on{false};

inline bool is_on() {
  return is_switched_on.load(std::memory_order_relaxed);
}

// In place of Definition::try_to_run, for a call on the CPU.
Reason try_to_run(const Call& call);

}  // namespace myops::survey
