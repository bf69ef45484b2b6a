// How a group of floats becomes 16-bit levels and a scale.
#pragma once

#include "core/int16_groups.h"
#include "cpu/formats/group_math.h"

namespace myops::MYOPS_ISA::int16 {

using V = Vec<float>;
using I = Vec<int32_t>;
using Pairs = Vec<uint32_t>;
constexpr int N = kCount<V>;

// In each lane, from a group's sum of squares and its largest size.
MYOPS_INLINE V scale_for(V squares, V peak) {
  return max(sqrt(squares) * (1 / kInt16Norm), peak * (1 / kInt16Peak));
}

MYOPS_INLINE V inverse_of(V scale) {
  return scale == 0 ? V{} : 1 / scale;
}

// In the low 16 bits.
MYOPS_INLINE Pairs level_of(V x, V inverse) {
  return Pairs(mul_add(x, inverse, splat<V>(kSumOrigin)));
}

MYOPS_INLINE Pairs pair_of(V first, V second, V inverse) {
  return (level_of(first, inverse) & 0xffff) | level_of(second, inverse) << 16;
}

// For a whole group of any values, with the same result on every instruction set.
MYOPS_OUTLINE inline Int16Step round_any_group(const float* values) {
  constexpr int32_t kInfiniteSize = 0x7f800000, kLeastNormalSize = 0x00800000;
  int32_t largest = 0;
  for (int k = 0; k < kInt16Group; ++k) {
    const int32_t size = bit_cast<int32_t>(values[k]) & INT32_MAX;
    largest = size > largest ? size : largest;
  }
  int16_t levels[kInt16Group] = {};
  float scale = bit_cast<float>(largest);
  if (largest == kInfiniteSize) {
    for (int k = 0; k < kInt16Group; ++k) levels[k] = (values[k] == scale) - (values[k] == -scale);
  } else if (scale > 0) {
    const double peak_step = double{scale} / kInt16Peak, steps = 1 / peak_step;
    int64_t squares = 0;  // which are exact in any order
    for (int k = 0; k < kInt16Group; ++k) {
      const uint32_t size = int32_t(__builtin_fabs(values[k] * steps)) + 1;
      squares += size * size;
    }
    const double norm = __builtin_sqrt(double(squares));
    double step = norm > kInt16Norm ? peak_step * norm / kInt16Norm : peak_step;
    if (const double least_steps = step * 0x1p149; least_steps < kLeastNormalSize) {
      const int32_t bits = int32_t(least_steps) + 1;
      scale = bit_cast<float>(bits), step = bits * 0x1p-149;
    } else {
      step = scale = step;
    }
    const double inverse = 1 / step;
    for (int k = 0; k < kInt16Group; ++k)
      levels[k] = int32_t(values[k] * inverse + __builtin_copysign(0.5, values[k]));
  }
  Int16Step step;
  std::memcpy(step.pairs, levels, sizeof levels);
  step.scale = scale;
  return step;
}

}  // namespace myops::MYOPS_ISA::int16
