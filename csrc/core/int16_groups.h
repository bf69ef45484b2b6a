// Values as 16-bit integers, with a float32 scale for each group along k. Users save weights in
// this layout: docs/int16.md specifies it.
#pragma once

#include "core/grouping.h"

namespace myops {

// Scaling a group's sums then costs 3% of its multiplications.
constexpr int kInt16Group = 128, kInt16Pairs = kInt16Group / 2;

// A group's levels have at most this Euclidean norm, which is just under the root of 2^31. By
// Cauchy-Schwarz, the sum of two groups' products then fits 32 bits. Rounding adds up to 6.
constexpr float kInt16Norm = 46330, kInt16Peak = 32767;

// Of a row of A. A group that holds a NaN has that as its scale. One that holds infinities has an
// infinite scale, their signs as levels, and zeros for the rest.
struct Int16Step {
  uint32_t pairs[kInt16Pairs];
  float scale;
};

// In a panel of B, a group is a line with the scales of its 16 columns, and then a line for each
// pair of k. The last group of a weight has only the lines that it needs.
constexpr int kInt16PanelStepBytes = kQuantizedCols * sizeof(Int16Step);

}  // namespace myops
