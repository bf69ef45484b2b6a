// The contract between the driver of quantized products and the kernels of one instruction set.
#pragma once

#include "core/product.h"
#include "core/quantized.h"
#include "cpu/capability.h"

namespace myops {

// Adding an integer under 2^22 to the bits of this float adds it to the value, which spares each
// group's sum a conversion.
constexpr float kSumOrigin = 0x1.8p23f;
constexpr int32_t kSumOriginBits = 0x4b400000;

// Of one group of a row of the input.
struct GroupScale {
  int32_t start;  // kSumOriginBits, less what the weights' stored zero adds to the sum
  float scale;    // NaN if a value is not finite
};

// The input as signed bytes. Rows are dense, and padded with zeros to whole groups.
struct QuantizedRows {
  int8_t* values;
  GroupScale* scales;
  int64_t groups;  // of a row
};

constexpr int kMostQuantizedSums = 6 * 64;  // of a tile

struct QuantizedTile {
  QuantizedRows input;
  const char* panels;
  int64_t panel_bytes, lines;  // of each panel
  // Each line of a panel prefetches from `ahead`, which then moves on by `ahead_step`. With
  // `fetches_abreast` it does so in each of the tile's panels.
  const char* ahead;
  int64_t ahead_step;
  bool fetches_abreast;
};

struct QuantizedKernels {
  int tile_rows, tile_cols;
  int row_cols;  // a tile of one row may be this wide
  // Writes whole panels of sums, in rows of `tile_cols`.
  void (*tile)(int rows, int cols, const QuantizedTile&, float* sums);
};

#define MYOPS_QUANTIZED_KERNELS const QuantizedKernels* quantized_kernels(int bits)
MYOPS_DECLARE_PER_ISA(MYOPS_QUANTIZED_KERNELS)
namespace avx2_vnni {
MYOPS_QUANTIZED_KERNELS;
}
namespace avx512_vnni {
MYOPS_QUANTIZED_KERNELS;
}
namespace neon_dot {
MYOPS_QUANTIZED_KERNELS;
}
#undef MYOPS_QUANTIZED_KERNELS

// `from` is rows x k, in a float dtype of up to 32 bits.
MYOPS_DECLARE_PER_ISA(void quantize_rows(const QuantizedRows& to, Grouping, const Matrices& from,
                                         int64_t rows, int64_t k))

// `plain` is cols x k. Returns false if a value is not finite, or too large.
MYOPS_DECLARE_PER_ISA(bool quantize_panel(char* panel, Grouping, const Matrices& plain, int cols,
                                          int64_t k))
// Of the columns from `first` on. The rows of `plain` are contiguous.
MYOPS_DECLARE_PER_ISA(void restore_columns(const Matrices& plain, const char* panel, Grouping,
                                           int first, int cols, int64_t k))

}  // namespace myops
