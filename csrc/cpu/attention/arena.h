#pragma once

#include <utility>

#include "core/arithmetic.h"

namespace myops::cpu {

// Hands out pieces of scratch memory. Without any, it only counts.
class Arena {
 public:
  MYOPS_INLINE explicit Arena(char* scratch = nullptr) : start_(scratch) {}

  template <class L>
  MYOPS_INLINE L* take(int64_t count) {
    const int64_t offset = std::exchange(used_, used_ + padded(count) * sizeof(L));
    return start_ ? reinterpret_cast<L*>(start_ + offset) : nullptr;
  }

  MYOPS_INLINE int64_t used() const { return used_; }

 private:
  char* start_;
  int64_t used_ = 0;
};

}  // namespace myops::cpu
