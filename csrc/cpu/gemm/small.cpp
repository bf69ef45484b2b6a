// The small driver takes a chunk at a time: several matrices, some rows of one, or a part of a row.
#include <algorithm>
#include <cstring>

#include "cpu/gemm/drivers.h"
#include "cpu/pointwise/kernels.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

bool is_dense(const Matrices& matrices, const Product& p) {
  return matrices.col_stride == 1 && (p.m == 1 || matrices.row_stride == p.n) &&
         (p.batches == 1 || matrices.batch_stride == p.m * p.n);
}

struct Chunk {
  int64_t batch, row, col;
  int64_t batches, rows, cols;

  int64_t size() const { return batches * rows * cols; }
};

class SmallProduct {
 public:
  SmallProduct(const Product& p, const Epilogue& epilogue, const GemmConfig& config)
      : p_(p),
        epilogue_(epilogue),
        config_(config),
        kernels_(*MYOPS_FOR_THIS_CPU(small_kernels)(p.a.dtype)),
        is_narrow_(element_size(p.a.dtype) < config.acc_bytes),
        stages_b_(is_narrow_ || (kernels_.stage && p.b.col_stride != 1)),
        overrun_(kernels_.overrun(p.n)),
        is_out_dense_(is_dense(p.out, p)) {
    // In 32 bits, which some processors divide several times as fast.
    const uint32_t capacity = uint32_t{tuning::kChunkBytes} / config.acc_bytes;
    const uint32_t cols = std::min<int64_t>(p.n, capacity), depth = p.k;
    const uint32_t row_size = std::max(cols, is_narrow_ ? depth : 0);
    const uint32_t rows = std::min<int64_t>(p.m, capacity / row_size);
    matrices_ = std::max(1u, capacity / std::max(rows * row_size, depth * cols));
    most_ = {0, 0, 0, rows == p.m && cols == p.n ? std::min(matrices_, p.batches) : 1, rows, cols};
    if (cols < p.n) col_parts_ = ceil_div(p.n, cols);
    if (rows < p.m) row_parts_ = ceil_div(p.m, rows);
    repeats_self_ = most_.batches > 1 && is_out_dense_ && p.self.batch_stride == 0 && !p.self.conj;
    // An odd count of lines keeps the buffers out of each other's cache sets.
    const int64_t largest = std::max(tuning::kChunkBytes, p.k * p.n * config.acc_bytes);
    buffer_bytes_ = ((ceil_div(largest, kLineBytes) + 1) | 1) * kLineBytes;
  }

  int64_t chunks() const { return ceil_div(p_.batches, most_.batches) * row_parts_ * col_parts_; }
  int64_t scratch_bytes() const { return Buffers * buffer_bytes_; }

  void run(int64_t begin, int64_t end, char* scratch) const {
    if (repeats_self_) repeat_self(buffer(scratch, Self));
    // In place, an overrun would overwrite the next row of self.
    const bool adds_self = !p_.beta.is_zero();
    const bool can_add = kernels_.stage && (repeats_self_ || is_dense(p_.self, p_)) &&
                         (overrun_ == 0 || p_.self.data != p_.out.data);
    const bool is_plain = is_out_dense_ && (!adds_self || can_add) && p_.terms == 1 && p_.k > 0 &&
                          epilogue_.only_adds_rows();
    const Chunk last = chunk_at(end - 1);
    for (int64_t index = begin; index < end; ++index) {
      const Chunk chunk = index + 1 == end ? last : chunk_at(index);
      // An overrun may fall only on results that this worker has yet to write.
      const bool has_room =
          offset_of(chunk) + chunk.size() + overrun_ <= offset_of(last) + last.size();
      if (is_plain && has_room) {
        const int64_t offset = offset_of(chunk) * config_.acc_bytes;
        char* self = !adds_self      ? nullptr
                     : repeats_self_ ? buffer(scratch, Self)
                                     : p_.self.data + offset;
        multiply(chunk, p_.out.data + offset, scratch, self);
        continue;
      }
      char* acc = buffer(scratch, Acc);
      if (p_.k == 0) {
        std::memset(acc, 0, chunk.size() * config_.acc_bytes);
      } else if (p_.terms == 1) {
        multiply(chunk, acc, scratch);
      } else {
        add_terms(chunk, acc, scratch);
      }
      finish(chunk, acc, scratch);
    }
  }

 private:
  enum Buffer { Acc, A, B, Self, Slabs = Self, Totals, Buffers = Totals + 2 };

  char* buffer(char* scratch, Buffer which) const { return scratch + which * buffer_bytes_; }

