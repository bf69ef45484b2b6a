// Cuts a function of rows into bundles that stay in the cache between its passes.
#include "cpu/rows/rows.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "cpu/pointwise/kernels.h"
#include "cpu/rows/kernels.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/scratch.h"
#include "cpu/ukernels/config.h"

namespace myops::cpu {
namespace {

constexpr int64_t kBundleBytes = 8 << 10;  // of each operand along rows: all share L1
constexpr int64_t kMostRowsAlong = 128;    // beside which a kernel's set-up no longer counts
// Across rows a bundle shares L2, but reads runs that are long enough for the prefetchers.
constexpr int64_t kAcrossBytes = 128 << 10, kLeastRunBytes = 512, kMostRunBytes = 2048;

// The gradients of a norm's parameters are summed in slabs of rows, which follow from the sizes
// alone. Threads need several, but each must repay its totals.
constexpr int64_t kMostSlabs = 64, kFewSlabs = 8, kLeastSlabRows = 8, kUsualSlabRows = 64;
constexpr int64_t kRowsPerCarry = 32;

void convert(char* to, DType to_dtype, const char* from, DType from_dtype, int64_t count) {
  if (to_dtype == from_dtype) {
    std::memcpy(to, from, count * element_size(to_dtype));
  } else {
    MYOPS_FOR_THIS_CPU(convert_kernel)(to_dtype, from_dtype)(to, from, count);
  }
}

class Plan {
 public:
  explicit Plan(const RowJob& job)
      : job_(job),
        wide_(computed(job.dtype)),
        size_(element_size(job.dtype)),
        wide_size_(element_size(wide_)),
        is_along_(job.inner == 1),
        is_grouped_(job.function == RowFunction::GroupNorm),
        is_backward_(job.function == RowFunction::LayerNormBackward),
        pooled_(is_along_ ? 1 : job.channels_per_group),
        all_rows_(job.outer * job.inner),
        threads_(threads_for(all_rows_ * job.length, kRowElementsPerThread)) {
    const auto find = job.function < RowFunction::LayerNorm ? MYOPS_FOR_THIS_CPU(softmax_kernel)
                                                            : MYOPS_FOR_THIS_CPU(norm_kernel);
    kernel_ = find(job.function, job.dtype, is_along_ ? Direction::Along : Direction::Across);
    slab_rows_ = !is_along_    ? job.inner
                 : is_grouped_ ? job.channels / job.channels_per_group
                               : all_rows_;
    if (job.weight_gradient.data || job.bias_gradient.data) {
      const int64_t least = std::clamp(all_rows_ / kFewSlabs, kLeastSlabRows, kUsualSlabRows);
      slab_rows_ = ceil_div(all_rows_, std::min(ceil_div(all_rows_, least), kMostSlabs));
      gradient_count_ = 2 * padded(job.length);
    }
    slabs_ = ceil_div(all_rows_, slab_rows_);
    totals_.resize(slabs_ * gradient_count_);
    rows_ = rows_per_bundle();
  }

  void run() {
    const int64_t parameter_bytes = job_.function < RowFunction::LayerNorm
                                        ? 0
                                        : (padded(parameters()) + padded(1)) * wide_size_;
    const bool keeps = job_.function == RowFunction::Softmax && job_.dtype != wide_;
    const int64_t own_bytes =
        kernel_offset() + scratch_bytes(rows_) + keeps * padded(rows_ * job_.length) * wide_size_;
    const Scratch scratch(threads_, own_bytes + 2 * parameter_bytes);
    weight_ = widened(job_.weight, 1, scratch.of(0) + own_bytes);
    bias_ = is_backward_ ? nullptr
                         : widened(job_.bias, -0.0, scratch.of(0) + own_bytes + parameter_bytes);

    const int64_t per_slab = ceil_div(slab_rows_, rows_);
    parallel_ranges(slabs_ * per_slab, threads_, gradient_count_ ? per_slab : 1,
                    [&](int64_t begin, int64_t end, int worker) {
                      std::memset(scratch.of(worker), 0, gradient_count_ * wide_size_);
                      int64_t slab = begin / per_slab, first = begin % per_slab * rows_;
                      for (int64_t i = begin; i < end; ++i) {
                        run_bundle(slab, first, scratch.of(worker));
                        if ((first += rows_) >= slab_rows_) first = 0, ++slab;
                      }
                    });
    if (gradient_count_) write_gradients();
  }

 private:
  int64_t rows_per_bundle() const {
    const int64_t row_bytes = job_.length * wide_size_;
    int64_t rows = is_along_ ? std::clamp<int64_t>(kBundleBytes / row_bytes, 1, kMostRowsAlong)
                             : std::clamp(kAcrossBytes / row_bytes, kLeastRunBytes / size_,
                                          kMostRunBytes / size_);
    if (gradient_count_) return std::min(rows, kRowsPerCarry);
    // Equal bundles, and enough of them for the threads.
    rows = ceil_div(slab_rows_, std::max(ceil_div(slab_rows_, rows), ceil_div(threads_, slabs_)));
    return std::min(is_along_ ? rows : round_up(padded(rows), pooled_), slab_rows_);
  }

