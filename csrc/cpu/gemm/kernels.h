// The contract between the portable drivers and the kernels of one instruction set and dtype.
//
// Sums are "wide": float32 for 16-bit floats, 32 bits for small integers, else the dtype itself.
// A kernel's order of summation follows from k alone (order.h), so that the way a driver cuts
// the result into tasks never changes a bit.
#pragma once

#include "core/packed.h"
#include "cpu/capability.h"
#include "cpu/gemm/order.h"

namespace myops {

constexpr int kLineBytes = 64;  // of the caches, and no vector is longer

constexpr int kPairBytes = 2 * kLineBytes;

// Runs of bytes that will be read or written soon.
struct Footprint {
  const char* first;
  int64_t bytes, runs, run_stride;
};

// A walk over runs of pairs of cache lines, which a tile kernel prefetches as it works.
struct Prefetch {
  const char* line = nullptr;
  int64_t step = 0;  // bytes from a pair to the next
  int64_t gap = 0;   // further bytes after the last of a run
  int pairs_per_run = 1;
  int left_in_run = 1;
  int quota = 0;           // pairs per kernel call
  int pairs_per_turn = 0;  // the kernel's own note

  // Over `runs` runs of `pairs` pairs, shared among some calls.
  static MYOPS_INLINE Prefetch of_pairs(const char* first, int pairs, int64_t step, uint32_t runs,
                                        int64_t run_step, uint32_t calls) {
    const int quota = (runs * pairs + calls - 1) / calls;
    return {first, step, run_step - pairs * step, pairs, pairs, quota};
  }

  static MYOPS_INLINE Prefetch of(const Footprint& own, uint32_t calls) {
    if (own.runs <= 0) return {};
    const bool is_one_run = own.bytes >= own.run_stride;
    const int64_t bytes = own.bytes + (is_one_run ? (own.runs - 1) * own.run_stride : 0);
    return of_pairs(own.first, ceil_div(bytes + kLineBytes / 2, kPairBytes), kPairBytes,
                    is_one_run ? 1 : own.runs, own.run_stride, calls);
  }
};

// out = beta * self + alpha * sums, where sums may need conjugating first.
struct Scaling {
  Number alpha, beta;
  bool conj_sums;
};

using FinishKernel = void (*)(const Scaling&, const Matrices& out, const Matrices& self,
                              const void* sums, int64_t sums_stride, int64_t rows, int64_t cols);

// In place, on whole rows of a tile.
using ActivationKernel = void (*)(void* sums, int64_t count);

// out = activation(sums * scale + bias), joined with a residual. All rows are contiguous, and only
// `out` must have data. `scale` and `bias` are one row each, wide or in the dtype of `out`.
struct FusedRows {
  Matrices out, scale, bias, residual;
  Joining joining;
  bool is_rectified;
  ActivationKernel activate;  // for any activation but relu

  // May change the sums.
  using Kernel = void (*)(const FusedRows&, int64_t row, int64_t col, void* sums,
                          int64_t sums_stride, int64_t rows, int64_t cols);
};

// A tile's rows of A and of B, in the packed element format. Strides are in bytes.
struct TileFactors {
  const char *a, *b;
  int64_t a_stride, b_stride;
  int run_length = kRunLength;  // or kShortRunLength
};

// Where a tile's sums go: to = earlier + each run + bias. Those two may be null. Strides are in
// bytes.
struct TileSums {
  const char* earlier;  // dense
  char* to;
  int64_t to_stride;
  const char* bias;
  int64_t bias_stride;
};

// Rows of A times a slice of a panel of B, over `count` values of k that start a run and lie in one
// segment. Reads and writes whole vectors.
using TileKernel = void (*)(int rows, int cols, int count, const TileFactors&, const TileSums&,
                            Prefetch&);

// A few rows times kAbreastPanels whole panels of a packed weight, which lie `panel_bytes` apart.
// Each panel's dense sums lie `sum_bytes` after the last one's, and are added to if it `continues`.
constexpr int kAbreastPanels = 4, kMostAbreastRows = 3;
using AbreastKernel = void (*)(int rows, int count, const TileFactors&, int64_t panel_bytes,
                               char* sums, int64_t sum_bytes, bool continues);

// Packing and the microkernel.
struct BlockedKernels {
  int tile_rows, tile_cols, vector_cols;
  int least_slice_depth;     // whole runs, in values of k
  int depth_multiple;        // a term's k is padded to this
  int a_bytes, b_bytes;      // per value of k, in a packed row of A and a packed panel of B
  bool packing_only_copies;  // so that rows can be read where they lie

