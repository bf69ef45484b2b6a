// Draws a tile's stretch of the stream into a buffer, and writes it out in any layout.
#include "cpu/normal/normal.h"

#include <algorithm>

#include "cpu/parallel.h"
#include "cpu/pointwise/staging.h"
#include "cpu/pointwise/tiling.h"
#include "cpu/scratch.h"

namespace myops::cpu {

void fill_normal(const NormalFill& job, PhiloxStream stream) {
  constexpr int64_t kTileBytes = 8 << 10, kElementsPerThread = 8 << 10;
  constexpr int64_t kDrawnBytes = kTileBytes + kNormalBatch * kPhiloxBlockBytes;
  const Pointwise& target = job.target;
  const DType dtype = computed(target.out.dtype);
  const DType part =
      dtype == DType::Float || dtype == DType::ComplexFloat ? DType::Float : DType::Double;
  const int64_t size = element_size(dtype);
  // A tile has several rows only if they are whole, so its elements are neighbours in the stream.
  const int64_t cols = std::min(target.sizes[0], kTileBytes / size),
                rows = kTileBytes / size / cols;
  const int threads = target.ordered_writes ? 1 : threads_for(target.numel(), kElementsPerThread);

  const Scratch scratch(threads, kDrawnBytes + kTileBytes);
  const int64_t tiles = TileWalk::count(target, rows, cols);
  parallel_ranges(tiles, threads, 1, [&](int64_t begin, int64_t end, int worker) {
    char* drawn = scratch.of(worker);
    TileWalk walk(target, rows, cols, begin);
    for (int64_t tile = begin; tile < end; ++tile, walk.advance()) {
      const int64_t start = walk.first_element() * size, skipped = start % kPhiloxBlockBytes;
      const int64_t blocks =
          ceil_div(skipped + walk.rows() * walk.cols() * size, kPhiloxBlockBytes);
      MYOPS_FOR_THIS_CPU(draw_normals)(drawn, part, stream, start / kPhiloxBlockBytes,
                                       round_up(blocks, kNormalBatch), job.mean, job.std);
      stage_out(target.out, walk.block_of(target.out), drawn + skipped, dtype, target.out.dtype,
                walk.rows(), walk.cols(), {nullptr, drawn + kDrawnBytes});
    }
  });
}

}  // namespace myops::cpu
