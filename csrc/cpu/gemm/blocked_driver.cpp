// The blocked product. A task owns a block of the result and its wide sums, so threads share
// nothing and never wait. Within it, a slice of B stays in L2 while the rows of a block of A pass
// by. The tiles prefetch the next slice, which is then packed unless it is a weight's.
#include <algorithm>
#include <utility>
#include <vector>

#include "cpu/gemm/blocking.h"
#include "cpu/scratch.h"

namespace myops::cpu {
namespace {

class BlockTask {
 public:
  BlockTask(const PlannedProduct& p, const BlockedKernels& kernels, const Blocking& blocking,
            int64_t batch, int64_t row, int64_t col, char* scratch, bool has_b)
      : p_(p),
        kernels_(kernels),
        blocking_(blocking),
        batch_(batch),
        row_(row),
        col_(col),
        rows_(std::min(blocking.rows, p.m - row)),
        cols_(std::min(blocking.cols, p.n - col)),
        tiles_(ceil_div(rows_, kernels.tile_rows) * blocking.slice_panels),
        sum_row_bytes_(kernels.tile_cols * p.sum_bytes),
        needs_no_finish_(p.needs_no_finish() && !blocking.carries),
        has_b_(has_b) {
    b_ = scratch;
    next_b_ = b_ + (blocking.packs_ahead ? slice_bytes(kernels, blocking) : 0);
    a_ = next_b_ + slice_bytes(kernels, blocking);
    sums_ = a_ + (blocking.a_in_place ? 0 : rows_ * blocking.a_row_bytes);
  }

  // For the largest task: a slice of B, a block of A, and the sums of the unfinished columns.
  static int64_t scratch_bytes(const PlannedProduct& p, const BlockedKernels& kernels,
                               const Blocking& blocking) {
    const int64_t sum_cols = blocking.holds_all_depth() ? blocking.slice_cols : blocking.cols;
    return slice_bytes(kernels, blocking) * (1 + blocking.packs_ahead) +
           blocking.rows * ((blocking.a_in_place ? 0 : blocking.a_row_bytes) +
                            sum_cols * p.sum_bytes * copies(blocking));
  }

  void run() {
    const int64_t sum_bytes =
        blocking_.holds_all_depth() ? 0 : blocking_.slice_panels * panel_sum_bytes();
    for (first_ = 0; first_ < blocking_.depth; first_ = last_) {
      last_ = std::min(first_ + blocking_.block_depth, blocking_.depth);
      if (!blocking_.a_in_place && !blocking_.packs_a_per_tile) pack_a(blocking_.lifts);
      char* sums = sums_;
      for (int64_t col = 0; col < cols_; col += blocking_.slice_cols, sums += sum_bytes) {
        for (int64_t at = first_; at < last_; at += blocking_.slice_depth)
          multiply_slice(at, col, sums);
      }
    }
  }

 private:
  // Where a slice starts: its depth, and its column in the task.
  struct Slice {
    int64_t at, col;
  };

  // One panel of a slice, ready for the tiles.
  struct Panel {
    TileKernel tile;
    const char* b;
    int64_t b_stride;
    int64_t col;  // of the result
    int cols;
    // Of `col` in a row of the result, unless the panel is split.
    std::optional<int64_t> offset = {};
  };

  static int64_t slice_bytes(const BlockedKernels& kernels, const Blocking& blocking) {
    return blocking.holds_b ? blocking.cols / kernels.tile_cols * blocking.depth * kernels.b_bytes
                            : blocking.slice_panels * blocking.slice_depth * kernels.b_bytes;
  }

  // A panel's sums are followed by its carried totals.
  static int copies(const Blocking& blocking) { return blocking.carries ? 3 : 1; }
  int64_t panel_sum_bytes() const { return rows_ * sum_row_bytes_ * copies(blocking_); }

  int count_at(int64_t at) const { return std::min(blocking_.slice_depth, blocking_.depth - at); }

  // Calls pack(values done, batch, k, count) for each term's share of `count` values from `at`.
  template <class Pack>
  void each_term(int64_t at, int count, Pack pack) const {
    int64_t term = p_.terms == 1 ? 0 : at / blocking_.term_depth;
    int64_t k = at - term * blocking_.term_depth;
    for (int64_t done = 0; done < count; ++term, k = 0) {
      pack(done, batch_ + term, k, std::min(count - done, p_.k - k));
      done += blocking_.term_depth - k;
    }
  }

