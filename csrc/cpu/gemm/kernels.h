// The contract between the portable drivers and the kernels of one instruction set and dtype.
//
// Sums are "wide": float32 for 16-bit floats, 32 bits for small integers, else the dtype itself.
// Every kernel adds its terms in an order fixed by k alone, so that the way a driver cuts the
// result into tasks never changes a bit.
#pragma once

#include "core/product.h"
#include "cpu/capability.h"

namespace myops {

// A walk over the cache lines of `runs` runs of memory, which a tile kernel prefetches as it works.
struct Prefetch {
  const char* line = nullptr;
  int64_t gap = 0;  // bytes from the end of a run's last line to the next run
  int lines_per_run = 1;
  int left_in_run = 1;
  int quota = 0;  // lines per kernel call
};

// out = beta * self + alpha * sums, where sums may need conjugating first.
struct Epilogue {
  Number alpha, beta;
  bool conj_sums;
};

using FinishKernel = void (*)(const Epilogue&, const Matrices& out, const Matrices& self,
                              const void* sums, int64_t sums_stride, int64_t rows, int64_t cols);

// A tile's rows of A and of B, in the packed element format. Strides are in bytes.
struct TileFactors {
  const char *a, *b;
  int64_t a_stride, b_stride;
};

// Where a tile's sums go: to = product + earlier + bias. Those two may be null. Strides are in
// bytes.
struct TileSums {
  const char* earlier;  // dense
  char* to;
  int64_t to_stride;
  const char* bias;
  int64_t bias_stride;
};

// Packing and the microkernel.
struct BlockedKernels {
  int tile_rows, tile_cols, vector_cols;
  int depth;                 // values of k in one packed block
  int depth_multiple;        // a term's k is padded to this
  int a_row_bytes;           // of a packed block of A
  int b_panel_bytes;         // of a packed panel of B: depth x tile_cols
  bool packing_only_copies;  // so that rows can be read where they lie

  // Both write `count` values of k, starting at position `at` of the block. B is never conjugated.
  void (*pack_a)(void* block, int at, const Matrices& a, int64_t rows, int count);
  void (*pack_b)(void* panel, int at, const Matrices& b, int cols, int count);

  // Rows of A times a panel of B, over `count` of k. Reads and writes whole vectors.
  using Tile = void (*)(int rows, int cols, int count, const TileFactors&, const TileSums&,
                        Prefetch&);
  Tile tile;

  // Set where `tile` is right only for some values. `measure` then sums up `count` values of k in
  // packed rows, smaller being worse, and `general_tile` takes over unless `suits_tile`.
  Tile general_tile;
  int (*measure)(const void* packed, int64_t rows, int64_t row_bytes, int count);
  bool (*suits_tile)(int measure_of_a, int measure_of_b);
};

// For integers, with the low 16 bits of each factor and 32-bit sums.
struct ShortIntegerKernels {
  BlockedKernels blocked;
  // The bitwise or of x, or ~x where x is negative. Null if the dtype has no further bits.
  uint64_t (*magnitudes)(const void* first, int64_t stride, int64_t count);
};

// Kernels that read B where it lies. Strides count elements.
struct DirectKernels {
  int wide_bytes;

  // Copies rows x count of A to wide rows.
  void (*widen)(void* to, int64_t to_stride, const Matrices& a, int64_t rows, int64_t count);

  // sums = (or +=) wide rows of A times B. `dot` needs B contiguous along k, `stream` along n.
  using FewRows = void (*)(int rows, int64_t cols, int64_t count, const void* a, int64_t a_stride,
                           const Matrices& b, void* sums, int64_t sums_stride, bool accumulate);
  FewRows dot, stream;

  // sums[batch][row][col], dense, for any strides: `p` with its factors moved to the first batch.
  void (*tiny)(const Product& p, void* sums);
};

MYOPS_DECLARE_PER_ISA(const BlockedKernels* blocked_kernels(DType, Summand))
MYOPS_DECLARE_PER_ISA(const ShortIntegerKernels* short_integer_kernels(DType))
MYOPS_DECLARE_PER_ISA(const DirectKernels* direct_kernels(DType))
// The wide sum of a product with one element.
MYOPS_DECLARE_PER_ISA(void inner_product(const Product&, void* sum))
MYOPS_DECLARE_PER_ISA(FinishKernel finish_kernel(DType out, DType self))
MYOPS_DECLARE_PER_ISA(FinishKernel finish_int64_from_int32())

namespace avx512_bf16 {
const BlockedKernels* paired_bfloat16_kernels();
}

}  // namespace myops
