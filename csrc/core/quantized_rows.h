// A layer's input as its kernels read it, which the step before has quantized while it was at hand.
#pragma once

#include <array>

#include "core/weight.h"

namespace myops {

struct QuantizedRows {
  char* data = nullptr;  // absent if null
  // Of the weights that it is for.
  Format format = Format::Floats;
  const BFloat16* balance = nullptr;

  bool is_for(const Weight& weight) const {
    return data && format == weight.format && balance == weight.balance;
  }

  // From one row of this many values to the next: room for any format's scales and padding, in an
  // odd number of cache lines, which spreads the rows over the cache's sets.
  static constexpr int64_t row_bytes(int64_t values) {
    return ((values * 5 / 4 / 64 + 3) | 1) * 64;
  }
};

// Layers that differ in format or balance need rows of their own: at most queries, keys and values.
constexpr int kMostReaders = 3;
using QuantizedInputs = std::array<QuantizedRows, kMostReaders>;

}  // namespace myops
