// The block sizes and thresholds of the GEMM engine. None of them changes a bit of a result,
// except by choosing a kernel with another order (order.h), which batch invariance rules out.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/dtype.h"
#include "cpu/runtime/cpu_info.h"
#include "cpu/runtime/parallel.h"
#include "cpu/ukernels/order.h"

namespace myops::cpu::tuning {

// The blocked driver

// A task's block of A, which streams from L3 once for each slice of B: this is a core's share on
// most processors. Its rows share the cost of fetching and packing each slice.
constexpr int64_t kBlockBytes = 3 << 19;

// A slice's width. Narrower ones would write the result, and read A, in too many small pieces.
constexpr int64_t kSliceRowBytes = 256;

// Where rows are whole images, a shallow slice is up to this wide, so that the hardware's
// prefetcher can follow each row.
constexpr int64_t kLongSliceRowBytes = 2048;

// With under 16 tiles of rows, the wait for B counts for more than the trips that accumulators make
// to memory between slices. If L1 has room for the shallowest slice, that is the quickest.
constexpr int64_t kLeastRowsForDeepSlices = 96;
constexpr int64_t kLeastSliceBytes = kRunLength * kSliceRowBytes;
MYOPS_INLINE bool keeps_slice_in_l1(int64_t rows) {
  return rows < kLeastRowsForDeepSlices && this_cpu.l1_bytes > kLeastSliceBytes;
}

// Otherwise a slice stays in L2 beside the next. At 1,024 steps those trips no longer count.
MYOPS_INLINE int64_t slice_bytes(int64_t rows) {
  if (keeps_slice_in_l1(rows)) return kLeastSliceBytes;
  return std::min(this_cpu.l2_bytes / (rows < kLeastRowsForDeepSlices ? 16 : 4),
                  1024 * kSliceRowBytes);
}

// Rounding a slice that would fit L1 reads its floats in runs that are too short: 5% slower.
MYOPS_INLINE int64_t int16_slice_bytes(int64_t rows) {
  return std::max(slice_bytes(rows), this_cpu.l2_bytes / 8);
}

// Slices are kept shallow enough for a block of A to have this many rows, beside which packing B
// costs under 5%.
constexpr int64_t kLeastBlockRows = 384;

// A shallow product mostly writes, which is quickest along a few rows at a time.
constexpr int64_t kShallowRowsPerDepth = 4, kLeastShallowRows = 48;

// The accumulators of a task's unfinished panels: a share of L3 that most processors can give a
// core.
constexpr int64_t kMostAccumulatorBytes = 4 << 20;

// Beyond this many tasks for each thread, an uneven share no longer matters.
constexpr int kTasksPerThread = 8;

// A shallow plan's slice, which makes the written runs long enough for the hardware's prefetcher,
// and the rows that repay packing it. Four times as many write the result in too many places.
constexpr int64_t kShallowSliceBytes = 64 << 10, kLeastSweptRows = 192;

// Packing A is repaid from the third slice on.
constexpr int kMostSlicesForAInPlace = 2;

// Rows of B that span no more than this are read unpacked: few of their lines share a set.
MYOPS_INLINE int64_t in_place_b_bytes() {
  return 2 * this_cpu.l1_bytes;
}

// L2 can feed this many tiles from an unpacked B, if each step takes several lines from one place.
constexpr int kMostTilesForBInPlace = 8, kLeastStepBytesInPlace = 256;

// Up to this many tiles widen a 16-bit panel as they read it; more share one widened copy.
MYOPS_INLINE int most_widening_tiles(int64_t rows) {
  return keeps_slice_in_l1(rows) ? 4 : 6;
}

// Several tiles fetch the next slice. A prefetcher that stops at the end of a page keeps more lines
// on their way if they do so in several places at once.
MYOPS_INLINE int weight_streams() {
  return this_cpu.prefetches_across_pages() ? 1 : 4;
}

// A convolution's weight that takes this much of L2 is kept there. Its im2col then goes in blocks
// that are still near when they are read, and that repay starting a task.
MYOPS_INLINE int64_t kept_b_bytes() {
  return this_cpu.l2_bytes / 2;
}
constexpr int64_t kBlockBytesBesideKeptB = 128 << 10;
constexpr int64_t kLeastTilesBesideKeptB = 4, kMostTilesBesideKeptB = 32;

// A quantized block of A stays in L2. Beside 32 tiles, fetching a slice again costs little, and
// more rows would leave the threads fewer blocks to share. The depth only bounds the scratch.
MYOPS_INLINE int64_t quantized_block_bytes() {
  return this_cpu.l2_bytes * 9 / 32;
}
constexpr int64_t kMostQuantizedTiles = 32, kMostQuantizedDepth = 64 << 10;

// The GEMV driver

// How far ahead its kernel prefetches in each panel. Further ahead, it reads a tenth slower.
constexpr int64_t kGemvLeadBytes = 1024;

// Where a quantized weight is read one panel after the other, or short rows are. Half or twice as
// far is up to 10% slower.
constexpr int64_t kOneStreamLeadBytes = 8192;

// A single tile reads a single stream. Where the hardware's prefetcher follows that across pages,
// prefetches of our own slow it by a third; elsewhere they go two pages ahead.
MYOPS_INLINE int64_t stream_lead_bytes() {
  return this_cpu.prefetches_across_pages() ? 0 : 8192;
}

// Threads

// Reading an operand's element or writing a result's costs about as much as this many
// multiply-adds.
constexpr double kWorkPerElement = 8;
// Multiply-adds times their bytes that repay waking a thread: about 5 microseconds.
constexpr double kWorkPerThread = 1 << 20;

inline int threads_for_gemm(double batches, double m, double n, double k, int acc_bytes,
                            int speedup = 1) {
  const double work = k * m * n / speedup + kWorkPerElement * (k * (m + n) + m * n);
  return threads_for(work * batches * acc_bytes, kWorkPerThread);
}

// Tasks that pack the same lines may add this much to the work, half of it for each operand. Beyond
// that an operand is packed once, if it takes no more than these bytes for each thread.
constexpr double kMostRepeatedPacking = 0.18;
constexpr int64_t kMostSharedBytes = 3 << 20;

// The grouped driver's estimate of a product's time is rough, unless each has one row. A cut makes
// two tasks pack the same rows.
constexpr int kGroupedTasksPerThread = 4;

// Subnormal operands (ukernels/pack_lifted.h)

// A sampled run is a cache miss, which costs about a thousandth of this many multiply-adds.
constexpr double kWorkPerSampledRun = 1 << 21;
// Fewer would tell nothing, and more nothing new.
constexpr int kLeastSampledRuns = 4, kMostSampledRuns = 256;
// A subnormal costs as much as 250 other elements, and lifting adds about 12%.
constexpr int64_t kElementsPerSubnormal = 2048;
constexpr int64_t kLeastLiftedSide = 16;  // of the result: less would not fill a tile's vector

// The skinny driver: where kernels that read B in place stop beating the blocked one

constexpr int64_t kLeastDotDepth = 32;  // repays adding up the lanes
constexpr int64_t kMostDotRows = 12;
constexpr int64_t kMostDotRowsOfColumns = 16;  // blocked, these would fill a quarter of a tile
constexpr int64_t kMostOrderedDotRows =
    4;                                // whose accumulators fit the registers beside a square of B
constexpr int64_t kMostByteRows = 4;  // which are multiplied in 32-bit lanes
constexpr int64_t kLeastStreamCols = 8;  // half a vector
constexpr int64_t kMostStreamRows = 8;
// With narrow vectors and this depth, packing is slow enough for twice as many rows to stream.
constexpr int64_t kLeastDeepStream = 256;
// From here on, tiles that read a compact B in place win by keeping their sums in registers.
constexpr int64_t kLeastUnpackedRows = 3, kLeastUnpackedDepth = 16;

// The accumulators of a skinny task, which it sweeps again and again.
MYOPS_INLINE int64_t skinny_acc_bytes() {
  return this_cpu.l1_bytes / 2;
}

// A result narrower than this, with at least this many rows, fills vectors better transposed.
constexpr int64_t kLeastUsefulCols = 8, kLeastRowsToTranspose = 32;

// Small products, for which setting up blocks would take longer than the arithmetic

constexpr int64_t kMostUnplannedWork = 96;   // terms and results, which take as long as choosing
constexpr int64_t kMostUnplannedDepth = 16;  // no longer a chain than `inner_product` has
constexpr int64_t kTinyB = 64;               // elements of B, for any rows
constexpr int64_t kFewRowsB = 256, kFewRows = 16;              // the same, for few rows
constexpr int64_t kTinyComplexB = 16, kTinyComplexWork = 128;  // these have no vector kernel
constexpr int64_t kSmallSide = 48;  // three vectors: from four on, the blocked tile is whole
// addbmm's terms below this depth are quicker as one long k, unless their sums are this few.
constexpr int64_t kLeastTermDepth = 16, kMostShallowTermSums = 256;
// Each of a chunk's buffers: two operands and the accumulators fit L1 together.
constexpr int64_t kChunkBytes = 8 << 10;

// Floats as 16-bit integers

// Whether a large product gains. AVX512-BF16 multiplies bfloat16 as fast as it is.
inline bool is_quicker_in_int16(DType dtype, const CpuInfo& cpu) {
  const bool is_slower = dtype == DType::Float || dtype == DType::Half ||
                         (dtype == DType::BFloat16 && !cpu.uses(kAvx512Bf16));
  return is_slower && cpu.gains_from_int16();
}

// Rounding an operand costs about as much as 16 multiply-adds for each element, and a shallow sum
// mostly writes.
constexpr int64_t kLeastInt16Side = 32, kLeastInt16Depth = 64;

// Integers on 16-bit multiplications

constexpr int64_t kLeastShortIntegerSide = 32;  // repays the pass that bounds the other operand
constexpr int64_t kBoundedElementsPerThread = 32 << 10;  // repays waking a thread

}  // namespace myops::cpu::tuning