  // Both write `count` values of k, and pad rows to whole vectors. B is never conjugated.
  void (*pack_a)(void* block, int64_t row_bytes, const Matrices& a, int64_t rows, int count);
  void (*pack_b)(void* panel, const Matrices& b, int cols, int count);

  TileKernel tile;
  TileKernel widening_tile;  // for 16-bit floats: reads B in that dtype
  AbreastKernel abreast;     // for real floats

  // Set where `tile` is right only for some values. `summarize` then sums up `count` values of k in
  // packed rows, smaller being worse, and `general_tile` takes over unless `suits_tile`.
  TileKernel general_tile;
  int (*summarize)(const void* packed, int64_t rows, int64_t row_bytes, int count);
  bool (*suits_tile)(int summary_of_a, int summary_of_b);
};

// For integers, with the low 16 bits of each factor and 32-bit sums.
struct ShortIntegerKernels {
  BlockedKernels blocked;
  // The bitwise or of x, or ~x where x is negative. Null if the dtype has no further bits.
  uint64_t (*magnitudes)(const void* first, int64_t stride, int64_t count);
};

// Kernels that read B where it lies. Strides count elements.
struct FewRowKernels {
  // Copies rows x count of A to wide rows.
  void (*widen)(void* to, int64_t to_stride, const Matrices& a, int64_t rows, int64_t count);

  // sums = wide rows of A times B, over at most a segment. `sums` has room for twice the rows.
  using Kernel = void (*)(int rows, int64_t cols, int64_t count, const void* a, int64_t a_stride,
                          const Matrices& b, void* sums, int64_t sums_stride);
  Kernel dot;     // for B contiguous along k
  Kernel stream;  // for B contiguous along n
};

// For products of one run.
struct SmallKernels {
  // Copies a stack of real matrices to dense wide ones, with up to a vector after them.
  void (*stage)(void* to, const Matrices& from, int64_t count, int64_t rows, int64_t cols);

  // sums[batch][row][col], dense, for wide factors of any strides, except that a real B has
  // contiguous rows. Past each row of B and of the sums it touches `overrun(n)` more elements.
  // If a real `p.self` has data, it is laid out like the sums, and is added to them.
  void (*multiply)(const Product& p, void* sums);
  int (*overrun)(int64_t n);
};

// Adding up wide sums. Both round `count` elements up to whole vectors.
struct SumKernels {
  // to = the sum of up to a segment's worth of slabs, which lie `count` apart.
  void (*add_slabs)(void* to, const void* slabs, int64_t slab_count, int64_t count);

  // Adds a segment's sums to `totals`, which takes twice their room. The last leaves the grand
  // total in `sums`.
  void (*carry)(void* totals, void* sums, int64_t count, bool is_first, bool is_last);
};

MYOPS_DECLARE_PER_ISA(const BlockedKernels* blocked_kernels(DType, Summand))
MYOPS_DECLARE_PER_ISA(const ShortIntegerKernels* short_integer_kernels(DType))
MYOPS_DECLARE_PER_ISA(const FewRowKernels* few_row_kernels(DType))
// In place of `dot` for real floats, in the order of the other kernels.
MYOPS_DECLARE_PER_ISA(FewRowKernels::Kernel ordered_dot_kernel(DType))
MYOPS_DECLARE_PER_ISA(const SmallKernels* small_kernels(DType))
MYOPS_DECLARE_PER_ISA(const SumKernels* sum_kernels(DType))
// The wide sum of a product with one element.
MYOPS_DECLARE_PER_ISA(void inner_product(const Product&, void* sum))
MYOPS_DECLARE_PER_ISA(FinishKernel finish_kernel(DType out, DType self))
MYOPS_DECLARE_PER_ISA(FusedRows::Kernel fused_rows_kernel(DType))
// For a B of signed bytes, and an A of those or of floats up to 32 bits. With floats, B is
// contiguous along k.
MYOPS_DECLARE_PER_ISA(BlockedKernels blocked_kernels_for_bytes(DType a))
MYOPS_DECLARE_PER_ISA(const FewRowKernels* few_row_kernels_for_bytes(DType a))
MYOPS_DECLARE_PER_ISA(const BlockedKernels* paired_byte_kernels())  // null without pmaddwd
MYOPS_DECLARE_PER_ISA(FinishKernel finish_int64_from_int32())
MYOPS_DECLARE_PER_ISA(ActivationKernel activation_kernel(Activation, DType sums))

namespace avx512_bf16 {
const BlockedKernels* paired_bfloat16_kernels(DType, Summand);
}

}  // namespace myops