  ShiftKernel shift_for(Lifted factor) const {
    return MYOPS_FOR_THIS_CPU(shift_kernel)(computed(p_.a.dtype), p_.lifted == factor);
  }

  void pack_a(bool shifts) {
    const int depth = last_ - first_;
    // A few rows at a time are shifted while they are in the cache.
    const int64_t step = shifts ? tuning::kShiftedRows : rows_;
    for (int64_t row = 0; row < rows_; row += step) {
      const int64_t rows = std::min(step, rows_ - row);
      char* const to = a_ + row * blocking_.a_row_bytes;
      each_term(first_, depth, [&](int64_t done, int64_t batch, int64_t k, int count) {
        if (p_.unfolded_a)
          return p_.unfolded_a->pack({to, blocking_.a_row_bytes}, batch, {row_ + row, rows},
                                     {k, count});
        kernels_.pack_a(to + done * kernels_.a_bytes, blocking_.a_row_bytes,
                        p_.a.from(batch, row_ + row, k), rows, count);
      });
      if (shifts && !shift_for(Lifted::A)(to, rows, blocking_.a_row_bytes, depth))
        return pack_a(false);
    }
    is_shifted_ = shifts;
    if (kernels_.summarize)
      a_summary_ = kernels_.summarize(a_, rows_, blocking_.a_row_bytes, depth);
  }

  // Returns a walk over the next tile's rows, for `calls` kernels.
  Prefetch pack_tile_of_a(Range rows, Range depth, int calls) const {
    const Matrices own = p_.a.from(batch_, rows.first, depth.first);
    kernels_.pack_a(a_, blocking_.a_row_bytes, own, rows.count, depth.count);
    const int64_t size = element_size(own.dtype);
    return Prefetch::of({own.from(0, rows.count, 0).data, depth.count * size, kernels_.tile_rows,
                         own.row_stride * size},
                        calls);
  }

  // Returns the number of panels. If one cannot be shifted, the rest of A's block goes without.
  int prepare_slice(int64_t at, int64_t col, int64_t end, Panel* panels) {
    const int64_t panel_bytes =
        (blocking_.holds_b ? blocking_.depth : blocking_.slice_depth) * kernels_.b_bytes;
    char* room =
        b_ +
        (blocking_.holds_b ? col / kernels_.tile_cols * panel_bytes + at * kernels_.b_bytes : 0);
    if (p_.unfolded_b && !has_b_)
      p_.unfolded_b->pack({room, sum_row_bytes_, panel_bytes}, batch_, {at, count_at(at)},
                          {col_ + col, end - col});
    int count = 0;
    for (int64_t own = col; own < end; own += kernels_.tile_cols, ++count, room += panel_bytes) {
      panels[count] = prepare(at, col_ + own, room);
      panels[count].offset = offset_of(panels[count]);
      if (is_shifted_ &&
          !shift_for(Lifted::B)(room, count_at(at), sum_row_bytes_, panels[count].cols)) {
        packed_depth_ = 0;
        pack_a(false);
        return prepare_slice(at, col, end, panels);
      }
    }
    packed_depth_ = 0;
    return count;
  }

  std::optional<int64_t> offset_of(const Panel& panel) const {
    if (!p_.placement) return panel.col * p_.out.col_stride;
    if (p_.placement->is_of_rows) return {};
    const PlaceCounter place(p_.placement->axes, panel.col);
    return place.left_in_line() < panel.cols ? std::nullopt : std::optional(place.offset);
  }

  Slice slice_after(int64_t at, int64_t col) const {
    if (at + blocking_.slice_depth < last_) return {at + blocking_.slice_depth, col};
    const int64_t next = col + blocking_.slice_cols;
    return next < cols_ ? Slice{first_, next} : Slice{last_, 0};
  }

