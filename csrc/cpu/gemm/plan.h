// How the blocked driver cuts its work, and when it packs each operand. A plan is plain data.
#pragma once

#include "cpu/gemm/drivers.h"
#include "cpu/gemm/partition.h"

namespace myops::cpu {

enum class Packing : uint8_t {
  Never,     // kernels read it where it lies
  Once,      // all of it, by all workers together
  PerBlock,  // by each task: a block of A, or a slice of B
  // Between the tiles. Of A, the tile's own rows, which no other slice would read. Of B, the next
  // slice as it arrives: rows that lie far apart would evict each other before all had been
  // fetched.
  Interleaved,
};

// What the tiles prefetch.
enum class Lookahead : uint8_t { Nothing, NextSliceOfB, NextBlockOfA };

// Depths count values of k.
struct Plan {
  static constexpr int kMostSlicePanels = 32;

  int threads;
  Axis rows, cols;      // in units of a tile
  int64_t depth;        // of all terms together
  int64_t kc, nc;       // of a slice of B: whole runs, which divide a segment if there are several
  int64_t block_depth;  // of A, held at once: whole slices
  Packing a, b;
  Lookahead lookahead;
  // With one run of k, it writes more than it reads of B, or B is small. Slices are then wide.
  bool is_shallow = false;

  bool holds_all_depth() const { return block_depth >= depth; }
};

Plan plan_blocks(const Gemm&, const GemmConfig&);

// Whether `further` tasks would repeat too much of the work, if each packed its lines of `side`.
bool is_better_shared(const Gemm&, const GemmConfig&, Side side, int64_t further, int threads);

}  // namespace myops::cpu
