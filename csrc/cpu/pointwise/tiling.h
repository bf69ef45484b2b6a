// Cutting an elementwise job into two-dimensional tiles.
#pragma once

#include "core/arithmetic.h"
#include "cpu/pointwise/kernels.h"

namespace myops::cpu {

// Walks the tiles of dimensions 0 (columns) and 1 (rows), then the other dimensions.
class TileWalk {
 public:
  static int64_t count(const Pointwise& job, int64_t rows, int64_t cols) {
    int64_t tiles = 1;
    for (int d = 0; d < job.dims; ++d) tiles *= ceil_div(job.sizes[d], step_of(d, rows, cols));
    return tiles;
  }

  TileWalk(const Pointwise& job, int64_t rows, int64_t cols, int64_t first)
      : job_(job), rows_(rows), cols_(cols) {
    for (int d = 0; d < job.dims; ++d) {
      const int64_t step = step_of(d, rows, cols);
      const int64_t tiles = first == 0 ? 1 : ceil_div(job.sizes[d], step);
      index_[d] = first % tiles * step;
      first /= tiles;
    }
  }

  void advance() {
    for (int d = 0; d < job_.dims; ++d) {
      if ((index_[d] += step_of(d, rows_, cols_)) < job_.sizes[d]) return;
      index_[d] = 0;
    }
  }

  int64_t rows() const { return job_.dims > 1 ? smaller(rows_, job_.sizes[1] - index_[1]) : 1; }
  int64_t cols() const { return smaller(cols_, job_.sizes[0] - index_[0]); }

  // Counting with dimension 0 fastest.
  int64_t first_element() const {
    int64_t element = 0;
    for (int d = job_.dims - 1; d >= 0; --d) element = element * job_.sizes[d] + index_[d];
    return element;
  }

  Block block_of(const Operand& operand) const {
    char* data = operand.data;
    for (int d = 0; d < job_.dims; ++d) data += index_[d] * operand.strides[d];
    return {data, job_.dims > 1 ? operand.strides[1] : 0, operand.strides[0]};
  }

 private:
  static int64_t step_of(int dim, int64_t rows, int64_t cols) {
    return dim == 0 ? cols : dim == 1 ? rows : 1;
  }

  const Pointwise& job_;
  const int64_t rows_, cols_;
  int64_t index_[kMaxDims];
};

}  // namespace myops::cpu
