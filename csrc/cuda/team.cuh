// Threads that work on one row together, and combine what they find in a fixed order.
#pragma once

#include "cuda/launch.cuh"
#include "math/wide.h"

namespace myops::cuda {

// Values in registers.
template <class T, int N>
struct Array {
  T of[N];
};

// `limit` is a power of two.
inline int power_of_two_for(int64_t count, int limit) {
  int power = 1;
  while (power < count && power < limit) power *= 2;
  return power;
}

// How blocks are divided among rows. Neighbouring threads take `lanes` neighbouring rows, and a
// row's team has `size` threads, `lanes` apart. Both are powers of two.
struct Teams {
  int64_t rows = 0;
  int lanes = 1, size = 1;
  int lanes_log2 = 0, size_log2 = 0;  // a division would cost each thread as much as an element

  // `wanted` threads for each row, as far as a block has them.
  static Teams of(int64_t rows, int64_t side_by_side, int64_t wanted) {
    const int lanes = power_of_two_for(side_by_side, kWarpThreads);
    const int size = power_of_two_for(wanted, kBlockThreads / lanes);
    return {rows, lanes, size, __builtin_ctz(lanes), __builtin_ctz(size)};
  }

  int64_t blocks() const { return ceil_div(rows, kBlockThreads / size); }

  // For combining `bytes` of each thread.
  size_t shared_bytes(size_t bytes) const {
    return lanes * size > kWarpThreads ? kBlockThreads * bytes : 0;
  }
};

template <class T>
MYOPS_DEVICE T from_other_lane(T value, int flipped) {
  if constexpr (kIsComplex<T>)
    return {from_other_lane(value.re, flipped), from_other_lane(value.im, flipped)};
  else
    return __shfl_xor_sync(~0u, value, flipped);
}

// A thread's place. In the last block its row may lie past the end.
class Member {
  const int lanes_, span_;

 public:
  const int size, index;
  const int64_t row;
  const bool has_row;

  MYOPS_DEVICE Member(const Teams& teams, int64_t block)
      : lanes_(teams.lanes),
        span_(teams.lanes * teams.size),
        size(teams.size),
        index((threadIdx.x & (span_ - 1)) >> teams.lanes_log2),
        row(block * (kBlockThreads >> teams.size_log2) +
            ((threadIdx.x & -span_) >> teams.size_log2) + (threadIdx.x & (lanes_ - 1))),
        has_row(row < teams.rows) {}

  // Gives each member the team's result, from a balanced tree of `join(i, a, b)` for each value i.
  // Every thread of the warp must call it, and of the block if a team spans warps.
  template <class T, int N, class Join>
  MYOPS_DEVICE Array<T, N> combined(Array<T, N> own, Join join) const {
    for (int flipped = lanes_; flipped < span_ && flipped < kWarpThreads; flipped *= 2) {
#pragma unroll
      for (int i = 0; i < N; ++i)
        own.of[i] = join(i, own.of[i], from_other_lane(own.of[i], flipped));
    }
    if (span_ <= kWarpThreads) return own;

    auto& offers = shared_memory<T[N][kBlockThreads]>();
#pragma unroll
    for (int i = 0; i < N; ++i) offers[i][threadIdx.x] = own.of[i];
    __syncthreads();
    const int first = (threadIdx.x & -span_) + threadIdx.x % kWarpThreads;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const auto pair = [&](int warp) {
        const T* const from = &offers[i][first + warp * kWarpThreads];
        return join(i, from[0], from[kWarpThreads]);
      };
      static_assert(kBlockThreads == 8 * kWarpThreads);
      own.of[i] = pair(0);
      if (span_ > 2 * kWarpThreads) own.of[i] = join(i, own.of[i], pair(2));
      if (span_ > 4 * kWarpThreads) own.of[i] = join(i, own.of[i], join(i, pair(4), pair(6)));
    }
    __syncthreads();
    return own;
  }

  template <class T, int N>
  MYOPS_DEVICE Array<T, N> summed(Array<T, N> own) const {
    return combined(own, [](int, T a, T b) { return plus(a, b); });
  }
};

}  // namespace myops::cuda