  // Packs the share of the next slice that the tiles above `row` have fetched.
  void pack_ahead(const Slice& next, int64_t row) {
    if (next.at >= blocking_.depth) return;
    const int depth = count_at(next.at) * row / rows_ & -kernels_.depth_multiple;
    if (depth == packed_depth_) return;
    char* room = next_b_ + packed_depth_ * kernels_.b_bytes;
    const int64_t end = col_ + std::min(next.col + blocking_.slice_cols, cols_);
    for (int64_t col = col_ + next.col; col < end; col += kernels_.tile_cols) {
      kernels_.pack_b(room, p_.b.from(batch_, next.at + packed_depth_, col),
                      std::min<int64_t>(kernels_.tile_cols, end - col), depth - packed_depth_);
      room += blocking_.slice_depth * kernels_.b_bytes;
    }
    packed_depth_ = depth;
  }

  // What to fetch while the slice at (at, col) is multiplied.
  Prefetch lines_after(int64_t at, int64_t col) const {
    if (has_b_) return at == 0 && col == 0 ? lines_of_next_a() : Prefetch{};
    if (!blocking_.prefetches_b) return {};
    if (blocking_.is_one_stream) {
      Prefetch own = lines_of_weight(at, col_ + col, 1);
      own.line += tuning::stream_lead_bytes();
      return own;
    }
    const Slice next = slice_after(at, col);
    if (next.at >= blocking_.depth) return {};
    const int64_t from = col_ + next.col;
    return p_.weight ? lines_of_weight(next.at, from, tuning::weight_streams())
                     : lines_of_b(next.at, from);
  }

  Prefetch lines_of(const Footprint& runs) const { return Prefetch::of(runs, tiles_); }

  // The tiles themselves fetch the rows of an A that is read in place.
  Prefetch lines_of_next_a() const {
    const Range next{row_ + rows_, std::min(rows_, p_.m - row_ - rows_)};
    if (p_.unfolded_a) return lines_of(p_.unfolded_a->footprint(batch_, next, {0, p_.k}));
    if (blocking_.a_in_place || p_.a.col_stride != 1) return {};
    const int64_t size = element_size(p_.a.dtype);
    return lines_of(
        {p_.a.from(batch_, next.first, 0).data, p_.k * size, next.count, p_.a.row_stride * size});
  }

  Prefetch lines_of_b(int64_t at, int64_t col) const {
    if (p_.unfolded_b) {
      return lines_of(p_.unfolded_b->footprint(batch_, {at, count_at(at)},
                                               {col, std::min(blocking_.slice_cols, p_.n - col)}));
    }
    const Matrices& factor = p_.b;
    const bool along_cols = factor.col_stride == 1;
    if (!along_cols && factor.row_stride != 1) return {};
    const int64_t cols = std::min(blocking_.slice_cols, p_.n - col);
    const int64_t term = p_.terms == 1 ? 0 : at / blocking_.term_depth;
    const int64_t k = at - term * blocking_.term_depth, size = element_size(factor.dtype);
    const int64_t count = std::min(blocking_.slice_depth, p_.k - k);
    const int64_t runs = along_cols ? count : cols;
    const int64_t stride = size * (along_cols ? factor.row_stride : factor.col_stride);
    const char* start = factor.from(batch_ + term, k, col).data;
    const int64_t misalignment =
        stride % kLineBytes ? kLineBytes - 1 : reinterpret_cast<uintptr_t>(start) % kLineBytes;
    const int pairs = ceil_div(size * (along_cols ? cols : count) + misalignment, kPairBytes);
    return walk(start, pairs, kPairBytes, runs, stride);
  }

  Prefetch lines_of_weight(int64_t at, int64_t col, int streams) const {
    const Matrices slice = slice_of_weight(at, col);
    const int64_t value_bytes = slice.row_stride * element_size(slice.dtype);
    const int64_t panels = blocking_.slice_panels, panel_bytes = blocking_.depth * value_bytes;
    const int pairs = ceil_div(count_at(at) * value_bytes, kPairBytes);
    if (streams == 1) return walk(slice.data, pairs, kPairBytes, panels, panel_bytes);
    if (panels > 1) return walk(slice.data, panels, panel_bytes, pairs, kPairBytes);
    const int part = ceil_div(pairs, streams);
    return walk(slice.data, streams, part * kPairBytes, part, kPairBytes);
  }

  // `runs` runs of `pairs` pairs of lines, shared among the tiles of a slice.
  Prefetch walk(const char* first, int pairs, int64_t step, uint32_t runs, int64_t run_step) const {
    return Prefetch::of_pairs(first, pairs, step, runs, run_step, tiles_);
  }

