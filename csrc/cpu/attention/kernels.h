// The contract between attention's drivers and one instruction set's kernels.
//
// The order of a query's arithmetic follows from the places of its keys alone. They are counted
// from an origin, and cut into segments and those into blocks:
//
//   - A score adds up chains of products of the scaled query and the key. Without batch invariance,
//     a few queries sum across lanes instead.
//   - A block raises the largest score so far, and rescales the sums so far. It adds its weighted
//     values as one chain, and its weights as four chains, by the key's place modulo 4.
//   - Each segment starts anew, and is merged into the total in double.
//   - A block in integers (int16_block.h) has its own arithmetic, and joins the sums in its place.
//
// A hidden key adds exact zeros, so it does not matter whether a kernel visits it.
#pragma once

#include <thread>

#include "core/attention.h"
#include "cpu/ukernels/config.h"

namespace myops {

constexpr int kKeyBlock = kRunLength;
constexpr int kKeySegment = 4 * kKeyBlock;  // what threads can share out; a merge costs under 2%
constexpr int kWidestPanel = 64;            // queries, on any instruction set

// With more queries than this, part of a vector in a panel beats reading the keys for every four.
constexpr int kMostFewQueries = 7;

// With batch invariance a lone query's scores cannot be summed across lanes. Chains of this many
// features keep them about as accurate.
constexpr int kShortChain = 32;

MYOPS_INLINE bool sums_across_lanes(const Attention& job) {
  return !job.is_batch_invariant && job.queries * job.group <= kMostFewQueries;
}

MYOPS_INLINE int chain_of(const Attention& job) {
  return job.is_batch_invariant ? kShortChain : kRunLength;
}

// The lowest numbers of float32 and bfloat16, or of float64, are below this.
template <class M>
constexpr double kLowestInMask = std::is_same_v<M, double> ? -0x1p1023 : -0x1p127;

// The keys that a query may see.
struct KeyRange {
  int64_t begin, end;
  const char* mask;   // its row, if that adds or hides anything between the two
  bool hides_lowest;  // the dtype's lowest numbers count as -inf, since another key outweighs them
};

struct Query : KeyRange {
  int64_t head, position;
  bool is_non_finite;  // set by `finish`: its result is not finite, or no key had any weight
  bool is_on_diagonal = false;  // it sees further than the position before
};

// Lets each block of a segment be a task. A query's largest score so far passes from one to the
// next, as soon as the scores are known, so that the weights are those of a single task.
struct Relay {
  const std::atomic<double>*
      before;  // for each query, NaN until it is known; null in a first block
  std::atomic<double>* after;

  MYOPS_INLINE double pass(int64_t query, double largest) const {
    double earlier = -__builtin_inf();
    while (before && __builtin_isnan(earlier = before[query])) std::this_thread::yield();
    return after[query] = largest > earlier ? largest : earlier;
  }
};

// Queries that share their keys.
struct Queries {
  const Attention& job;
  int64_t batch, key_head;
  Query* each;
  int64_t count;
  const Relay* relay = nullptr;  // a few queries then take one block, in place of a segment

  // The rows of keys or values, from one on.
  MYOPS_INLINE Matrices rows_of(const Heads& heads, int64_t key) const {
    return {heads.row(batch, key_head, key),
            job.dtype,
            false,
            0,
            heads.row_stride / element_size(job.dtype),
            1};
  }
};

// A query's sums: its weighted values, then at padded(size) its largest score and its weights' sum.
// The weights are lifted (panel.h).
MYOPS_INLINE constexpr int64_t sums_length(int64_t size) {
  return padded(size) + padded(2);
}

// An odd number of cache lines keeps rows out of each other's sets.
MYOPS_INLINE constexpr int64_t staged_length(int64_t size) {
  return padded(size) | padded(1);
}

struct SegmentKernel {
  // Writes each query's sums over the segment that starts at key `first`, in the computed dtype. If
  // it `continues`, the scratch is as it left it for the same queries.
  void (*run)(const Queries&, int64_t first, bool continues, char* scratch, char* sums);
  int64_t (*scratch_bytes)(int64_t queries, int64_t size);
};

struct TotalKernels {
  // Adds the sums of a relay's next block.
  void (*add_block)(int64_t queries, int64_t size, char* sums, const char* block);
  // Totals are sums in double, and start with a zero sum of weights.
  void (*merge)(int64_t queries, int64_t size, double* totals, const char* sums);
  void (*round_totals)(int64_t queries, int64_t size, char* sums, const double* totals);
  // Writes the results, and returns whether any is not finite.
  bool (*finish)(const Queries&, const char* sums);
};

struct MaskKernels {
  // As values to add, in the computed dtype, and -inf for each hidden key. Writes whole vectors.
  void (*read)(void* to, const Mask&, const KeyRange&, int64_t first, int64_t count);
  KeyRange (*survey)(const Mask&, const char* row, int64_t keys);
};

// Backward takes queries in blocks of this many: the depth of its products for keys and values.
constexpr int kQueryBlock = kWidestPanel;

// Sums in the computed dtype, in rows of padded(size), for keys from `first` to `last`.
struct KeyGradients {
  char *key, *value;  // null if they are not wanted
  int64_t first, last;
};

struct BackwardKernels {
  // Adds a block of queries' terms to the keys' gradients, and writes the queries' own if asked.
  void (*run)(const Queries&, const AttentionGradients&, const KeyGradients&, bool writes_queries,
              char* scratch);
  int64_t (*scratch_bytes)(int64_t size);
};

MYOPS_DECLARE_PER_ISA(SegmentKernel kernel_by_panels(DType))
MYOPS_DECLARE_PER_ISA(SegmentKernel kernel_by_rows(DType))
MYOPS_DECLARE_PER_ISA(TotalKernels total_kernels(DType))
MYOPS_DECLARE_PER_ISA(MaskKernels mask_kernels(DType mask, DType computed))
MYOPS_DECLARE_PER_ISA(BackwardKernels backward_kernels(DType))

}  // namespace myops
