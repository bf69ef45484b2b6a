#include "cpu/gemm/blocking.h"

#include <algorithm>

namespace myops::cpu {
namespace {

// An unfolded block that meets few slices would not repay its trip to L3.
int64_t block_bytes(const PlannedProduct& p) {
  const bool is_seldom_read =
      p.unfolded_a && !p.may_hold_b &&
      p.n * p.sum_bytes <= tuning::kMostSlicesForAInPlace * tuning::kSliceRowBytes;
  return is_seldom_read ? std::min(cache_bytes(2) / 2, tuning::kBlockBytes) : tuning::kBlockBytes;
}

}  // namespace

Blocking::Blocking(const PlannedProduct& p, const BlockedKernels& kernels, int threads)
    : term_depth(round_up(p.k, kernels.depth_multiple)),
      depth(term_depth * p.terms),
      slice_depth(kernels.least_slice_depth),
      carries(!is_integral(p.a.dtype) && depth > p.segment()),
      lifts(p.lifted != Lifted::Neither && !kernels.summarize) {
  slice_panels = std::min<int64_t>(
      ceil_div(tuning::kSliceRowBytes, kernels.tile_cols * p.sum_bytes), kMostSlicePanels);
  if (p.has_long_rows) {
    const int64_t fitting =
        tuning::slice_bytes(tuning::kLeastRowsForDeepSlices) / (depth * kernels.b_bytes);
    const int64_t most = tuning::kLongSliceRowBytes / (kernels.tile_cols * p.sum_bytes);
    slice_panels =
        std::max(slice_panels, std::min<int64_t>({fitting, most, kMostSlicePanels,
                                                  ceil_div(p.n, kernels.tile_cols * threads)}));
  }
  const bool is_widened = p.weight && kernels.widening_tile &&
                          p.m > tuning::most_widening_tiles(p.m) * kernels.tile_rows;
  const bool is_prepacked = p.weight && !is_widened && !lifts;
  is_one_stream = is_prepacked && p.m <= kernels.tile_rows;
  reads_abreast = is_prepacked && p.run_length == kRunLength && kernels.abreast &&
                  p.m <= kMostAbreastRows && depth >= tuning::kLeastAbreastDepth;
  if (reads_abreast) slice_panels = round_up(slice_panels, kAbreastPanels);
  slice_cols = slice_panels * kernels.tile_cols;
  const int64_t most_slice_depth =
      is_one_stream
          ? p.segment()
          : std::min({tuning::slice_bytes(p.m) / (slice_panels * kernels.b_bytes),
                      block_bytes(p) / tuning::kLeastBlockRows / kernels.a_bytes, p.segment()});
  if (carries) {
    while (2 * slice_depth <= most_slice_depth) slice_depth *= 2;
  } else if (most_slice_depth > slice_depth) {
    slice_depth = round_up(ceil_div(depth, ceil_div(depth, most_slice_depth)), slice_depth);
  }
  holds_b = p.may_hold_b && !lifts && p.m > tuning::kLeastBlockRows &&
            round_up(p.n, kernels.tile_cols) * depth * p.sum_bytes <= tuning::held_b_bytes();
  cut_into_tasks(p, kernels, threads);
  // The spare line takes a row's padding, and an odd count spreads rows over the cache's sets.
  const int64_t lines = ceil_div(std::min(block_depth, depth) * kernels.a_bytes, kLineBytes) + 1;
  a_row_bytes = (lines | 1) * kLineBytes;
  choose_what_to_pack(p, kernels);
  if (p.weight) b_in_place = is_prepacked;

  packs_a_per_tile = (p.has_long_rows || holds_b) && !a_in_place && !lifts && !reads_abreast &&
                     p.a.col_stride == 1 && cols <= slice_cols;
  packs_ahead = !p.has_long_rows && !p.weight && !b_in_place && !holds_b && p.b.col_stride == 1 &&
                p.terms == 1;
  prefetches_b =
      p.weight ? !is_one_stream || tuning::stream_lead_bytes() > 0 : !(b_in_place && b_is_compact);
}

void Blocking::cut_into_tasks(const PlannedProduct& p, const BlockedKernels& kernels, int threads) {
  if (holds_b) {
    const int64_t tiles =
        tuning::kBlockBytesBesideHeldB / (kernels.tile_rows * std::max(depth, p.n) * p.sum_bytes);
    rows =
        std::clamp<int64_t>(tiles, tuning::kLeastTilesBesideHeldB, tuning::kMostTilesBesideHeldB) *
        kernels.tile_rows;
    cols = round_up(p.n, slice_cols), block_depth = round_up(depth, slice_depth);
    return;
  }
  const int64_t block_values = block_bytes(p) / kernels.a_bytes;
  const int64_t most_rows = std::min(
      std::max<int64_t>(block_values / std::min(slice_depth, depth), kernels.tile_rows),
      p.has_long_rows ? p.m
                      : std::max(tuning::kShallowRowsPerDepth * depth, tuning::kLeastShallowRows));
  int64_t row_parts = ceil_div(p.m, most_rows), col_parts = 1;
  const auto cut = [&] {
    rows = std::min(p.m, round_up(ceil_div(p.m, row_parts), kernels.tile_rows));
    cols = round_up(ceil_div(p.n, col_parts), slice_cols);
    // Blocks of equal depth, where the slices allow it.
    const int64_t slices = ceil_div(depth, slice_depth);
    const int64_t blocks = ceil_div(rows * depth, block_values + block_values / 8);
    block_depth = ceil_div(slices, blocks) * slice_depth;
  };
  cut();
  if (!holds_all_depth()) {
    col_parts = ceil_div(p.n * rows * p.sum_bytes * (carries ? 3 : 1), tuning::kMostSumBytes);
    cut();
  }
  // Cut the longer side, which repacks the least, until the threads get even shares.
  for (int64_t tasks; (tasks = p.batches * row_parts * col_parts) % threads &&
                      tasks < tuning::kTasksPerThread * threads;) {
    // Whole slices may leave one thread with more columns than another.
    const int64_t even = ceil_div(p.n, col_parts + 1), excess = round_up(even, slice_cols) - even;
    const bool is_uneven = excess * rows / 2 > tuning::kRowsPerFetch * even;
    ++(rows > kernels.tile_rows && (rows > cols || is_uneven) ? row_parts : col_parts);
    cut();
  }
}

void Blocking::choose_what_to_pack(const PlannedProduct& p, const BlockedKernels& kernels) {
  const bool can_skip_packing = kernels.packing_only_copies && p.terms == 1 && !lifts;
  const int64_t size = p.sum_bytes;
  // Rows crowd into a part of L2's sets if a large power of two divides their stride.
  const int64_t a_stride = p.a.row_stride * size, period = a_stride & -a_stride;
  const bool a_fits = period <= block_depth * size || rows * period <= cache_bytes(2) / 2;
  a_in_place = can_skip_packing && p.a.col_stride == 1 &&
               (a_fits || cols <= tuning::kMostSlicesForAInPlace * slice_cols);
  b_is_compact = p.b.col_stride == 1 &&
                 std::min(p.k, slice_depth) * p.b.row_stride * size <= tuning::in_place_b_bytes();
  // Long, aligned rows are read well for longer.
  const int64_t most_tiles = tuning::kMostTilesForBInPlace *
                             (p.has_long_rows && p.b.row_stride * size % kLineBytes == 0 ? 2 : 1);
  const bool is_seldom_read = rows <= most_tiles * kernels.tile_rows &&
                              kernels.tile_cols * size >= tuning::kLeastStepBytesInPlace;
  const bool b_crowds_l1 =
      tuning::keeps_slice_in_l1(p.m) && p.b.row_stride * size % (2 * tuning::kSliceRowBytes) == 0;
  b_in_place = can_skip_packing && p.b.dtype == p.a.dtype && !holds_b && p.b.col_stride == 1 &&
               (b_is_compact || (is_seldom_read && !b_crowds_l1));
}

}  // namespace myops::cpu
