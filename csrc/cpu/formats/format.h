// What differs between the encodings of a weight. A new one is a file here, with its row of traits.
#pragma once

#include <functional>
#include <optional>

#include "core/product.h"
#include "core/range.h"
#include "core/weight.h"
#include "cpu/runtime/cpu_info.h"

namespace myops {

// The vector code of the formats in core/grouping.h.
struct GroupedCodec {
  // `plain` is cols x k. Returns false if a value is not finite, or too large.
  bool (*quantize_panel)(char* panel, const Matrices& plain, int cols, int64_t k);
  // Into the first row of `plain`, which is contiguous.
  void (*restore_column)(const Matrices& plain, const char* panel, int col, int64_t k);
};

MYOPS_DECLARE_PER_ISA(GroupedCodec grouped_codec(Format, DType))

namespace cpu {

struct FormatTraits {
  Format format;
  int bits;  // of a level; 0 where the values keep their dtype, which is then the only one served
  // The header starts with the first, and then has the second unless that is 0.
  uint32_t magic, version;

  // For this processor, and without data.
  Weight (*lay_out)(DType, int64_t n, int64_t k);
  // Likewise as a header describes it. Nothing if that is damaged, or of another format.
  std::optional<Weight> (*read_header)(const char* header);
  // Writes the header and the panels from n x k elements. False if one is out of range.
  bool (*encode)(Weight& to, const Matrices& from);
  // Writes a row for each of some columns of one panel. The rows of `to` are contiguous.
  void (*decode)(const Matrices& to, const Weight& from, Range cols);
  bool (*has_its_checksum)(const Weight&);  // null without one
};

extern const FormatTraits kFloatsFormat, kInt8Format, kInt4Format;
// In the order of `Format`.
inline constexpr const FormatTraits* kFormats[] = {&kFloatsFormat, &kInt8Format, &kInt4Format};

inline const FormatTraits& traits_of(Format format) {
  return *kFormats[static_cast<int>(format)];
}

// Calls body(columns) for each panel, in parallel.
void each_panel(const Weight& weight, const std::function<void(Range)>& body);

// Writes a row for each of the valid output features in `rows`, or for all if that is null.
void unpack(const Matrices& to, const Weight& from, const int64_t* rows, int64_t count);

// Of Floats in any packing: to[column][k] for a block of the weight. `to` may have any strides.
void copy_block(const Matrices& to, const Weight& from, Range cols, Range depth);

// The rest of a panel's columns by every kr-th value of k, from one element on, where they lie.
Matrices elements_from(const Weight& weight, int64_t col, int64_t k);

}  // namespace cpu
}  // namespace myops
