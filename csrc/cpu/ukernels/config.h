// The contract between the GEMM drivers and the microkernels: one table, with a row for each.
//
// Accumulators are float32 for 16-bit floats and quantized weights, 32 bits for small integers, and
// else of the dtype itself. A kernel's order of summation follows from k alone (order.h), so the
// way that a driver cuts the result into tasks never changes a bit.
#pragma once

#include <atomic>

#include "core/product.h"
#include "core/weight.h"
#include "cpu/runtime/cpu_info.h"
#include "cpu/ukernels/order.h"
#include "cpu/ukernels/prefetch.h"

namespace myops {

// For a kernel that rounds both operands as they are packed, and may find its sums unfit.
class FloatTerms {
 public:
  // Adds the step that starts at `k` to the accumulators of the rows that have their bit set.
  virtual void add(char* to, int64_t to_stride, unsigned rows, int64_t k) = 0;

 protected:
  ~FloatTerms() = default;
};

// Packed rows of A, and a panel of B. Strides are in bytes, from row to row and from step to step.
struct TileOperands {
  const char *a, *b;
  int64_t a_stride, b_stride;
  int run_length = kRunLength;  // or a shorter even one
  int64_t b_col_bytes = 0;      // Weight::col_bytes, for a kernel that reads several panels
  FloatTerms* in_floats = nullptr;
  // For an indirect operand, such as A: step s of row r lies at a + (starts[r] - starts[0]) +
  // steps[s]. An indirect B has a start for each vector.
  const char* const* starts = nullptr;
  const int32_t* steps = nullptr;
};

// to = earlier + each run + bias. Those two may be null. Strides are in bytes.
struct Accumulators {
  const char* earlier;  // in rows of nr
  char* to;
  int64_t to_stride;
  const char* bias = nullptr;
  int64_t bias_stride = 0;
  bool is_near = false;              // `to` needs no prefetching
  const char* bias_scale = nullptr;  // for each column; only `gemm_transposed` reads it
};

// A tile of up to mr x nr, over `depth` values of k that start a run and lie in one segment. It
// reads and writes whole vectors.
using GemmKernel = void (*)(int rows, int cols, int64_t depth, const TileOperands&,
                            const Accumulators&, Prefetch&);

// A few rows times several whole panels of a weight, in the same order. It reads neither
// `earlier` nor `bias`.
using GemvKernel = void (*)(int rows, int cols, int64_t depth, const TileOperands&,
                            const Accumulators&);

// Adds a segment's accumulators to `totals`, which takes twice their bytes, in whole vectors. The
// last writes the grand total to `acc`.
using CarryKernel = void (*)(char* totals, char* acc, int64_t bytes, bool is_first, bool is_last);

// `from` is lines x depth: rows of A, or up to nr columns of B, which is never conjugated. Real
// floats may also come in the accumulators' dtype, unless the row only widens. A packer pads to
// whole steps and vectors, and returns a summary of the values, in which less is worse.
using Packer = int (*)(char* to, int64_t row_bytes, const Matrices& from, int64_t lines,
                       int64_t depth);
constexpr int kAnyValues = INT32_MAX;

inline void lower_to(std::atomic<int>& summary, int other) {
  for (int seen = summary; other < seen && !summary.compare_exchange_weak(seen, other);) continue;
}

// A few packed rows times a B that is read where it lies, over at most a segment. Strides count
// elements, and `acc` has room for twice the rows.
struct SkinnyKernels {
  using Kernel = void (*)(int rows, int64_t cols, int64_t depth, const void* a, int64_t a_stride,
                          const Matrices& b, void* acc, int64_t acc_stride);
  Kernel dot;          // for B contiguous along k
  Kernel ordered_dot;  // the same in the order of `gemm`, for real floats
  Kernel stream;       // for B contiguous along n
};

enum class Operation : uint8_t {
  Product,
  SquaredDifference,
  Int16Product,  // of the low 16 bits of integers, in 32-bit accumulators
  ByteProduct,   // with a B of signed bytes, which for floats is contiguous along k
  LiftingA,      // a product whose packers scale that operand out of the subnormals
  LiftingB,
};

// What packing does to an element.
enum class Conversion : uint8_t { None, Widening, Other };

// The defaults are those of a row without such kernels.
struct GemmConfig {
  const char* name;
  cpu::Features needs;

  Operation operation;
  unsigned dtypes;  // of A, with a bit for each
  Format format;    // of B

  int mr, nr, kr;  // a tile's sides, and the values of k in a step; nr and kr are powers of two
  int panel_cols;  // of the weights that it reads: nr, or a divisor
  int vector_cols;
  int least_kc;                    // slices of B are multiples of this depth
  int64_t segment;                 // the depth after which accumulators are carried
  int a_step_bytes, b_step_bytes;  // in a packed row, and in nr packed columns
  int acc_bytes;
  Conversion conversion;

  // For planning: how much quicker than float32, and an element of A's packing in multiply-adds.
  int speedup = 1, pack_a_cost = 8;

  Packer pack_a, pack_b = nullptr;
  // For a weight with a balance, which starts where `from` does and multiplies its columns.
  void (*pack_balanced_a)(char* to, int64_t row_bytes, const Matrices& from, int64_t lines,
                          int64_t depth, const BFloat16* balance) = nullptr;
  GemmKernel gemm;
  GemmKernel gemm_widening = nullptr;    // reads a weight of 16-bit floats
  GemmKernel gemm_transposed = nullptr;  // reads A down its columns, a stride from k to k
  GemmKernel gemm_indirect_a = nullptr, gemm_indirect_b = nullptr;  // for direct convolution
  GemvKernel gemv = nullptr;
  int gemv_rows = 0, gemv_cols = 0, gemv_cols_of_one_row = 0;  // at most
  int stream_rows = 0;  // above mr and up to this many, it takes nr columns at a time
  CarryKernel carry = nullptr;
  bool has_dense_accumulators = false;  // its kernels add no bias, and write only rows of nr
  SkinnyKernels (*skinny)(DType) = nullptr;

