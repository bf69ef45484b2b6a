// A layer's input or addend as a matrix.
#pragma once

#include "ops/common/checks.h"
#include "ops/common/memory.h"
#include "ops/common/product.h"

namespace myops {

// A tensor's leading dimensions as the rows of one matrix. Copies only if strides cannot say that.
class Rows {
 public:
  // The tensor is broadcast to the leading dimensions of `sizes`.
  Rows(const at::Tensor& tensor, at::IntArrayRef sizes) {
    const int64_t dims = sizes.size();
    int64_t rows = 1, row_stride = 0;
    bool is_regular = !tensor.is_neg();
    for (int64_t dim = dims - 2; dim >= 0; rows *= sizes[dim--]) {
      if (sizes[dim] == 1) continue;
      const int64_t stride = broadcast_stride(tensor, dim, dims);
      if (rows == 1) row_stride = stride;
      is_regular &= stride == rows * row_stride;
    }
    const int64_t cols = tensor.dim() == 0 ? 1 : tensor.size(-1);
    matrix_ = {input_data(tensor), *dtype_of(tensor.scalar_type()),         false, 0,
               row_stride,         broadcast_stride(tensor, dims - 1, dims)};
    if (is_regular) return;
    c10::DimVector expanded(sizes);
    expanded.back() = cols;
    copy_ = tensor.expand(expanded).resolve_neg().contiguous();
    matrix_ = matrices_of(copy_.view({rows, cols}), 2);
  }

  operator Matrices() const { return matrix_; }

 private:
  at::Tensor copy_;
  Matrices matrix_;
};

}  // namespace myops
