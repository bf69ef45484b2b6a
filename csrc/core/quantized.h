// A linear layer's weight as small integers, with a scale for each group of input features. Every
// processor reads the same layout, and users save it: docs/quantization.md specifies it.
#pragma once

#include "core/arithmetic.h"

namespace myops {

// A panel has 16 output features. A line of it holds four bytes of each, which is what the
// instructions that multiply bytes add up into one 32-bit lane.
constexpr int kQuantizedCols = 16, kQuantizedLineBytes = 64;

// What four bits stand for, plus the zero: u (5.76 + 0.035 u^2), rounded, for u from -8 to 7. Most
// weights are small, and steps that are finer there halve what a language model loses.
constexpr uint8_t kNibbleLevels[16] = {0,  12, 22, 31, 39, 46, 52,  58,
                                       64, 70, 76, 82, 89, 97, 106, 116};

// Sizes within a panel. Each pair of groups follows a line with their bfloat16 scales.
struct Grouping {
  int bits;

  // Scaling a group's sums costs two instructions: an eighth more than 64 values of 8 bits take.
  MYOPS_INLINE constexpr int values() const { return bits == 8 ? 64 : 32; }
  MYOPS_INLINE constexpr int line_values() const { return 32 / bits; }
  MYOPS_INLINE constexpr int lines() const { return values() / line_values(); }
  MYOPS_INLINE constexpr int zero() const { return bits == 8 ? 128 : 64; }  // added to each level
  // Whether a group of `count` values is stored by its transform (cpu/quantized/rotation.h).
  MYOPS_INLINE constexpr bool rotates(int64_t count) const {
    return bits == 8 && count >= values();
  }

  MYOPS_INLINE constexpr int64_t scales_of(uint64_t group) const {
    return (group / 2 * (1 + 2 * lines()) * 2 + group % 2) * (kQuantizedLineBytes / 2);
  }
  MYOPS_INLINE constexpr int64_t lines_of(uint64_t group) const {
    return (1 + group / 2 + group * lines()) * kQuantizedLineBytes;
  }
};

struct QuantizedHeader {
  static constexpr uint32_t kMagic = 0x7771796d;  // "myqw"
  static constexpr uint32_t kVersion = 1;
  // A scale times 2^24 must be finite.
  static constexpr float kLargestWeight = 0x1p100f;

  uint32_t magic = kMagic, version = kVersion;
  int64_t bits = 0;
  int64_t n = 0, k = 0;       // output and input features
  uint64_t checksum[2] = {};  // of all the bytes, with zeros here
  uint64_t unused[2] = {};

  MYOPS_INLINE Grouping grouping() const { return {static_cast<int>(bits)}; }
  MYOPS_INLINE int64_t groups() const { return ceil_div(k, grouping().values()); }
  MYOPS_INLINE int64_t lines() const { return ceil_div(k * bits, 32); }
  MYOPS_INLINE int64_t panel_bytes() const {
    return (lines() + ceil_div(groups(), 2)) * kQuantizedLineBytes;
  }
  // For the panel that holds column `col`.
  MYOPS_INLINE int64_t offset_of(int64_t col) const {
    return sizeof(QuantizedHeader) + col / kQuantizedCols * panel_bytes();
  }
  MYOPS_INLINE int64_t bytes() const { return offset_of(n + kQuantizedCols - 1); }
};

static_assert(sizeof(QuantizedHeader) == 64, "panels start on a cache line");
static_assert(std::has_unique_object_representations_v<QuantizedHeader>, "it is stored as it is");

struct QuantizedWeight : QuantizedHeader {
  char* data = nullptr;  // where the header is stored
};

}  // namespace myops
