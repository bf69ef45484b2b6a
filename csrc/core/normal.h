// What `normal_` asks of a back end.
#pragma once

#include "core/pointwise.h"

namespace myops {

// Philox block i has the counter (offset, i), and gives the i-th 16 bytes of a stream of float32 or
// float64 values. Elements take them in row-major order, so layout and threads do not matter.
struct PhiloxStream {
  uint64_t key = 0, offset = 0;
};

struct NormalFill {
  Pointwise target;  // has only `out`, its dimensions merged but not sorted
  double mean, std;  // of each part of a complex element
};

}  // namespace myops