  // As a matrix of the weight's dtype, which it is unless the format is Pairs.
  Matrices slice_of_weight(int64_t at, int64_t col) const {
    const PackedWeight& weight = *p_.weight;
    const Matrices panel{
        weight.data + weight.offset_of(col), weight.dtype, false, 0, weight.width_at(col), 1};
    return panel.from(0, at, 0);
  }

  // Packs the panel to `room`, unless it can be read where it lies, and picks its kernel.
  Panel prepare(int64_t at, int64_t col, char* room) const {
    const int count = count_at(at), cols = std::min<int64_t>(kernels_.tile_cols, p_.n - col);
    Panel panel{kernels_.tile, room, sum_row_bytes_, col, cols};
    if (p_.unfolded_b || (has_b_ && !blocking_.b_in_place)) return panel;
    if (p_.weight) {
      const Matrices own = slice_of_weight(at, col);
      if (!blocking_.b_in_place) {
        kernels_.pack_b(room, own, cols, count);
        return panel;
      }
      return {kernels_.widening_tile ? kernels_.widening_tile : tile_for(p_.weight->summary),
              own.data, own.row_stride * p_.weight->step_bytes(), col, cols};
    }
    if (blocking_.b_in_place && is_whole_vectors(cols))
      return {kernels_.tile, p_.b.from(batch_, at, col).data, p_.b.row_stride * p_.sum_bytes, col,
              cols};
    char* const rest = room + packed_depth_ * kernels_.b_bytes;
    each_term(at + packed_depth_, count - packed_depth_,
              [&](int64_t done, int64_t batch, int64_t k, int share) {
                kernels_.pack_b(rest + done * kernels_.b_bytes, p_.b.from(batch, k, col), cols,
                                share);
              });
    if (kernels_.summarize) {
      const int per_step = kernels_.depth_multiple;
      panel.tile =
          tile_for(kernels_.summarize(room, count / per_step, sum_row_bytes_, cols * per_step));
    }
    return panel;
  }

  TileKernel tile_for(int b_summary) const {
    const bool is_suited = !kernels_.summarize || kernels_.suits_tile(a_summary_, b_summary);
    return is_suited ? kernels_.tile : kernels_.general_tile;
  }

  bool is_whole_vectors(int cols) const { return (cols & (kernels_.vector_cols - 1)) == 0; }

  // The last two tiles share their rows evenly: a low one has too few sums to keep the FMAs busy.
  int height_at(int64_t row) const {
    const int64_t left = rows_ - row, most = kernels_.tile_rows;
    return left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
  }

