// A weight as small integers, with a scale for each group of input features. Every processor reads
// the same layout, and users save it: docs/quantization.md specifies it.
#pragma once

#include <array>

#include "core/weight.h"

namespace myops {

// A panel has 16 output features. A line of it holds four bytes of each, which is what the
// instructions that multiply bytes add up into one 32-bit lane.
constexpr int kQuantizedCols = 16, kQuantizedLineBytes = 64;

// What four bits stand for, plus the zero: u (5.76 + 0.035 u^2), rounded, for u from -8 to 7. Most
// weights are small, and steps that are finer there halve what a language model loses. Levels that
// are fitted to one model lower its weights' error by only another 1%.
constexpr uint8_t kNibbleLevels[16] = {0,  12, 22, 31, 39, 46, 52,  58,
                                       64, 70, 76, 82, 89, 97, 106, 116};

// Each pair of groups in a panel follows a line with their bfloat16 scales.
struct Grouping {
  Format format;
  int bits, values;      // of a level, and of a group
  int zero;              // added to each level, which is then unsigned
  bool has_level_table;  // kNibbleLevels, rather than even steps
  bool is_rotated;       // a whole group is stored by its transform (cpu/formats/group_math.h)

  MYOPS_INLINE constexpr bool exceeds_int8() const { return 2 * zero > 128; }
  MYOPS_INLINE constexpr int line_values() const { return 32 / bits; }
  MYOPS_INLINE constexpr int lines() const { return values / line_values(); }
  MYOPS_INLINE constexpr int step_bytes() const { return values * bits / 8 + sizeof(BFloat16); }
  MYOPS_INLINE constexpr int64_t scales_of(uint64_t group) const {
    return (group / 2 * (1 + 2 * lines()) * 2 + group % 2) * (kQuantizedLineBytes / 2);
  }
  MYOPS_INLINE constexpr int64_t lines_of(uint64_t group) const {
    return (1 + group / 2 + group * lines()) * kQuantizedLineBytes;
  }
};

// Scaling a group's sums costs two instructions: an eighth more than 64 values of 8 bits take.
inline constexpr Grouping kInt8Groups{Format::Int8, 8, 64, 128, false, true},
    kInt4Groups{Format::Int4, 4, 32, 64, true, false};

// A row of a table has signed levels, and then a bfloat16 scale for each group of this many.
constexpr int kTableGroup = 64;

// Every group lies within such a block of input features. The balance is padded to whole ones.
constexpr int kBlockFeatures = 64;

using Checksum = std::array<uint64_t, 2>;

struct GroupedHeader {
  uint32_t magic = 0x7771796d;  // "myqw"
  uint32_t version = 2;
  int64_t bits = 0, n = 0, k = 0;
  Checksum checksum = {};  // of all the bytes, with zeros here
  // Version 1 has zeros here, and no balance after its panels.
  uint8_t is_balanced = 0, is_table = 0, unused[2] = {};
  Taps taps = {};
};

static_assert(sizeof(GroupedHeader) == Weight::kHeaderBytes);
static_assert(std::has_unique_object_representations_v<GroupedHeader>, "it is stored as it is");

}  // namespace myops
