// The columns of layers that share their input, cut into units for the threads to share out.
#pragma once

#include "core/packed.h"

namespace myops::cpu {

// Gated layers have their units in common.
struct ColumnUnits {
  const PackedLinears& layers;
  int64_t width;

  int64_t count() const {
    int64_t sum = 0;
    for (int i = 0; i < (layers.is_gated ? 1 : layers.count); ++i)
      sum += ceil_div(layers.parts[i].cols(), width);
    return sum;
  }

  // Calls body(part, first column, end), in the layers' order.
  template <class Body>
  void each_range(int64_t begin, int64_t end, Body body) const {
    for (int i = 0; i < layers.count; ++i) {
      const int64_t cols = layers.parts[i].cols(), own = ceil_div(cols, width);
      if (larger(begin, 0) < smaller(end, own))
        body(i, larger(begin, 0) * width, smaller(end * width, cols));
      if (!layers.is_gated) begin -= own, end -= own;
    }
  }
};

}  // namespace myops::cpu
