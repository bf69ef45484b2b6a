// Products with quantized weights. A task quantizes a block of rows, which stays in L2 while slices
// of the weights pass by, each as wide as a tile. A slice's tiles prefetch the next one.
#include <algorithm>
#include <utility>
#include <vector>

#include "cpu/gemm/column_units.h"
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

// How the result is cut into tasks.
struct Tasks {
  int threads;
  int64_t height, row_parts, col_parts;

  Tasks(int64_t rows, int64_t cols, int64_t k, int64_t units, int64_t tile_rows) {
    const double work = 1.0 * (rows + kRowsPerFetch) * cols * k;
    threads = threads_for(work, kWorkPerThread);
    const int64_t fitting = cache_bytes(2) / 4 / larger(k, 1) / tile_rows;
    row_parts = ceil_div(rows, std::clamp<int64_t>(fitting, 1, kMostBlockTiles) * tile_rows);
    if (rows * kColsPerQuantizing > cols * kRowsPerFetch) row_parts = round_up(row_parts, threads);
    height = std::min(rows, round_up(ceil_div(rows, row_parts), tile_rows));
    row_parts = ceil_div(rows, height);
    const int64_t wanted = threads == 1 ? 1 : ceil_div(1 + work / kWorkPerTask, row_parts);
    col_parts = std::min(units, row_parts % threads ? round_up(wanted, threads) : wanted);
  }
};

// A block of rows times some columns of one weight.
void multiply_block(const QuantizedKernels& kernels, const QuantizedRows& input,
                    const QuantizedWeight& weight, const PlannedProduct& p, Range block,
                    int64_t col, int64_t end) {
  alignas(kLineBytes) float sums[kMostQuantizedSums] = {};
  const int64_t panel_bytes = weight.panel_bytes(), lines = weight.lines();
  const int64_t row_bytes = input.groups * weight.grouping().values();
  const int tiles = ceil_div(block.count, kernels.tile_rows);
  const int low = block.count / tiles, higher = block.count % tiles;
  // A single row's tiles have widths alike, since each needs several streams.
  const int width =
      block.count > 1
          ? kernels.tile_cols
          : round_up(ceil_div(end - col, ceil_div(end - col, kernels.row_cols)), kQuantizedCols);
  const int64_t slice_bytes = width / kQuantizedCols * panel_bytes;
  // One walk can fetch a line at a time. Fewer tiles need one in each panel.
  const bool is_abreast = tiles <= width / kQuantizedCols;
  const int64_t step =
      tiles == 1 && prefetches_across_pages()
          ? 0
          : ceil_div(is_abreast ? panel_bytes : slice_bytes, larger(tiles * lines, 1));
  for (const char* panels = weight.data + weight.offset_of(col); col < end;
       col += width, panels += slice_bytes) {
    const int cols = smaller(width, end - col);
    const int64_t lead = tiles > 1 ? slice_bytes : tuning::kAbreastLeadBytes;
    QuantizedTile tile{input, panels, panel_bytes, lines, panels + lead, step, is_abreast};
    for (int i = 0, row = 0, rows; i < tiles; ++i, row += rows) {
      rows = low + (i < higher);
      p.prefetch_result(0, {block.first + row, rows}, col, cols);
      kernels.tile(rows, cols, tile, sums);
      p.finish(0, block.first + row, col, reinterpret_cast<char*>(sums), width, rows, cols);
      tile.input.values += rows * row_bytes, tile.input.scales += rows * input.groups;
      tile.ahead += step * lines;
    }
  }
}

}  // namespace

void multiply_quantized(const PackedLinears& layers) {
  const PackedLinear& first = layers.parts[0];
  const Grouping grouping = first.quantized.grouping();
  const QuantizedKernels& kernels = kernels_for(grouping.bits);
  const int64_t rows = first.rows, k = first.quantized.k, groups = first.quantized.groups();
  const ColumnUnits units{layers, rows == 1 ? kQuantizedCols : kernels.tile_cols};
  const int64_t count = units.count();
  const Tasks tasks(rows, count * units.width * (1 + layers.is_gated), k, count, kernels.tile_rows);
  const int64_t value_bytes = tasks.height * groups * grouping.values();
  const Scratch scratch(tasks.threads, value_bytes + tasks.height * groups * sizeof(GroupScale));
  std::vector<int64_t> held_rows(tasks.threads, -1);
  parallel_tasks(tasks.row_parts * tasks.col_parts, tasks.threads, [&](int64_t task, int worker) {
    const int64_t row = task / tasks.col_parts * tasks.height, part = task % tasks.col_parts;
    const Range block{row, std::min(tasks.height, rows - row)};
    const QuantizedRows input{reinterpret_cast<int8_t*>(scratch.of(worker)),
                              reinterpret_cast<GroupScale*>(scratch.of(worker) + value_bytes),
                              groups};
    if (std::exchange(held_rows[worker], row) != row)
      MYOPS_FOR_THIS_CPU(quantize_rows)(input, grouping, first.input.from(0, row, 0), block.count,
                                        k);
    units.each_range(count * part / tasks.col_parts, count * (part + 1) / tasks.col_parts,
                     [&](int i, int64_t col, int64_t end) {
                       const PlannedLinear layer(layers.parts[i]);
                       multiply_block(kernels, input, layers.parts[i].quantized, layer.product,
                                      block, col, end);
                     });
  });
}

}  // namespace myops::cpu
