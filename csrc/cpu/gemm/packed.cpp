#include "cpu/gemm/packed.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "cpu/gemm/kernel_table.h"
#include "cpu/parallel.h"
#include "cpu/pointwise/kernels.h"

namespace myops::cpu {
namespace {

constexpr double kCopiedBytesPerThread = 128 << 10;  // repays waking a thread

// Calls copy(packed, plain, rows, cols) for the blocks that pair `cols` columns of a panel, from
// its `skipped`th, with as many rows of `plain`. The blocks' rows are those of `plain`.
template <class Copy>
void each_block(const PackedWeight& weight, int64_t first_col, int64_t skipped, int64_t cols,
                const Matrices& plain, Copy copy) {
  const int64_t size = element_size(weight.dtype), step = weight.step_bytes();
  const int values = weight.values_per_step();
  char* const panel = weight.data + weight.offset_of(first_col) + skipped * step;
  for (int value = 0; value < values; ++value) {
    copy(Block{panel + (values - 1 - value) * size, step, weight.width_at(first_col) * step},
         Block{plain.from(0, 0, value).data, plain.row_stride * size,
               values * plain.col_stride * size},
         cols, (weight.k - value + values - 1) / values);
  }
}

// The copy kernels want the target's contiguous side along the rows.
void copy_block(int64_t size, Block to, Block from, int64_t rows, int64_t cols) {
  const CopyKernel copy = MYOPS_FOR_THIS_CPU(copy_kernel)(size);
  if (to.col_stride <= to.row_stride) return copy(to, from, rows, cols);
  copy({to.data, to.col_stride, to.row_stride}, {from.data, from.col_stride, from.row_stride}, cols,
       rows);
}

template <class Body>
void each_panel(const PackedHeader& weight, Body body) {
  if (weight.k == 0) return;
  parallel_ranges(weight.n, threads_for(weight.bytes(), kCopiedBytesPerThread), weight.panel_cols,
                  [&](int64_t begin, int64_t end, int) {
                    for (int64_t col = begin; col < end; col += weight.panel_cols) body(col);
                  });
}

void unpack_columns(const Matrices& to, const PackedWeight& from, int64_t col, int64_t cols) {
  const int64_t skipped = col % from.panel_cols;
  each_block(from, col - skipped, skipped, cols, to,
             [&](Block packed, Block plain, int64_t rows, int64_t count) {
               copy_block(element_size(from.dtype), plain, packed, rows, count);
             });
}

}  // namespace

PackedHeader layout_for(DType dtype, int64_t n, int64_t k) {
  const auto [format, kernels] = fastest_kernels(dtype);
  PackedHeader header;
  header.format = format;
  header.dtype = dtype;
  header.panel_cols = kernels->tile_cols;
  header.n = n;
  header.k = k;
  return header;
}

bool can_multiply(const PackedHeader& weight) {
  return kernels_reading(weight) != nullptr;
}

void pack(PackedWeight& to, const Matrices& from) {
  const BlockedKernels& kernels = *kernels_reading(to);
  std::atomic<int> summary{kernels.summarize ? UINT16_MAX : 0};
  each_panel(to, [&](int64_t col) {
    const int cols = to.width_at(col), row_bytes = cols * to.step_bytes();
    char* const panel = to.data + to.offset_of(col);
    std::memset(panel + (to.steps() - 1) * row_bytes, 0, row_bytes);  // an odd k leaves half of it
    each_block(to, col, 0, cols, from.from(0, col, 0),
               [&](Block packed, Block plain, int64_t rows, int64_t count) {
                 copy_block(element_size(to.dtype), packed, plain, rows, count);
               });
    if (!kernels.summarize) return;
    const int own = kernels.summarize(panel, to.steps(), row_bytes, cols * to.values_per_step());
    for (int seen = summary; own < seen && !summary.compare_exchange_weak(seen, own);) continue;
  });
  to.summary = summary;
  std::memcpy(to.data, static_cast<const PackedHeader*>(&to), sizeof(PackedHeader));
  std::memset(to.data + to.offset_of(to.n), 0, PackedHeader::kSlackBytes);
}

void unpack(const Matrices& to, const PackedWeight& from) {
  each_panel(from, [&](int64_t col) {
    unpack_columns(to.from(0, col, 0), from, col, from.width_at(col));
  });
}

void unpack_rows(const Matrices& to, const PackedWeight& from, const int64_t* rows, int64_t count) {
  if (from.k == 0) return;
  const double bytes = static_cast<double>(count) * from.steps() * kLineBytes;
  parallel_ranges(count, threads_for(bytes, kCopiedBytesPerThread), 1,
                  [&](int64_t begin, int64_t end, int) {
                    for (int64_t i = begin; i < end; ++i)
                      unpack_columns(to.from(0, i, 0), from, rows[i], 1);
                  });
}

}  // namespace myops::cpu