  int64_t parameters() const { return is_grouped_ ? job_.channels : job_.length; }

  // group_norm's kernels read whole vectors of both parameters, and backward needs a weight.
  const char* widened(const Values& own, double otherwise, char* copy) const {
    if (own.data ? own.dtype == wide_ && is_along_ : !is_grouped_ && !is_backward_) return own.data;
    if (own.data) {
      convert(copy, wide_, own.data, own.dtype, parameters());
    } else if (wide_ == DType::Float) {
      std::fill_n(reinterpret_cast<float*>(copy), parameters(), otherwise);
    } else {
      std::fill_n(reinterpret_cast<double*>(copy), parameters(), otherwise);
    }
    return copy;
  }

  // A worker's scratch has the parameters' gradients, the mean and rstd, and then the kernel's own.
  int64_t statistic_offset(int which) const {
    return gradient_count_ * wide_size_ + which * padded(rows_) * wide_size_;
  }
  int64_t kernel_offset() const { return statistic_offset(2); }

  void run_bundle(int64_t slab, int64_t first, char* scratch) {
    const int64_t row = slab * slab_rows_ + first;
    const int64_t left = std::min(slab_rows_ - first, all_rows_ - row),
                  rows = std::min(rows_, left);
    if (rows <= 0) return;
    const int64_t start = is_along_ ? row * job_.length : slab * job_.length * job_.inner + first;
    const auto moved = [](auto* data, int64_t bytes) { return data ? data + bytes : nullptr; };
    const int64_t channel = !is_grouped_ ? 0 : is_along_ ? first * job_.channels_per_group : first;
    const RowOperands operands{
        moved(job_.out, start * size_),
        {job_.inputs[0] + start * size_, moved(job_.inputs[1], start * size_)},
        moved(weight_, channel * wide_size_),
        moved(bias_, channel * wide_size_),
        scratch + statistic_offset(0),
        scratch + statistic_offset(1),
        gradient_count_ ? scratch : nullptr,
        job_.eps,
        job_.channels_per_group};
    if (is_backward_) {
      read_statistic(operands.mean, job_.mean, row, rows);
      read_statistic(operands.rstd, job_.rstd, row, rows);
    }
    kernel_({rows, job_.length, is_along_ ? job_.length : job_.inner,
             all_rows_ * job_.length - start, scratch + kernel_offset()},
            operands);
    if (!is_backward_) {
      write_statistic(job_.mean, operands.mean, row, rows);
      write_statistic(job_.rstd, operands.rstd, row, rows);
    } else if (gradient_count_ && (rows == left || first % kRowsPerCarry + rows >= kRowsPerCarry)) {
      MYOPS_FOR_THIS_CPU(carry_to_doubles)(&totals_[slab * gradient_count_], scratch, wide_,
                                           gradient_count_, false);
    }
  }

  void read_statistic(char* to, const Values& from, int64_t row, int64_t rows) const {
    convert(to, wide_, from.data + row * element_size(from.dtype), from.dtype, rows);
  }

  // Pooled rows all have their group's value.
  void write_statistic(const Values& to, char* from, int64_t row, int64_t rows) const {
    if (!to.data) return;
    if (pooled_ > 1) {
      row /= pooled_, rows /= pooled_;
      for (int64_t i = 1; i < rows; ++i)
        std::memcpy(from + i * wide_size_, from + i * pooled_ * wide_size_, wide_size_);
    }
    convert(to.data + row * element_size(to.dtype), to.dtype, from, wide_, rows);
  }

  void write_gradients() {
    for (int64_t slab = 1; slab < slabs_; ++slab)
      MYOPS_FOR_THIS_CPU(carry_to_doubles)(totals_.data(), &totals_[slab * gradient_count_],
                                           DType::Double, gradient_count_, false);
    const double* total = totals_.data();
    for (const Values& to : {job_.weight_gradient, job_.bias_gradient}) {
      if (to.data)
        convert(to.data, to.dtype, reinterpret_cast<const char*>(total), DType::Double,
                job_.length);
      total += padded(job_.length);
    }
  }

  const RowJob& job_;
  const DType wide_;
  const int size_, wide_size_;
  const bool is_along_, is_grouped_, is_backward_;
  const int64_t pooled_, all_rows_;
  const int threads_;
  RowKernel kernel_;
  int64_t slab_rows_, slabs_, rows_;  // no bundle has rows of two slabs
  const char *weight_, *bias_;
  int64_t gradient_count_ = 0;
  std::vector<double> totals_;  // of each slab's gradients
};

}  // namespace

void map_rows(const RowJob& job) {
  Plan(job).run();
}

}  // namespace myops::cpu
