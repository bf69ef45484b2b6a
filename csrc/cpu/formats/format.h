// What differs between the encodings of a weight. A new one is a file here, with its row of traits.
#pragma once

#include <functional>
#include <optional>

#include "core/bags.h"
#include "core/product.h"
#include "core/range.h"
#include "core/weight.h"
#include "cpu/runtime/cpu_info.h"

namespace myops {

// The vector code of the formats in core/grouping.h.
struct GroupedCodec {
  // `plain` has a row for each of the panel's columns. `inverse` is that of the balance.
  void (*quantize_panel)(const Weight& to, Range cols, const Matrices& plain, const float* inverse);
  // As FormatTraits::decode.
  void (*restore)(const Matrices& to, const Weight& from, Range cols, Range depth);
  // As FormatTraits::decode_panel. Null for a table.
  void (*restore_panel)(float* to, const Weight& from, int64_t col, Range depth) = nullptr;
};

// The passes that find a balance. The first gives each row's largest size, which is NaN if a
// value is. The second adds up each column of the rows times their factors.
struct BalanceKernels {
  void (*row_peaks)(float* peaks, const Matrices& plain, int64_t rows, int64_t k);
  void (*column_sizes)(float* squares, float* peaks, const Matrices& plain, const float* factors,
                       int64_t rows, int64_t k);
  // Adds up each row's squares, of its values times its factor and their columns'.
  void (*row_squares)(float* sums, const Matrices& plain, const float* factors,
                      const float* of_columns, int64_t rows, int64_t k);
};

MYOPS_DECLARE_PER_ISA(GroupedCodec grouped_codec(Format, DType))
MYOPS_DECLARE_PER_ISA(GroupedCodec int16_codec(DType))
MYOPS_DECLARE_PER_ISA(GroupedCodec table_codec(Format, DType))
MYOPS_DECLARE_PER_ISA(BalanceKernels balance_kernels(DType))
MYOPS_DECLARE_PER_ISA(void gather_rows(const Matrices& to, const Weight& table, const int64_t* rows,
                                       int64_t count))
MYOPS_DECLARE_PER_ISA(void combine_bags(const Bags&, Range bags, Range cols))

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
  // Writes a contiguous row for each of some columns of one panel. In a quantized weight, `depth`
  // starts a block of kBlockFeatures.
  void (*decode)(const Matrices& to, const Weight& from, Range cols, Range depth);
  bool (*has_its_checksum)(const Weight&);  // null without one
  // Of a quantized panel that starts at `col`: a row of its columns for each k, from the start of
  // a block of kBlockFeatures up to the end of one.
  void (*decode_panel)(float* to, const Weight& from, int64_t col, Range depth) = nullptr;
};

extern const FormatTraits kFloatsFormat, kInt8Format, kInt4Format, kInt8RowsFormat, kInt16Format,
    kInt16RowsFormat;
// Floats too, laid out as a table.
extern const FormatTraits kFloatRowsFormat;
// In the order of `Format`.
inline constexpr const FormatTraits* kFormats[] = {
    &kFloatsFormat, &kInt8Format, &kInt4Format, &kInt8RowsFormat, &kInt16Format, &kInt16RowsFormat};

inline const FormatTraits& traits_of(Format format) {
  return *kFormats[static_cast<int>(format)];
}

// Calls body(columns) for each panel, in parallel.
void each_panel(const Weight& weight, const std::function<void(Range)>& body);

// As FormatTraits::decode, for any columns.
void decode_block(const Matrices& to, const Weight& from, Range cols, Range depth);

struct Evenness {
  float tolerated;  // no balance, unless a column is this many times smaller than those around it
  float kept;       // the largest columns stay up to this many times larger than the others
  int64_t block;    // of the columns that count as around each other
};

// Writes a factor for each of the k columns of `plain`, which evens out their sizes.
enum class Balance { Even, Uneven, OutOfRange };
Balance find_balance(BFloat16* to, const Matrices& plain, int64_t n, int64_t k, Evenness wanted);

void combine(const Bags&);

// Writes a row for each of the valid output features in `rows`, or for all if that is null.
void unpack(const Matrices& to, const Weight& from, const int64_t* rows, int64_t count);

// Of Floats in any packing: to[column][k] for a block of the weight. `to` may have any strides.
void copy_block(const Matrices& to, const Weight& from, Range cols, Range depth);

// The rest of a panel's columns by every kr-th value of k, from one element on, where they lie.
Matrices elements_from(const Weight& weight, int64_t col, int64_t k);

}  // namespace cpu
}  // namespace myops
