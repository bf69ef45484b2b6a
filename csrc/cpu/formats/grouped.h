// A weight as small integers, with a scale for each group of input features. Every processor reads
// the same layout, and users save it: docs/quantization.md specifies it.
#pragma once

#include "core/product.h"
#include "core/weight.h"
#include "cpu/runtime/cpu_info.h"

namespace myops {

// A panel has 16 output features. A line of it holds four bytes of each, which is what the
// instructions that multiply bytes add up into one 32-bit lane.
constexpr int kQuantizedCols = 16, kQuantizedLineBytes = 64;

// What four bits stand for, plus the zero: u (5.76 + 0.035 u^2), rounded, for u from -8 to 7. Most
// weights are small, and steps that are finer there halve what a language model loses.
constexpr uint8_t kNibbleLevels[16] = {0,  12, 22, 31, 39, 46, 52,  58,
                                       64, 70, 76, 82, 89, 97, 106, 116};

// Each pair of groups in a panel follows a line with their bfloat16 scales.
struct Grouping {
  Format format;
  int bits, values;      // of a level, and of a group
  int zero;              // added to each level, which is then unsigned
  bool has_level_table;  // kNibbleLevels, rather than even steps
  bool is_rotated;       // a whole group is stored by its transform (rotation.h)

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

// Adding an integer under 2^22 to the bits of this float adds it to the value, which spares a
// conversion.
constexpr float kSumOrigin = 0x1.8p23f;
constexpr int32_t kSumOriginBits = 0x4b400000;

// Calls `visitor(Tag<T>{})` for a dtype that these formats serve.
template <class Visitor>
auto visit_narrow_float(DType dtype, Visitor visitor) {
  return dtype == DType::Float  ? visitor(Tag<float>{})
         : dtype == DType::Half ? visitor(Tag<Half>{})
                                : visitor(Tag<BFloat16>{});
}

struct GroupedCodec {
  // `plain` is cols x k. Returns false if a value is not finite, or too large.
  bool (*quantize_panel)(char* panel, const Matrices& plain, int cols, int64_t k);
  // Into the first row of `plain`, which is contiguous.
  void (*restore_column)(const Matrices& plain, const char* panel, int col, int64_t k);
};

MYOPS_DECLARE_PER_ISA(GroupedCodec grouped_codec(Format, DType))

}  // namespace myops
