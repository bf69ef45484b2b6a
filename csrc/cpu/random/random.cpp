// Draws a tile's stretch of the stream into a buffer, and writes it out in any layout.
#include "cpu/random/random.h"

#include <algorithm>

#include "cpu/pointwise/staging.h"
#include "cpu/pointwise/tiling.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

constexpr int64_t kTileBytes = 8 << 10, kElementsPerThread = 8 << 10;
constexpr int64_t kDrawnBytes = kTileBytes + kPhiloxBatch * kPhiloxBlockBytes;
constexpr int64_t kSpareBytes = 2 * kTileBytes;  // a tile of words, as doubles

struct Tile {
  const TileWalk& walk;
  char *drawn, *values;  // the first block, and the tile's first element in it
  int64_t first_block, blocks;
  Spare spare;
};

// draw(tile) leaves the tile's values, of `dtype`.
template <class Draw>
void fill(const Pointwise& target, DType dtype, const Draw& draw) {
  const int64_t size = element_size(dtype);
  // A tile has several rows only if they are whole, so its elements are neighbours in the stream.
  const int64_t cols = std::min(target.sizes[0], kTileBytes / size),
                rows = kTileBytes / size / cols;
  const int threads = target.ordered_writes ? 1 : threads_for(target.numel(), kElementsPerThread);

  const Scratch scratch(threads, kDrawnBytes + 2 * kSpareBytes);
  const int64_t tiles = TileWalk::count(target, rows, cols);
  parallel_ranges(tiles, threads, 1, [&](int64_t begin, int64_t end, int worker) {
    char* drawn = scratch.of(worker);
    const Spare spare{drawn + kDrawnBytes, drawn + kDrawnBytes + kSpareBytes};
    TileWalk walk(target, rows, cols, begin);
    for (int64_t tile = begin; tile < end; ++tile, walk.advance()) {
      const int64_t start = walk.first_element() * size, skipped = start % kPhiloxBlockBytes;
      const int64_t blocks =
          ceil_div(skipped + walk.rows() * walk.cols() * size, kPhiloxBlockBytes);
      draw(Tile{walk, drawn, drawn + skipped, start / kPhiloxBlockBytes,
                round_up(blocks, kPhiloxBatch), spare});
      stage_out(target.out, walk.block_of(target.out), drawn + skipped, dtype, target.out.dtype,
                walk.rows(), walk.cols(), spare);
    }
  });
}

}  // namespace

void fill_normal(const NormalFill& job, PhiloxStream stream) {
  const DType dtype = computed(job.target.out.dtype);
  const DType part =
      dtype == DType::Float || dtype == DType::ComplexFloat ? DType::Float : DType::Double;
  fill(job.target, dtype, [&](const Tile& tile) {
    MYOPS_FOR_THIS_CPU(draw_normals)(tile.drawn, part, stream, tile.first_block, tile.blocks,
                                     job.mean, job.std);
  });
}

void fill_bernoulli(const Pointwise& job, PhiloxStream stream) {
  constexpr uint32_t kFloatOne = 0x3f800000;
  const Operand& probability = job.inputs[0];
  const bool is_whole = is_integral(job.out.dtype);
  fill(job, is_whole ? DType::Int32 : DType::Float, [&](const Tile& tile) {
    const int64_t rows = tile.walk.rows(), cols = tile.walk.cols();
    if (probability.data) {
      stage_in(tile.spare.second, DType::Double, probability, tile.walk.block_of(probability), rows,
               cols, tile.spare);
    }
    MYOPS_FOR_THIS_CPU(draw_words)(tile.drawn, stream, tile.first_block, tile.blocks);
    MYOPS_FOR_THIS_CPU(toss)(
        reinterpret_cast<uint32_t*>(tile.values), rows * cols,
        probability.data ? reinterpret_cast<double*>(tile.spare.second) : &probability.constant.re,
        !probability.data, is_whole ? 1 : kFloatOne);
  });
}

}  // namespace myops::cpu
