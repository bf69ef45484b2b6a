// Products with quantized weights. A task quantizes a block of rows, which stays in L2 while slices
// of the weights pass by, each as wide as a tile. A slice's tiles prefetch the next one.
#include <algorithm>
#include <utility>
#include <vector>

#include "cpu/gemm/drivers.h"
#include "cpu/quantized/kernels.h"
#include "cpu/quantized/quantized.h"
#include "cpu/scratch.h"

namespace myops::cpu {
namespace {

// Beside 32 tiles, fetching a slice again costs little, and more rows would leave the threads
// fewer blocks to share.
constexpr int64_t kMostBlockTiles = 32;
// Quantizing a row once more costs about as much as this many columns, and fetching a slice as this
// many rows.
constexpr int64_t kColsPerQuantizing = 64, kRowsPerFetch = 16;
// Multiply-adds that repay waking a thread, and that make a task long enough to be shared out.
constexpr double kWorkPerThread = 512 << 10, kWorkPerTask = 64 << 20;

const QuantizedKernels& kernels_for(int bits) {
  if (!has_byte_dot()) return *MYOPS_FOR_THIS_CPU(quantized_kernels)(bits);
#if defined(__x86_64__)
  return *(capability() >= Capability::Avx512 ? avx512_vnni::quantized_kernels
                                              : avx2_vnni::quantized_kernels)(bits);
#else
  return *neon_dot::quantized_kernels(bits);
#endif
}

class QuantizedProduct {
 public:
  explicit QuantizedProduct(const PackedLinears& layers)
      : layers_(layers),
        first_(layers.parts[0]),
        grouping_(first_.quantized.grouping()),
        kernels_(kernels_for(grouping_.bits)),
        groups_(first_.quantized.groups()),
        lines_(first_.quantized.lines()),
        panel_bytes_(first_.quantized.panel_bytes()),
        slices_(layers.slices(kernels_.tile_cols)) {
    epilogues_.reserve(layers.count);  // each points into itself
    for (int i = 0; i < layers.count; ++i) epilogues_.emplace_back(layers.parts[i]);
  }

  void run() {
    const int64_t rows = first_.rows, cols = slices_ * kernels_.tile_cols;
    const double work = 1.0 * (rows + kRowsPerFetch) * cols * first_.quantized.k;
    const int threads = threads_for(work, kWorkPerThread);
    const int64_t row_bytes = groups_ * (grouping_.values() + sizeof(GroupScale));
    const int64_t fitting = cache_bytes(2) / 4 / std::max<int64_t>(row_bytes, 1);
    const int64_t tiles = std::clamp<int64_t>(fitting / kernels_.tile_rows, 1, kMostBlockTiles);
    int64_t row_parts = ceil_div(rows, tiles * kernels_.tile_rows);
    if (rows * kColsPerQuantizing > cols * kRowsPerFetch) row_parts = round_up(row_parts, threads);
    const int64_t height = std::min(rows, round_up(ceil_div(rows, row_parts), kernels_.tile_rows));
    row_parts = ceil_div(rows, height);
    const int64_t wanted = threads == 1 ? 1 : round_up(1 + work / kWorkPerTask, threads);
    const int64_t units = slices_ / layers_.slices_together();
    const int64_t col_parts =
        std::min(units, row_parts % threads ? round_up(ceil_div(wanted, row_parts), threads)
                                            : ceil_div(wanted, row_parts));

    const Scratch scratch(threads, kLineBytes + height * row_bytes);
    std::vector<int64_t> held_rows(threads, -1);
    parallel_tasks(row_parts * col_parts, threads, [&](int64_t task, int worker) {
      const int64_t row = task / col_parts * height, part = task % col_parts;
      const Range block{row, std::min(height, rows - row)};
      char* const room = scratch.of(worker);
      const QuantizedRows input{
          reinterpret_cast<int8_t*>(room),
          reinterpret_cast<GroupScale*>(room + height * groups_ * grouping_.values()), groups_};
      if (std::exchange(held_rows[worker], row) != row) {
        MYOPS_FOR_THIS_CPU(quantize_rows)(input, grouping_, first_.input.from(0, row, 0),
                                          block.count, first_.quantized.k);
      }
      const int64_t together = layers_.slices_together();
      multiply(input, block, units * part / col_parts * together,
               units * (part + 1) / col_parts * together);
    });
  }

 private:
  const char* panels_of(const PackedLinears::Slice& slice) const {
    return layers_.parts[slice.part].quantized.data + sizeof(QuantizedHeader) +
           slice.col / kQuantizedCols * panel_bytes_;
  }

  void multiply(const QuantizedRows& input, Range block, int64_t begin, int64_t end) const {
    alignas(kLineBytes) float sums[kMostQuantizedTileRows * kMostQuantizedTileCols] = {};
    const int tiles = ceil_div(block.count, kernels_.tile_rows), width = kernels_.tile_cols;
    const int panels = width / kQuantizedCols;
    // One walk can fetch a line at a time. Fewer tiles need one in each panel.
    const bool is_abreast = tiles <= panels;
    const int64_t walk = panel_bytes_ * (is_abreast ? 1 : panels);
    const int64_t step = ceil_div(walk, std::max<int64_t>(tiles * lines_, 1));
    const int low = block.count / tiles, higher = block.count % tiles;
    PackedLinears::Slice next = layers_.slice(begin, width);
    for (int64_t index = begin; index < end; ++index) {
      const PackedLinears::Slice slice = next;
      if (index + 1 < end) next = layers_.slice(index + 1, width);
      const PlannedProduct& p = epilogues_[slice.part].product;
      const int cols = smaller(width, p.n - slice.col);
      QuantizedTile tile{input, panels_of(slice), panel_bytes_, lines_, panels_of(next),
                         step,  is_abreast};
      for (int i = 0, row = 0, rows; i < tiles; ++i, row += rows) {
        rows = low + (i < higher);
        p.prefetch_result(0, {block.first + row, rows}, slice.col, cols);
        kernels_.tile(rows, cols, tile, sums);
        p.finish(0, block.first + row, slice.col, reinterpret_cast<char*>(sums), width, rows, cols);
        tile.input.values += rows * groups_ * grouping_.values();
        tile.input.scales += rows * groups_;
        tile.ahead += step * lines_;
      }
    }
  }

  const PackedLinears& layers_;
  const PackedLinear& first_;
  const Grouping grouping_;
  const QuantizedKernels& kernels_;
  const int64_t groups_, lines_, panel_bytes_, slices_;
  std::vector<PlannedLinear> epilogues_;
};

}  // namespace

void multiply_quantized(const PackedLinears& layers) {
  QuantizedProduct(layers).run();
}

}  // namespace myops::cpu
