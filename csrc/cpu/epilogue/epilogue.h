// From a tile's accumulators to the result: BLAS's coefficients or a layer's post-ops, and the one
// rounding.
#pragma once

#include <optional>

#include "core/im2col.h"
#include "core/post_ops.h"
#include "cpu/ukernels/config.h"

namespace myops {

// out = beta * self + alpha * acc, where acc may need conjugating first.
struct Scaling {
  Number alpha = kOne, beta = {};
  bool conj_acc = false;
};

// For any strides.
using StoreKernel = void (*)(const Scaling&, const Matrices& out, const Matrices& self,
                             const void* acc, int64_t acc_stride, int64_t rows, int64_t cols);

// Dense rows of accumulators, and their place in the result.
struct Tile {
  int64_t batch;
  Range rows, cols;
  char* acc;
  int64_t acc_stride;
};

// All rows are contiguous. The scale and the bias are the same for each, unless the kernel was
// asked for with `by_rows`. It may change the accumulators.
using PostOpsKernel = void (*)(const PostOps&, const Matrices& out, const Tile&);

MYOPS_DECLARE_PER_ISA(StoreKernel store_kernel(DType out, DType self, int acc_bytes))
MYOPS_DECLARE_PER_ISA(PostOpsKernel post_ops_kernel(DType out, const PostOps&, bool by_rows))

namespace cpu {

// Where the output pixels of a convolution lie in its result and its residual, if no stride can say
// that. The matrices' stride along the pixels is that within a line.
struct Placement : Lattice {
  bool is_of_rows;  // or else of the columns
};

class Epilogue {
 public:
  Epilogue(const Product& product, bool conj_acc, int acc_bytes);
  Epilogue(const Matrices& out, const PostOps& post_ops, const Placement* placement = nullptr);

  // May change the accumulators.
  MYOPS_INLINE void apply(const Tile& tile) const {
    if (post_ops_kernel_ && !placement_) return post_ops_kernel_(post_ops_, out, tile);
    placement_ ? apply_by_lines(tile) : write(tile, 0);
  }

  // Gives every result what follows from a sum of no terms.
  void apply_to_zeros(int64_t batches, int64_t m, int64_t n) const;

  // Whether the accumulators, plus rows of `self` if beta is 1, already are the result.
  bool only_adds_rows() const {
    const bool adds_rows =
        scaling.beta.is_one() && self.dtype == out.dtype && self.col_stride == 1 && !self.conj;
    return element_size(out.dtype) == acc_bytes_ && out.col_stride == 1 && scaling.alpha.is_one() &&
           !scaling.conj_acc && !has_post_ops_ && (scaling.beta.is_zero() || adds_rows);
  }
  bool has_post_ops() const { return has_post_ops_; }

  // Of the first of these columns in each row of `out`, unless they lie apart.
  std::optional<int64_t> offset_of(Range cols) const {
    if (!placement_) return cols.first * out.col_stride;
    if (placement_->is_of_rows) return {};
    const PixelCounter pixel(placement_->axes, cols.first);
    return pixel.left_in_line() < cols.count ? std::nullopt : std::optional(pixel.offset);
  }

  // Of the result and the residual, from `offset` on in each row.
  MYOPS_INLINE void prefetch(int64_t batch, Range rows, int64_t offset, int64_t cols) const {
    for (const Matrices* matrices : {&out, &post_ops_.residual}) {
      if (!matrices->data || matrices->col_stride != 1) continue;
      const int64_t size = element_size(matrices->dtype);
      const char* first = matrices->from(batch, rows.first, offset).data;
      for (int r = 0; r < rows.count; ++r) {
        for (int64_t byte = 0; byte < cols * size; byte += kLineBytes)
          __builtin_prefetch(first + r * matrices->row_stride * size + byte, 1);
      }
    }
  }

  // A bias alone is BLAS's self.
  Matrices out, self;
  Scaling scaling;
  StoreKernel store;

 private:
  void apply_by_lines(const Tile& tile) const;
  // `offset` counts elements of the result and the residual.
  MYOPS_INLINE void write(const Tile& tile, int64_t offset) const {
    if (has_post_ops_)
      return post_ops_kernel_ ? write_further(tile, offset) : write_through_copies(tile, offset);
    const auto [batch, rows, cols, acc, acc_stride] = tile;
    Matrices to = out.from(batch, rows.first, cols.first);
    to.data += offset * element_size(to.dtype);
    store(scaling, to, self.from(batch, rows.first, cols.first), acc, acc_stride, rows.count,
          cols.count);
  }
  void write_further(const Tile& tile, int64_t offset) const;
  void write_through_copies(const Tile& tile, int64_t offset) const;

  PostOps post_ops_;
  bool has_post_ops_ = false;
  PostOpsKernel post_ops_kernel_ = nullptr;  // if it can take every operand where it lies
  const Placement* placement_ = nullptr;
  int acc_bytes_;
};

}  // namespace cpu
}  // namespace myops