  void multiply_slice(int64_t at, int64_t col, char* slice_sums) {
    Panel panels[Blocking::kMostSlicePanels];
    const int64_t end = std::min(col + blocking_.slice_cols, cols_);
    const int panel_count = prepare_slice(at, col, end, panels);
    Prefetch next = lines_after(at, col);
    const int count = count_at(at);
    const int64_t in_segment = blocking_.carries ? at & (p_.segment() - 1) : at;
    const bool is_last = at + count == blocking_.depth, has_bias = !p_.beta.is_zero();
    const bool carries = blocking_.carries && (is_last || in_segment + count == p_.segment());
    const bool is_abreast = blocking_.reads_abreast && end - col == blocking_.slice_cols;
    // Sums that are finished at once all take the first tile's place.
    const int64_t size = p_.sum_bytes,
                  dense = at == 0 && is_last && !is_abreast ? 0 : sum_row_bytes_;
    const int64_t out_stride = p_.out.row_stride * size, bias_stride = p_.self.row_stride * size;
    const int64_t a_stride = blocking_.a_in_place ? p_.a.row_stride * size : blocking_.a_row_bytes;
    const char* a = blocking_.a_in_place ? p_.a.from(batch_, row_, at).data
                                         : a_ + (at - first_) * kernels_.a_bytes;
    char* const out = p_.out.from(batch_, row_, 0).data;
    const char* const bias = p_.self.from(batch_, row_, 0).data;
    for (int i = 0; is_abreast && i < panel_count; i += kAbreastPanels) {
      kernels_.abreast(rows_, count, {a, panels[i].b, a_stride, panels[i].b_stride},
                       panels[1].b - panels[0].b, slice_sums + i * panel_sum_bytes(),
                       panel_sum_bytes(), in_segment != 0);
    }
    for (int64_t row = 0, rows; row < rows_; row += rows, a += rows * a_stride) {
      rows = height_at(row);
      if (blocking_.packs_a_per_tile)
        a = a_, next = pack_tile_of_a({row_ + row, rows}, {at, count}, panel_count);
      char* panel_sums = slice_sums;
      for (int i = 0; i < panel_count; ++i, panel_sums += dense ? panel_sum_bytes() : 0) {
        const Panel& panel = panels[i];
        char* const own = panel_sums + row * dense;
        TileSums sums{in_segment == 0 ? nullptr : own, own, sum_row_bytes_, nullptr, bias_stride};
        const bool is_direct = is_last && !is_abreast && needs_no_finish_ &&
                               is_whole_vectors(panel.cols) && panel.offset;
        if (is_direct) {
          sums.to = out + row * out_stride + *panel.offset * size;
          sums.to_stride = out_stride;
          if (has_bias) sums.bias = bias + row * bias_stride + panel.col * size;
        } else if (is_last && panel.offset) {
          p_.prefetch_result(batch_, {row_ + row, rows}, *panel.offset, panel.cols);
        }
        if (!is_abreast)
          panel.tile(rows, panel.cols, count, {a, panel.b, a_stride, panel.b_stride, p_.run_length},
                     sums, next);
        if (carries) {
          MYOPS_FOR_THIS_CPU(sum_kernels)(p_.a.dtype)
              ->carry(panel_sums + (rows_ + 2 * row) * dense, own, rows * kernels_.tile_cols,
                      at == in_segment, is_last);
        }
        if (is_last && !is_direct)
          p_.finish(batch_, row_ + row, panel.col, own, kernels_.tile_cols, rows, panel.cols);
      }
      if (blocking_.packs_ahead) pack_ahead(slice_after(at, col), row);
    }
    std::swap(b_, next_b_);
  }

  const PlannedProduct& p_;
  const BlockedKernels& kernels_;
  const Blocking& blocking_;
  const int64_t batch_, row_, col_, rows_, cols_;
  const uint32_t tiles_;  // of a slice
  const int64_t sum_row_bytes_;
  const bool needs_no_finish_;
  const bool has_b_;  // all of it, packed by this worker's last task
  char *a_, *b_, *next_b_, *sums_;
  int packed_depth_ = 0;          // of the next slice
  int64_t first_ = 0, last_ = 0;  // the depths of the block of A
  int a_summary_ = 0;
  bool is_shifted_ = false;  // the block of A, by lift.h
};

}  // namespace

void multiply_blocked(const PlannedProduct& p, const BlockedKernels& kernels) {
  const int threads = p.threads();
  const Blocking blocking(p, kernels, threads);
  const int64_t row_blocks = ceil_div(p.m, blocking.rows),
                col_blocks = ceil_div(p.n, blocking.cols);
  const Scratch scratch(threads, BlockTask::scratch_bytes(p, kernels, blocking));
  const int64_t tasks = p.batches * row_blocks * col_blocks;
  const auto run = [&](int64_t task, int worker, bool has_b) {
    BlockTask(p, kernels, blocking, task / row_blocks / col_blocks,
              task % row_blocks * blocking.rows, task / row_blocks % col_blocks * blocking.cols,
              scratch.of(worker), has_b)
        .run();
  };
  if (!blocking.holds_b)
    return parallel_tasks(tasks, threads,
                          [&](int64_t task, int worker) { run(task, worker, false); });
  // A worker takes a series of these small tasks, so that each finds its input fetched.
  const int64_t series = ceil_div(tasks, threads * tuning::kTasksPerThread);
  std::vector<int64_t> held_batches(threads, -1);
  parallel_tasks(ceil_div(tasks, series), threads, [&](int64_t index, int worker) {
    for (int64_t task = index * series; task < std::min(tasks, (index + 1) * series); ++task)
      run(task, worker,
          std::exchange(held_batches[worker], task / row_blocks) == task / row_blocks);
  });
}

}  // namespace myops::cpu