  Chunk chunk_at(int64_t index) const {
    Chunk at{index * most_.batches, 0, 0, 0, 0, 0};
    if (row_parts_ * col_parts_ > 1) {
      at.batch = index / col_parts_ / row_parts_;
      at.row = index / col_parts_ % row_parts_ * most_.rows;
      at.col = index % col_parts_ * most_.cols;
    }
    at.batches = std::min(most_.batches, p_.batches - at.batch);
    at.rows = std::min(most_.rows, p_.m - at.row);
    at.cols = std::min(most_.cols, p_.n - at.col);
    return at;
  }

  int64_t offset_of(const Chunk& at) const { return (at.batch * p_.m + at.row) * p_.n + at.col; }

  Matrices staged(char* to, const Matrices& from, int64_t count, int64_t rows, int64_t cols) const {
    const bool is_shared = from.batch_stride == 0;
    kernels_.stage(to, from, is_shared ? 1 : count, rows, cols);
    const bool is_int32 = is_integral(from.dtype) && config_.acc_bytes == 4;
    return {to,    is_int32 ? DType::Int32 : computed(from.dtype),
            false, is_shared ? 0 : rows * cols,
            cols,  1};
  }

  void multiply(const Chunk& at, char* acc, char* scratch, char* self = nullptr) const {
    Product part;
    part.self.data = self;
    part.batches = at.batches;
    part.m = at.rows;
    part.n = at.cols;
    part.k = p_.k;
    part.a = p_.a.from(at.batch, at.row, 0);
    part.b = p_.b.from(at.batch, 0, 0);
    const int64_t later_matrices = p_.batches * p_.terms - at.batch - at.batches;
    if (is_narrow_) part.a = staged(buffer(scratch, A), part.a, at.batches, at.rows, p_.k);
    if (stages_b_ || later_matrices * p_.b.batch_stride < overrun_)
      part.b = staged(buffer(scratch, B), part.b, at.batches, p_.k, p_.n);
    kernels_.multiply(part, acc);
  }

  // Each term is a run.
  void add_terms(Chunk at, char* acc, char* scratch) const {
    const int64_t size = at.size(), most = std::min<int64_t>(matrices_, kRunsPerSegment);
    for (; at.batch < p_.terms; at.batch += most) {
      at.batches = std::min(most, p_.terms - at.batch);
      multiply(at, buffer(scratch, Slabs), scratch);
      MYOPS_FOR_THIS_CPU(add_slabs)(p_.a.dtype, acc, buffer(scratch, Slabs), at.batches, size);
      config_.carry(buffer(scratch, Totals), acc, size * config_.acc_bytes, at.batch == 0,
                    at.batch + most >= p_.terms);
    }
  }

  // Fills a chunk with the matrix that all batches add.
  void repeat_self(char* to) const {
    const int64_t size = element_size(p_.self.dtype), matrix = p_.m * p_.n * size;
    MYOPS_FOR_THIS_CPU(copy_kernel)(size)(
        {to, p_.n * size, size},
        {p_.self.data, p_.self.row_stride * size, p_.self.col_stride * size}, p_.m, p_.n);
    for (int64_t done = matrix, all = most_.batches * matrix; done < all; done *= 2)
      std::memcpy(to + done, to, std::min(done, all - done));
  }

  void finish(const Chunk& at, char* acc, char* scratch) const {
    if (repeats_self_) {
      const Matrices self{buffer(scratch, Self), p_.self.dtype, false, 0, 0, 1};
      return epilogue_.store(epilogue_.scaling, p_.out.from(at.batch, 0, 0), self, acc, 0, 1,
                             at.size());
    }
    if (is_out_dense_ && is_dense(p_.self, p_))
      return epilogue_.apply({at.batch, {at.row, 1}, {at.col, at.size()}, acc, 0});
    for (int64_t i = 0; i < at.batches; ++i, acc += at.rows * at.cols * config_.acc_bytes)
      epilogue_.apply({at.batch + i, {at.row, at.rows}, {at.col, at.cols}, acc, at.cols});
  }

  const Product& p_;
  const Epilogue& epilogue_;
  const GemmConfig& config_;
  const SmallKernels& kernels_;
  const bool is_narrow_, stages_b_;
  const int overrun_;
  const bool is_out_dense_;
  bool repeats_self_;
  Chunk most_;
  int64_t matrices_;  // that fit the buffers
  int64_t row_parts_ = 1, col_parts_ = 1, buffer_bytes_;
};

}  // namespace

void multiply_small(const Product& p, const Epilogue& epilogue, const GemmConfig& config) {
  const SmallProduct product(p, epilogue, config);
  const int threads =
      tuning::threads_for_gemm(p.batches, p.m, p.n, p.k * p.terms, config.acc_bytes);
  const Scratch scratch(threads, product.scratch_bytes());
  parallel_ranges(product.chunks(), threads, 1, [&](int64_t begin, int64_t end, int worker) {
    product.run(begin, end, scratch.of(worker));
  });
}

}  // namespace myops::cpu
