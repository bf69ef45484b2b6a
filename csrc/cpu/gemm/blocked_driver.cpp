// The blocked product. A task owns a block of the result and its wide sums, so threads share
// nothing and never wait. Within it, a packed block of A stays in L2 while each panel of B is
// packed just before its use, from lines that the previous panel's tiles prefetched.
#include <algorithm>

#include "cpu/gemm/drivers.h"
#include "cpu/scratch.h"

namespace myops::cpu {
namespace {

constexpr int64_t kPackedABytes = 420 << 10;
constexpr int64_t kSumBytes = 4 << 20;
constexpr int64_t kInPlaceABytes = 256 << 10;  // rows that span no more stay in L2 unpacked

struct Blocking {
  int64_t rows, cols;    // of a task
  int64_t term_depth;    // k, padded
  int64_t depth;         // of all terms together
  int64_t depth_blocks;  // packed blocks of A held at once
  bool a_in_place, b_in_place, b_is_compact;

  Blocking(const PlannedProduct& p, const BlockedKernels& kernels, int threads)
      : term_depth(round_up(p.k, kernels.depth_multiple)), depth(term_depth * p.terms) {
    const int64_t most_rows = kPackedABytes / kernels.a_row_bytes;
    // A shallow product mostly writes, which is quicker along a few rows.
    int64_t row_parts = ceil_div(p.m, std::clamp<int64_t>(4 * depth, 48, most_rows)), col_parts = 1;
    const auto cut = [&] {
      rows = round_up(ceil_div(p.m, row_parts), kernels.tile_rows);
      cols = round_up(ceil_div(p.n, col_parts), kernels.tile_cols);
      depth_blocks = std::clamp<int64_t>(most_rows / rows, 1, ceil_div(depth, kernels.depth));
    };
    cut();
    if (!holds_all_depth(kernels)) {
      col_parts = ceil_div(p.n * rows * p.sum_bytes, kSumBytes);
      cut();
    }
    // Cut the longer side, which repacks the least, until the threads get even shares.
    for (int64_t tasks;
         (tasks = p.batches * row_parts * col_parts) % threads && tasks < 8 * threads;) {
      ++(rows > cols ? row_parts : col_parts);
      cut();
    }
    const bool can_skip_packing = kernels.packing_only_copies && p.terms == 1;
    const int64_t size = p.sum_bytes;
    a_in_place = can_skip_packing && p.a.col_stride == 1 &&
                 (rows * p.a.row_stride * size <= kInPlaceABytes || cols <= 2 * kernels.tile_cols);
    b_is_compact = p.b.col_stride == 1 &&
                   std::min<int64_t>(p.k, kernels.depth) * p.b.row_stride * size <= kInPlaceBBytes;
    // L2 can feed a few tiles, if each step takes several lines from one place.
    const bool is_seldom_read = rows <= 8 * kernels.tile_rows && kernels.tile_cols * size >= 256;
    b_in_place = can_skip_packing && p.b.col_stride == 1 && (b_is_compact || is_seldom_read);
  }

  bool holds_all_depth(const BlockedKernels& kernels) const {
    return depth_blocks * kernels.depth >= depth;
  }
};

class BlockTask {
 public:
  BlockTask(const PlannedProduct& p, const BlockedKernels& kernels, const Blocking& blocking,
            int64_t batch, int64_t row, int64_t col, char* scratch)
      : p_(p),
        kernels_(kernels),
        blocking_(blocking),
        batch_(batch),
        row_(row),
        col_(col),
        rows_(std::min(blocking.rows, p.m - row)),
        cols_(std::min(blocking.cols, p.n - col)),
        sum_row_bytes_(kernels.tile_cols * p.sum_bytes),
        panel_sum_bytes_(blocking.holds_all_depth(kernels) ? 0 : rows_ * sum_row_bytes_) {
    b_ = scratch;
    a_ = b_ + kernels.b_panel_bytes;
    sums_ = a_ + blocking.depth_blocks * rows_ * kernels.a_row_bytes;
  }

  // For the largest task: a panel of B, the blocks of A, and the sums of the unfinished panels.
  static int64_t scratch_bytes(const PlannedProduct& p, const BlockedKernels& kernels,
                               const Blocking& blocking) {
    const int64_t sum_cols = blocking.holds_all_depth(kernels) ? kernels.tile_cols : blocking.cols;
    return kernels.b_panel_bytes +
           blocking.rows * (blocking.depth_blocks * kernels.a_row_bytes + sum_cols * p.sum_bytes);
  }

