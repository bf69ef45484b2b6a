// What a microkernel fetches while it works.
#pragma once

#include "core/arithmetic.h"

namespace myops {

constexpr int kLineBytes = 64;  // of the caches, and no vector is longer
constexpr int kPairBytes = 2 * kLineBytes;

// Runs of bytes that will be read or written soon.
struct Footprint {
  const char* first;
  int64_t bytes, runs, run_stride;
};

// A walk over runs of pairs of cache lines, which a tile kernel prefetches as it works.
struct Prefetch {
  const char* line = nullptr;
  int64_t step = 0;  // bytes from a pair to the next
  int64_t gap = 0;   // further bytes after the last of a run
  int pairs_per_run = 1;
  int left_in_run = 1;
  int quota = 0;           // pairs per kernel call
  int pairs_per_turn = 0;  // the kernel's own note

  // Over `runs` runs of `pairs` pairs, shared among some calls.
  static MYOPS_INLINE Prefetch of_pairs(const char* first, int pairs, int64_t step, uint32_t runs,
                                        int64_t run_step, uint32_t calls) {
    const int quota = (runs * pairs + calls - 1) / calls;
    return {first, step, run_step - pairs * step, pairs, pairs, quota};
  }

  static MYOPS_INLINE Prefetch of(const Footprint& memory, uint32_t calls) {
    if (memory.runs <= 0) return {};
    const bool is_one_run = memory.bytes >= memory.run_stride;
    const int64_t bytes = memory.bytes + (is_one_run ? (memory.runs - 1) * memory.run_stride : 0);
    return of_pairs(memory.first, ceil_div(bytes + kLineBytes / 2, kPairBytes), kPairBytes,
                    is_one_run ? 1 : memory.runs, memory.run_stride, calls);
  }
};

}  // namespace myops
