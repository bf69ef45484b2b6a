// How the blocked product cuts its work, and which factors it reads where they lie.
#pragma once

#include "cpu/gemm/drivers.h"

namespace myops::cpu {

// Depths count values of k.
struct Blocking {
  static constexpr int kMostSlicePanels = 32;

  int64_t rows, cols;   // of a task
  int64_t term_depth;   // k, padded
  int64_t depth;        // of all terms together
  int64_t slice_depth;  // of B, for one call of a tile: whole runs, which divide a segment if it
                        // carries
  int64_t slice_panels, slice_cols;
  int64_t block_depth;  // of A, held at once: whole slices
  int64_t a_row_bytes;  // of a packed block
  bool carries;         // from one segment to the next
  bool lifts;           // a factor, so that both must be packed
  bool a_in_place, b_in_place, b_is_compact;
  // Whether the next slice is packed bit by bit, as its rows arrive. Rows that lie far apart would
  // evict each other before a whole slice had been fetched.
  bool packs_ahead;
  bool is_one_stream;  // a single tile reads a weight from end to end, however deep
  bool reads_abreast;  // the panels of each whole slice, in place of the tiles
  bool prefetches_b;
  // Whether each tile packs its own rows of A, which no other slice would read, and fetches the
  // next.
  bool packs_a_per_tile;
  // Whether a worker keeps all of B packed, so that its tasks can have few rows.
  bool holds_b;

  Blocking(const PlannedProduct& p, const BlockedKernels& kernels, int threads);

  bool holds_all_depth() const { return block_depth >= depth; }

 private:
  void cut_into_tasks(const PlannedProduct& p, const BlockedKernels& kernels, int threads);
  void choose_what_to_pack(const PlannedProduct& p, const BlockedKernels& kernels);
};

}  // namespace myops::cpu
