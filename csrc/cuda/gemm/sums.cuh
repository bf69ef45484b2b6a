// What the product kernels share: walking the depth, and delivering a sum.
//
// The depth is cut into steps, each a stretch of one term's k. If the result alone cannot fill the
// GPU, the steps are split among blocks, and a second kernel adds the splits in a fixed order.
#pragma once

#include "cuda/team.cuh"
#include "math/long_sum.h"

namespace myops::cuda {

struct SplitProduct {
  Product p;
  Blend blend;
  Teams teams = {};
  int64_t steps_per_term = 0, steps_per_split = 0, blocks_per_split = 1;
  int splits = 1;
  char* partial_sums = nullptr;  // [split][batch][row][col]; null if there is one split

  MYOPS_INLINE int64_t results() const { return p.batches * p.m * p.n; }
};

// A block's share of the work.
struct Share {
  int64_t split, block;
  int64_t steps, term, step_in_term;

  __device__ explicit Share(const SplitProduct& job)
      : split(blockIdx.x / job.blocks_per_split), block(blockIdx.x % job.blocks_per_split) {
    const int64_t first = split * job.steps_per_split;
    steps = smaller(job.steps_per_split, job.p.terms * job.steps_per_term - first);
    term = first == 0 ? 0 : first / job.steps_per_term;
    step_in_term = first - term * job.steps_per_term;
  }

  __device__ void advance(const SplitProduct& job) {
    --steps;
    if (++step_in_term < job.steps_per_term) return;
    step_in_term = 0;
    ++term;
  }

  // Calls body(term, step in the term) for a member's turns.
  template <class Body>
  MYOPS_DEVICE void each_step_of(const Member& member, const SplitProduct& job, Body body) const {
    for (int64_t turn = member.index; member.has_row && turn < steps; turn += member.size) {
      const int64_t step = step_in_term + turn;
      const int64_t further = step < job.steps_per_term ? 0 : step / job.steps_per_term;
      body(term + further, step - further * job.steps_per_term);
    }
  }
};

struct Place {
  int64_t batch, row, col;
};

__device__ inline Place place_of(const Product& p, int64_t index) {
  const int64_t line = index / p.n, batch = line / p.m;
  return {batch, line - batch * p.m, index - line * p.n};
}

template <class T>
MYOPS_INLINE Wide<T> element_of(const Matrices& x, int64_t batch, int64_t row, int64_t col) {
  return to_wide(x.at<T>(batch, row, col), x.conj);
}

template <Summand S, class W>
MYOPS_INLINE W plus_summand(W sum, W a, W b) {
  if constexpr (S == Summand::Product)
    return plus_product(sum, a, b);
  else
    return plus_product<W>(sum, a - b, a - b);
}

// With 16-bit factors, self and out may be float32.
template <class T>
MYOPS_INLINE void finish(const SplitProduct& job, Place at, Wide<T> sum) {
  using W = Wide<T>;
  const Matrices &self = job.p.self, &out = job.p.out;
  W added{};
  if (!job.blend.beta.is_zero()) {
    const bool is_wide = kIsHalfWidth<T> && self.dtype == DType::Float;
    added = is_wide ? element_of<W>(self, at.batch, at.row, at.col)
                    : element_of<T>(self, at.batch, at.row, at.col);
  }
  const W value = job.blend(sum, added);
  if (kIsHalfWidth<T> && out.dtype == DType::Float) {
    out.at<W>(at.batch, at.row, at.col) = value;
  } else {
    out.at<T>(at.batch, at.row, at.col) = from_wide<T>(value);
  }
}

template <class T>
MYOPS_INLINE void deliver(const SplitProduct& job, int64_t split, Place at, Wide<T> sum) {
  if (job.partial_sums == nullptr) return finish<T>(job, at, sum);
  reinterpret_cast<Wide<T>*>(
      job.partial_sums)[split * job.results() + (at.batch * job.p.m + at.row) * job.p.n + at.col] =
      sum;
}

}  // namespace myops::cuda