  // A row that is right only for some values has a fallback of the same geometry for the others.
  const GemmConfig* fallback = nullptr;
  bool (*suits)(int summary_of_a, int summary_of_b) = nullptr;
  // The summary of `count` packed values in each of some rows, if a weight can have one.
  int (*summarize)(const char* packed, int64_t row_bytes, int64_t rows, int64_t count) = nullptr;

  MYOPS_INLINE int64_t steps(int64_t depth) const { return (depth + kr - 1) >> __builtin_ctz(kr); }
  MYOPS_INLINE int64_t a_bytes(int64_t depth) const { return steps(depth) * a_step_bytes; }
  MYOPS_INLINE int64_t b_bytes(int64_t depth) const { return steps(depth) * b_step_bytes; }
  MYOPS_INLINE int64_t tile_row_bytes() const { return nr * acc_bytes; }  // and of a packed step
  MYOPS_INLINE bool fills_vectors(int64_t cols) const { return !(cols & (vector_cols - 1)); }
  // The spare line takes a row's padding, and an odd count spreads rows over the cache's sets.
  MYOPS_INLINE int64_t a_row_bytes(int64_t depth) const {
    return ((ceil_div(a_bytes(depth), kLineBytes) + 1) | 1) * kLineBytes;
  }

  MYOPS_INLINE bool reads(const Weight& weight) const {
    return weight.format == format && weight.nr == panel_cols && weight.kr == kr &&
           !repacks_for_fallback();
  }
  MYOPS_INLINE bool repacks_for_fallback() const { return fallback && fallback->pack_a != pack_a; }
  MYOPS_INLINE const GemmConfig& for_values(int summary_of_a, int summary_of_b) const {
    return !fallback || suits(summary_of_a, summary_of_b) ? *this : *fallback;
  }
};

// Cuts rows into tiles of even heights: a low one has too few accumulators to keep the FMAs busy.
struct RowTiles {
  uint32_t count, low, higher;  // the first `higher` tiles have one more row

  MYOPS_INLINE RowTiles(uint32_t rows, uint32_t mr)
      : count((rows + mr - 1) / mr), low(rows / count), higher(rows - low * count) {}

  MYOPS_INLINE int height(uint32_t tile) const { return low + (tile < higher); }
  MYOPS_INLINE int64_t first_row(uint32_t tile) const { return tile * low + smaller(tile, higher); }
};

// For products of one run.
struct SmallKernels {
  // Copies a stack of real matrices to dense widened ones, with up to a vector after them.
  void (*stage)(void* to, const Matrices& from, int64_t count, int64_t rows, int64_t cols);

  // acc[batch][row][col], dense, for widened operands of any strides, except that a real B has
  // contiguous rows. Past each row of B and of `acc` it touches `overrun(n)` more elements.
  // If a real `p.self` has data, it is laid out like `acc`, and is added to it.
  void (*multiply)(const Product& p, void* acc);
  int (*overrun)(int64_t n);
};

MYOPS_DECLARE_PER_ISA(const SmallKernels* small_kernels(DType))
// to = the sum of up to a segment's worth of slabs of accumulators, which lie `count` elements
// apart. It rounds that up to whole vectors.
MYOPS_DECLARE_PER_ISA(void add_slabs(DType, void* to, const void* slabs, int64_t slab_count,
                                     int64_t count))
// Keeps long sums of real floats from drifting: totals += sums, in whole vectors. Then sums = 0, or
// if it `is_last` the totals.
MYOPS_DECLARE_PER_ISA(void carry_to_doubles(double* totals, void* sums, DType, int64_t count,
                                            bool is_last))
// The bitwise or of a row of 32- or 64-bit integers, with ~x for each negative x.
MYOPS_DECLARE_PER_ISA(uint64_t magnitude_bits(const Matrices& row, int64_t count))
// A whole product of one dtype and a few terms, in scalars.
MYOPS_DECLARE_PER_ISA(void multiply_one_by_one(const Product&))
// The accumulator of a product with one element.
MYOPS_DECLARE_PER_ISA(void inner_product(const Product&, void* acc))

namespace cpu {

// The rows of one file and instruction set. It ends with null, as the table does.
using ConfigList = const GemmConfig* const*;
extern const ConfigList kConfigTable[];

// The first row that this processor can run, or null.
const GemmConfig* fastest_config(DType a, Operation = Operation::Product, Format = Format::Floats);

// The first with kr = 1. For real floats its packers only widen.
const GemmConfig& plain_config(DType a, Operation = Operation::Product);

// The fastest whose steps need no padding at this depth, which would turn a sum of -0 into 0.
inline const GemmConfig& unpadded_config(DType a, int64_t k) {
  const GemmConfig& fastest = *fastest_config(a);
  return k & (fastest.kr - 1) ? plain_config(a) : fastest;
}

// The row that rounds floats to 16-bit integers, or null if that gains nothing here.
const GemmConfig* int16_config(DType a);

// The one that reads this weight's panels, or else the fastest that can be given its values.
const GemmConfig& config_for(const Weight&, DType a);

}  // namespace cpu
}  // namespace myops
