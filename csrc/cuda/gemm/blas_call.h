// A product as a column-major BLAS takes it.
#pragma once

#include <climits>
#include <optional>

#include "core/product.h"

namespace myops::cuda {

enum class BlasOp : uint8_t { Plain, Transposed, Adjoint };

struct BlasMatrices {
  char* data;
  DType dtype;
  BlasOp op;
  int leading;  // elements from one stored column to the next
  int64_t batch_stride;
};

// c = alpha op(a) op(b) + beta c for each batch, summed in the computed type of the factors.
struct BlasCall {
  BlasMatrices a, b, c;
  int m, n, k, batches;
  Number alpha, beta;
};

// Nothing if BLAS cannot read `rows` x `cols` matrices with these strides.
inline std::optional<BlasMatrices> as_blas(const Matrices& x, int64_t rows, int64_t cols) {
  for (const bool is_transposed : {false, true}) {
    const int64_t height = is_transposed ? cols : rows, width = is_transposed ? rows : cols;
    const int64_t step = is_transposed ? x.col_stride : x.row_stride;
    const int64_t leading = width == 1 ? height : is_transposed ? x.row_stride : x.col_stride;
    if ((height > 1 && step != 1) || leading < height || leading > INT_MAX ||
        (x.conj && !is_transposed))
      continue;
    const BlasOp op = x.conj ? BlasOp::Adjoint : is_transposed ? BlasOp::Transposed : BlasOp::Plain;
    return BlasMatrices{x.data, x.dtype, op, static_cast<int>(leading), x.batch_stride};
  }
  return std::nullopt;
}

}  // namespace myops::cuda
