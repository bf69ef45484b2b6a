// Cuts a function of rows into bundles that stay in the cache between its passes.
#include "cpu/rows/rows.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "cpu/parallel.h"
#include "cpu/pointwise/kernels.h"
#include "cpu/rows/kernels.h"
#include "cpu/scratch.h"

namespace myops::cpu {
namespace {

constexpr int64_t kBundleBytes = 8 << 10;  // of each operand along rows: all share L1
constexpr int64_t kMostRowsAlong = 128;    // beside which a kernel's set-up no longer counts
// Across rows a bundle shares L2, but reads runs that are long enough for the prefetchers.
constexpr int64_t kAcrossBytes = 128 << 10, kLeastRunBytes = 512, kMostRunBytes = 2048;
constexpr int64_t kElementsPerThread = 8 << 10;  // some 3 µs, which is what waking one costs

// The gradients of a norm's parameters are summed in slabs of rows, which follow from the sizes
// alone. A slab is deep enough to repay its totals, and a bundle to repay a pass over them.
constexpr int64_t kMostSlabs = 64, kLeastSlabRows = 32, kLeastBackwardRows = 8;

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
        is_along_(job.inner == 1),
        is_backward_(job.function == RowFunction::LayerNormBackward),
        threads_(threads_for(job.outer * job.length * job.inner, kElementsPerThread)) {
    const auto find = job.function < RowFunction::LayerNorm ? MYOPS_FOR_THIS_CPU(softmax_kernel)
                                                            : MYOPS_FOR_THIS_CPU(norm_kernel);
    kernel_ = find(job.function, job.dtype, is_along_ ? Direction::Along : Direction::Across);
    const int64_t all = job.outer * job.inner;
    slab_rows_ = !is_along_                               ? job.inner
                 : job.function == RowFunction::GroupNorm ? job.channels
                                                          : all;
    if (is_backward_ && (job.weight_gradient.data || job.bias_gradient.data)) {
      slab_rows_ =
          round_up(std::max(kLeastSlabRows, ceil_div(all, kMostSlabs)), kLeastBackwardRows);
      gradients_.resize(ceil_div(all, slab_rows_) * gradient_totals());
    }
    slabs_ = ceil_div(all, slab_rows_);
    rows_ = rows_per_bundle();
  }

  void run() {
    const int64_t parameters =
        job_.function == RowFunction::GroupNorm ? job_.channels : job_.length;
    const auto is_narrow = [&](const Values& own) { return own.data && own.dtype != wide_; };
    const int64_t parameter_bytes =
        is_narrow(job_.weight) || is_narrow(job_.bias) ? padded(parameters) * sizeof(float) : 0;
    const bool keeps = job_.function == RowFunction::Softmax && job_.dtype != wide_;
    const int64_t own_bytes = 2 * statistic_bytes() + scratch_bytes(rows_) +
                              (keeps ? padded(rows_ * job_.length) * sizeof(float) : 0);
    const Scratch scratch(threads_, own_bytes + 2 * parameter_bytes);
    const auto widened = [&](const Values& own, int place) {
      if (!is_narrow(own)) return own.data;
      char* const copy = scratch.of(0) + own_bytes + place * parameter_bytes;
      convert(copy, wide_, own.data, own.dtype, parameters);
      return copy;
    };
    weight_ = widened(job_.weight, 0);
    bias_ = widened(job_.bias, 1);

    const int64_t per_slab = ceil_div(slab_rows_, rows_);
    parallel_ranges(slabs_ * per_slab, threads_, gradients_.empty() ? 1 : per_slab,
                    [&](int64_t begin, int64_t end, int worker) {
                      for (int64_t i = begin; i < end; ++i)
                        run_bundle(i / per_slab, i % per_slab * rows_, scratch.of(worker));
                    });
    if (!gradients_.empty()) write_gradients();
  }

