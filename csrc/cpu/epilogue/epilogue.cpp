#include "cpu/epilogue/epilogue.h"

#include <algorithm>

#include "cpu/gemm/tuning.h"
#include "cpu/runtime/parallel.h"

namespace myops::cpu {
namespace {

constexpr int64_t kRows = 16, kCols = 64;  // of a block on the stack

}  // namespace

Epilogue::Epilogue(const Product& product, bool conj_acc, int acc_bytes)
    : out(product.out),
      self(product.self),
      scaling{product.alpha, product.beta, conj_acc},
      store(MYOPS_FOR_THIS_CPU(store_kernel)(out.dtype, self.dtype, acc_bytes)),
      acc_bytes_(acc_bytes) {}

Epilogue::Epilogue(const Matrices& result, const PostOps& post_ops, const Placement* placement)
    : out(result),
      self(result),
      post_ops_(post_ops),
      placement_(placement),
      acc_bytes_(element_size(computed(out.dtype))) {
  store = MYOPS_FOR_THIS_CPU(store_kernel)(out.dtype, out.dtype, acc_bytes_);
  const auto& [scale, bias, residual, activation, residual_op] = post_ops;
  has_post_ops_ = activation != Activation::None || residual.data || scale.data ||
                  (bias.data && bias.dtype != out.dtype);
  if (!has_post_ops_ && bias.data) self = bias, scaling.beta = kOne;
  const auto is_one_row = [](const Matrices& vector) {
    return !vector.data || (vector.col_stride == 1 && vector.row_stride == 0);
  };
  if (has_post_ops_ && (!placement || placement->is_of_rows) && out.col_stride == 1 &&
      is_one_row(scale) && is_one_row(bias) && (!residual.data || residual.col_stride == 1))
    post_ops_kernel_ = MYOPS_FOR_THIS_CPU(post_ops_kernel)(out.dtype, post_ops, /*by_rows=*/false);
}

void Epilogue::apply_by_lines(const Tile& tile) const {
  const bool is_of_rows = placement_->is_of_rows;
  placement_->each_line(is_of_rows ? tile.rows : tile.cols,
                        [&](int64_t done, const PixelCounter& pixel, int64_t length) {
                          Tile line = tile;
                          (is_of_rows ? line.rows : line.cols) = {0, length};
                          line.acc += done * (is_of_rows ? tile.acc_stride : 1) * acc_bytes_;
                          write(line, pixel.offset);
                        });
}

void Epilogue::write_further(const Tile& tile, int64_t offset) const {
  Matrices to = out;
  PostOps moved = post_ops_;
  to.data += offset * element_size(to.dtype);
  if (moved.residual.data) moved.residual.data += offset * element_size(to.dtype);
  post_ops_kernel_(moved, to, tile);
}

// Each operand is packed into dense rows, a block at a time, for the same kernel.
void Epilogue::write_through_copies(const Tile& tile, int64_t offset) const {
  const DType acc_dtype = computed(out.dtype);
  const PostOpsKernel kernel =
      MYOPS_FOR_THIS_CPU(post_ops_kernel)(acc_dtype, post_ops_, /*by_rows=*/true);
  alignas(kLineBytes) char room[4][kRows * kCols * sizeof(double)];
  for (int64_t row = 0; row < tile.rows.count; row += kRows) {
    for (int64_t col = 0; col < tile.cols.count; col += kCols) {
      const int64_t rows = std::min(kRows, tile.rows.count - row),
                    cols = std::min(kCols, tile.cols.count - col), stride = padded(cols);
      const auto block_of = [&](const Matrices& whole, int64_t further) {
        Matrices block = whole.from(tile.batch, tile.rows.first + row, tile.cols.first + col);
        block.data += further * element_size(whole.dtype);
        return block;
      };
      const auto copied = [&](const Matrices& block, char* to) {
        plain_config(block.dtype).pack_a(to, stride * acc_bytes_, block, rows, cols);
        return Matrices{to, acc_dtype, false, 0, stride, 1};
      };
      std::fill_n(room[0], cols < stride ? rows * stride * acc_bytes_ : 0, 0);
      const Matrices acc = copied(
          Matrices{tile.acc, acc_dtype, false, 0, tile.acc_stride, 1}.from(0, row, col), room[0]);
      PostOps dense = post_ops_;
      if (dense.scale.data) dense.scale = copied(block_of(dense.scale, 0), room[1]);
      if (dense.bias.data) dense.bias = copied(block_of(dense.bias, 0), room[2]);
      if (dense.residual.data) dense.residual = copied(block_of(dense.residual, offset), room[3]);
      kernel(dense, acc, {0, {0, rows}, {0, cols}, acc.data, stride});
      const Matrices to = block_of(out, offset);
      store({}, to, to, acc.data, stride, rows, cols);
    }
  }
}

void Epilogue::apply_to_zeros(int64_t batches, int64_t m, int64_t n) const {
  const int64_t blocks = ceil_div(m, kRows);
  const int threads = tuning::threads_for_gemm(batches, m, n, 0, acc_bytes_);
  parallel_tasks(batches * blocks, threads, [&](int64_t task, int) {
    const int64_t row = task % blocks * kRows;
    alignas(kLineBytes) char acc[kRows * kCols * sizeof(double)] = {};
    for (int64_t col = 0; col < n; col += kCols) {
      if (has_post_ops_) std::fill_n(acc, sizeof acc, 0);
      apply({task / blocks,
             {row, std::min(kRows, m - row)},
             {col, std::min(kCols, n - col)},
             acc,
             kCols});
    }
  });
}

}  // namespace myops::cpu