  void run() {
    const int64_t held = blocking_.depth_blocks * kernels_.depth;
    for (int64_t first = 0; first < blocking_.depth; first += held) {
      const int64_t last = std::min(first + held, blocking_.depth);
      if (!blocking_.a_in_place) pack_a(first, last);
      for (int64_t col = 0; col < cols_; col += kernels_.tile_cols) {
        for (int64_t at = first; at < last; at += kernels_.depth) {
          Prefetch next = lines_after(first, last, at, col);
          multiply_panel(packed_a(at - first), at, col, next);
        }
      }
    }
  }

 private:
  int count_at(int64_t at) const { return std::min<int64_t>(kernels_.depth, blocking_.depth - at); }

  char* packed_a(int64_t offset) const {
    return a_ + offset / kernels_.depth * rows_ * kernels_.a_row_bytes;
  }

  // Calls pack(position in the block, batch, k, count) for each term's share of the block at `at`.
  template <class Pack>
  void each_term(int64_t at, Pack pack) const {
    const int count = count_at(at);
    int64_t term = at / blocking_.term_depth, k = at % blocking_.term_depth;
    for (int done = 0; done < count; ++term, k = 0) {
      const int share = std::min<int64_t>(count - done, p_.k - k);
      pack(done, batch_ + term, k, share);
      done += round_up(share, kernels_.depth_multiple);
    }
  }

  void pack_a(int64_t first, int64_t last) {
    a_measure_ = INT32_MAX;
    for (int64_t at = first; at < last; at += kernels_.depth) {
      char* block = packed_a(at - first);
      each_term(at, [&](int position, int64_t batch, int64_t k, int count) {
        kernels_.pack_a(block, position, p_.a.from(batch, row_, k), rows_, count);
      });
      if (kernels_.measure) {
        a_measure_ = std::min(a_measure_,
                              kernels_.measure(block, rows_, kernels_.a_row_bytes, count_at(at)));
      }
    }
  }

  // What to fetch while the panel at (at, col) is multiplied: the next panel, or the next block of
  // A if that is much the larger.
  Prefetch lines_after(int64_t first, int64_t last, int64_t at, int64_t col) const {
    const bool is_last_panel = col + kernels_.tile_cols >= cols_;
    if (is_last_panel && rows_ > 2 * kernels_.tile_cols) {
      return lines_of(p_.a.transposed(), at + last - first, row_, rows_);
    }
    const auto panel = [&](int64_t k, int64_t from) {
      const bool is_streamed = blocking_.b_in_place && blocking_.b_is_compact;
      return is_streamed ? Prefetch{} : lines_of(p_.b, k, col_ + from, kernels_.tile_cols);
    };
    if (at + kernels_.depth < last) return panel(at + kernels_.depth, col);
    return is_last_panel ? panel(last, 0) : panel(first, col + kernels_.tile_cols);
  }

  // One depth block of `cols` columns of a factor whose rows are k.
  Prefetch lines_of(const Matrices& factor, int64_t at, int64_t col, int64_t cols) const {
    const bool along_cols = factor.col_stride == 1;
    if (at >= blocking_.depth || !(along_cols || factor.row_stride == 1)) return {};
    const int64_t k = at % blocking_.term_depth, size = element_size(factor.dtype);
    const int64_t count = std::min<int64_t>(kernels_.depth, p_.k - k);
    const int64_t runs = along_cols ? count : cols;
    const int64_t stride = size * (along_cols ? factor.row_stride : factor.col_stride);
    const char* start = factor.from(batch_ + at / blocking_.term_depth, k, col).data;
    const int64_t misalignment = stride % 64 ? 63 : reinterpret_cast<uintptr_t>(start) % 64;
    const int lines = ceil_div(size * (along_cols ? cols : count) + misalignment, 64);
    const int64_t walked = round_up(lines, 2);
    const int quota = ceil_div(runs * walked, ceil_div(rows_, kernels_.tile_rows));
    return {start, stride - 64 * walked, lines, lines, quota};
  }

  BlockedKernels::Tile tile_for_panel(int cols, int count) const {
    if (!kernels_.measure) return kernels_.tile;
    const int pack = kernels_.depth_multiple;
    const int b_measure = kernels_.measure(b_, count / pack, sum_row_bytes_, cols * pack);
    return kernels_.suits_tile(a_measure_, b_measure) ? kernels_.tile : kernels_.general_tile;
  }

