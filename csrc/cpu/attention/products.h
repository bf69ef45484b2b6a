// The small GEMMs inside attention, on a row of the config table.
#pragma once

#include "cpu/ukernels/tile.h"

namespace myops::MYOPS_ISA {

template <class L>
struct Grid {
  L* data;
  int64_t stride;

  MYOPS_INLINE L* operator[](int64_t row) const { return data + row * stride; }
  MYOPS_INLINE Grid from(int64_t row, int64_t col = 0) const {
    return {data + row * stride + col, stride};
  }
  MYOPS_INLINE char* bytes() const { return reinterpret_cast<char*>(data); }
  MYOPS_INLINE Matrices matrix() const {
    return {bytes(), kIsFloat<L> ? DType::Float : DType::Double, false, 0, stride, 1};
  }
};

// Through a row's packer for A, which pads with zeros. Returns its summary.
template <class L>
MYOPS_INLINE int pack_rows(const GemmConfig& config, Grid<L> to, const Matrices& from, int64_t rows,
                           int64_t cols) {
  return config.pack_a(to.bytes(), to.stride * sizeof(L), from, rows, cols);
}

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

// to = a @ b, or a' @ b, of `rows` x `lanes`, in runs of `run`. The operands are as the row's
// packers write them, in lanes of L. Writes whole vectors.
template <bool IsTransposed, class L>
MYOPS_OUTLINE void product(const GemmConfig& config, Grid<L> to, Onto<L> onto, Grid<L> a, Grid<L> b,
                           int64_t rows, int64_t lanes, int64_t depth, int run = kRunLength,
                           RowsAhead* ahead = nullptr) {
  constexpr int64_t kSize = sizeof(L);
  const GemmKernel kernel = IsTransposed ? config.gemm_transposed : config.gemm;
  const RowTiles tiles(rows, config.mr);
  Prefetch nothing;
  for (int64_t lane = 0; lane < lanes; lane += config.nr) {
    TileOperands operands{a.bytes(), b.from(0, lane).bytes(), a.stride * kSize, b.stride * kSize,
                          run};
    Accumulators acc{nullptr,
                     to.from(0, lane).bytes(),
                     to.stride * kSize,
                     nullptr,
                     to.stride * kSize,
                     /*is_near=*/true,
                     onto.factors ? reinterpret_cast<const char*>(onto.factors + lane) : nullptr};
    for (uint32_t tile = 0; tile < tiles.count; ++tile) {
      if (ahead) ahead->fetch_share();
      if (onto.adds) (config.format == Format::Int16 ? acc.earlier : acc.bias) = acc.to;
      const int height = tiles.height(tile);
      kernel(height, smaller(config.nr, lanes - lane), depth, operands, acc, nothing);
      operands.a += height * (IsTransposed ? kSize : operands.a_stride);
      acc.to += height * acc.to_stride;
    }
  }
}

}  // namespace myops::MYOPS_ISA
