// The small products inside attention, on the product engine's microkernel.
#pragma once

#include "cpu/gemm/tile.h"

namespace myops::MYOPS_ISA {

template <class L>
struct Grid {
  L* data;
  int64_t stride;

  MYOPS_INLINE L* operator[](int64_t row) const { return data + row * stride; }
  MYOPS_INLINE Grid from(int64_t row, int64_t col = 0) const {
    return {data + row * stride + col, stride};
  }
};

// What a product does with the values that its target holds.
template <class L>
struct Onto {
  bool adds;
  const L* factors = nullptr;  // for each lane, on those values
};

// Into L2. Hardware prefetchers do not follow short rows that lie far apart.
template <class T>
MYOPS_INLINE void prefetch(const T* row, int64_t size) {
  for (int64_t at = 0; at < size; at += kLineBytes / sizeof(T)) __builtin_prefetch(row + at, 0, 2);
}

// Rows that products fetch between their tiles. All at once they would wait for each other.
class RowsAhead {
 public:
  static constexpr int kMost = 2 * kRunLength;

  MYOPS_INLINE explicit RowsAhead(int64_t row_bytes) : row_bytes_(row_bytes) {}

  MYOPS_INLINE void add(const char* row) {
    if (count_ < kMost) rows_[count_++] = row;
  }

  // Over the tiles of products that have this many rows together.
  MYOPS_INLINE void spread(int64_t rows) { per_tile_ = ceil_div(count_ * kTileRows, rows); }

  MYOPS_INLINE void fetch_share() {
    for (const int end = smaller(done_ + per_tile_, count_); done_ < end; ++done_)
      prefetch(rows_[done_], row_bytes_);
  }

 private:
  const int64_t row_bytes_;
  int count_ = 0, done_ = 0, per_tile_ = 0;
  const char* rows_[kMost];
};

// to = a @ b, or a' @ b, of `rows` x `lanes`, as one chain of `depth` terms. Writes whole vectors.
template <bool IsTransposed, class L>
void product(Grid<L> to, Onto<L> onto, Grid<L> a, Grid<L> b, int64_t rows, int64_t lanes, int depth,
             RowsAhead* = nullptr);

}  // namespace myops::MYOPS_ISA
