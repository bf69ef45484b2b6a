// Consecutive indices.
#pragma once

#include "core/dtype.h"

namespace myops {

struct Range {
  int64_t first, count;

  MYOPS_INLINE int64_t end() const { return first + count; }
};

}  // namespace myops