  void prefetch_out(int64_t row, int64_t col, int rows, int cols) const {
    if (p_.out.col_stride != 1) return;
    const int64_t size = element_size(p_.out.dtype);
    const char* first = p_.out.from(batch_, row, col).data;
    for (int r = 0; r < rows; ++r) {
      for (int64_t byte = 0; byte < cols * size; byte += 64) {
        __builtin_prefetch(first + r * p_.out.row_stride * size + byte, 1);
      }
    }
  }

  // Packs the panel, unless it can be read where it lies.
  TileFactors prepare_factors(const char* a, int64_t at, int64_t col, int cols) {
    TileFactors factors{a, b_, kernels_.a_row_bytes, sum_row_bytes_};
    if (blocking_.a_in_place) {
      factors.a = p_.a.from(batch_, row_, at).data;
      factors.a_stride = p_.a.row_stride * p_.sum_bytes;
    }
    if (blocking_.b_in_place && cols % kernels_.vector_cols == 0) {
      factors.b = p_.b.from(batch_, at, col_ + col).data;
      factors.b_stride = p_.b.row_stride * p_.sum_bytes;
    } else {
      each_term(at, [&](int position, int64_t batch, int64_t k, int share) {
        kernels_.pack_b(b_, position, p_.b.from(batch, k, col_ + col), cols, share);
      });
    }
    return factors;
  }

  void multiply_panel(const char* a, int64_t at, int64_t col, Prefetch& next) {
    const int cols = std::min<int64_t>(kernels_.tile_cols, cols_ - col), count = count_at(at);
    TileFactors factors = prepare_factors(a, at, col, cols);
    const BlockedKernels::Tile tile = tile_for_panel(cols, count);
    const bool is_first = at == 0, is_last = at + count == blocking_.depth;
    char* panel_sums = sums_ + col / kernels_.tile_cols * panel_sum_bytes_;
    const bool is_direct = is_last && cols % kernels_.vector_cols == 0 && p_.needs_no_finish();
    const bool has_bias = is_direct && !p_.beta.is_zero();
    const int64_t size = p_.sum_bytes, dense = is_first && is_last ? 0 : sum_row_bytes_;
    char* const out = p_.out.from(batch_, row_, col_ + col).data;
    const char* const bias = p_.self.from(batch_, row_, col_ + col).data;
    const int64_t out_stride = p_.out.row_stride * size, bias_stride = p_.self.row_stride * size;
    for (int64_t row = 0; row < rows_; row += kernels_.tile_rows) {
      const int rows = std::min<int64_t>(kernels_.tile_rows, rows_ - row);
      char* own = panel_sums + row * dense;
      const TileSums sums{is_first ? nullptr : own, is_direct ? out + row * out_stride : own,
                          is_direct ? out_stride : sum_row_bytes_,
                          has_bias ? bias + row * bias_stride : nullptr, bias_stride};
      const bool finishes = is_last && !is_direct;
      if (finishes) prefetch_out(row_ + row, col_ + col, rows, cols);
      tile(rows, cols, count, factors, sums, next);
      factors.a += rows * factors.a_stride;
      if (finishes) p_.finish(batch_, row_ + row, col_ + col, own, kernels_.tile_cols, rows, cols);
    }
  }

  const PlannedProduct& p_;
  const BlockedKernels& kernels_;
  const Blocking& blocking_;
  const int64_t batch_, row_, col_, rows_, cols_;
  const int64_t sum_row_bytes_;
  const int64_t panel_sum_bytes_;  // 0 when a panel is finished before the next begins
  char *a_, *b_, *sums_;
  int a_measure_ = 0;
};

}  // namespace

void multiply_blocked(const PlannedProduct& p, const BlockedKernels& kernels) {
  const int threads = p.threads();
  const Blocking blocking(p, kernels, threads);
  const int64_t row_blocks = ceil_div(p.m, blocking.rows),
                col_blocks = ceil_div(p.n, blocking.cols);
  const Scratch scratch(threads, BlockTask::scratch_bytes(p, kernels, blocking));
  parallel_tasks(p.batches * row_blocks * col_blocks, threads, [&](int64_t task, int worker) {
    BlockTask(p, kernels, blocking, task / row_blocks / col_blocks,
              task % row_blocks * blocking.rows, task / row_blocks % col_blocks * blocking.cols,
              scratch.of(worker))
        .run();
  });
}

}  // namespace myops::cpu