 private:
  int64_t rows_per_bundle() const {
    const int64_t row_bytes = job_.length * element_size(wide_);
    int64_t rows = is_along_ ? std::clamp<int64_t>(kBundleBytes / row_bytes, 1, kMostRowsAlong)
                             : std::clamp(kAcrossBytes / row_bytes, kLeastRunBytes / size_,
                                          kMostRunBytes / size_);
    if (!gradients_.empty()) return std::min(round_up(rows, kLeastBackwardRows), slab_rows_);
    // Equal bundles, and enough of them for the threads.
    const int64_t bundles = std::max(ceil_div(slab_rows_, rows), ceil_div(threads_, slabs_));
    rows = ceil_div(slab_rows_, bundles);
    return std::min(round_up(is_along_ ? rows : padded(rows), job_.channels_per_group), slab_rows_);
  }

  int64_t statistic_bytes() const { return padded(rows_) * sizeof(double); }
  int64_t gradient_totals() const { return 4 * padded(job_.length); }

  void run_bundle(int64_t slab, int64_t first, char* scratch) {
    const int64_t row = slab * slab_rows_ + first;
    const int64_t rows = std::min({rows_, slab_rows_ - first, job_.outer * job_.inner - row});
    if (rows <= 0) return;
    const int64_t start = is_along_ ? row * job_.length : slab * job_.length * job_.inner + first;
    const auto moved = [](auto* data, int64_t bytes) { return data ? data + bytes : nullptr; };
    const int64_t channel_bytes =
        job_.function == RowFunction::GroupNorm ? first * element_size(wide_) : 0;
    const RowOperands operands{
        moved(job_.out, start * size_),
        {job_.inputs[0] + start * size_, moved(job_.inputs[1], start * size_)},
        moved(weight_, channel_bytes),
        moved(bias_, channel_bytes),
        scratch,
        scratch + statistic_bytes(),
        job_.eps,
        job_.channels_per_group,
        gradients_.empty() ? nullptr : &gradients_[slab * gradient_totals()]};
    if (is_backward_) {
      read_statistic(operands.mean, job_.mean, row, rows);
      read_statistic(operands.rstd, job_.rstd, row, rows);
    }
    kernel_({rows, job_.length, is_along_ ? job_.length : job_.inner,
             job_.outer * job_.length * job_.inner - start, scratch + 2 * statistic_bytes()},
            operands);
    if (!is_backward_) {
      write_statistic(job_.mean, operands.mean, row, rows);
      write_statistic(job_.rstd, operands.rstd, row, rows);
    }
  }

  void read_statistic(char* to, const Values& from, int64_t row, int64_t rows) const {
    convert(to, wide_, from.data + row * element_size(from.dtype), from.dtype, rows);
  }

  // The rows of a group all have its value.
  void write_statistic(const Values& to, char* from, int64_t row, int64_t rows) const {
    if (!to.data) return;
    const int64_t group = job_.channels_per_group, size = element_size(wide_);
    if (group > 1) {
      row /= group, rows /= group;
      for (int64_t i = 1; i < rows; ++i)
        std::memcpy(from + i * size, from + i * group * size, size);
    }
    convert(to.data + row * element_size(to.dtype), to.dtype, from, wide_, rows);
  }

  void write_gradients() {
    const int64_t length = job_.length, half = padded(length);
    const ReductionKernels sums =
        MYOPS_FOR_THIS_CPU(reduction_kernels)(DType::Double, Direction::Across, false);
    double* total = gradients_.data();
    for (const Values& to : {job_.weight_gradient, job_.bias_gradient}) {
      if (to.data) {
        for (int64_t slab = 1; slab < slabs_; ++slab)
          sums.merge(length, total, 0, total + slab * gradient_totals(), 0);
        for (int64_t i = 0; i < length; ++i) {
          if (total[half + i] == total[half + i]) total[i] += total[half + i];
        }
        convert(to.data, to.dtype, reinterpret_cast<char*>(total), DType::Double, length);
      }
      total += 2 * half;
    }
  }

  const RowJob& job_;
  const DType wide_;
  const int size_;
  const bool is_along_, is_backward_;
  const int threads_;
  RowKernel kernel_;
  int64_t slab_rows_, slabs_, rows_;  // no bundle has rows of two slabs
  const char *weight_, *bias_;
  std::vector<double> gradients_;
};

}  // namespace

void map_rows(const RowJob& job) {
  Plan(job).run();
}

}  // namespace myops::cpu
