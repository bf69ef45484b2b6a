// The driver of sum, mean and var, for any axes and strides.
//
// A row is cut into pieces, whose summaries merge into those of stretches, and those into its
// total. The cuts follow from the layout alone, so threads may share out the stretches.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include "cpu/pointwise/staging.h"
#include "cpu/rows/kernels.h"
#include "cpu/rows/rows.h"
#include "cpu/runtime/parallel.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

struct Cuts {
  int64_t piece;  // elements of a row: a variance may read them twice
  int64_t rows;   // of a bundle, whose summaries share L1
};
constexpr Cuts kAlong{4 << 10, 128}, kAcross{256, 1024};
constexpr int64_t kStretchElements = 64 << 10;  // beside which storing a summary costs little
constexpr int64_t kLeastShareBytes = 512;       // of a thread that takes some rows across
constexpr int64_t kCachedElements = 4 << 10;    // of a bundle that is staged, or may be read twice
constexpr int64_t kElementsPerThread = 24 << 10;  // of a plain sum: about what waking one costs

constexpr int kTasksPerThread = 2;  // from which an uneven share begins not to matter

static_assert(kStretchElements / kAlong.piece <= padded(1));

struct Offsets {
  int64_t in = 0, out = 0;
};

// Of element `index` of all axes but the first.
Offsets offsets_of(const Axis* axes, int count, int64_t index) {
  Offsets offsets;
  for (int d = 1; d < count; ++d) {
    const int64_t own = d + 1 == count ? index : index % axes[d].size;
    offsets.in += own * axes[d].stride, offsets.out += own * axes[d].out_stride;
    if (d + 1 < count) index /= axes[d].size;
  }
  return offsets;
}

int64_t product_after_first(const Axis* axes, int count) {
  int64_t product = 1;
  for (int d = 1; d < count; ++d) product *= axes[d].size;
  return product;
}

class Plan {
 public:
  explicit Plan(const Reduction& job)
      : job_(job), row_(job.reduced[0]), lane_(job.kept[0]), size_(element_size(job.dtype)) {
    is_along_ =
        row_.stride == 1 || lane_.size == 1 || (lane_.stride != 1 && row_.stride <= lane_.stride);
    is_staged_ = (is_along_ ? row_ : lane_).stride != 1;
    kernels_ = MYOPS_FOR_THIS_CPU(reduction_kernels)(
        job.dtype, is_along_ ? Direction::Along : Direction::Across, job.squares.data != nullptr);
    const Cuts& cuts = is_along_ ? kAlong : kAcross;
    piece_ = std::min(cuts.piece, row_.size);
    pieces_per_run_ = ceil_div(row_.size, piece_);
    const int64_t runs = product_after_first(job.reduced, job.reduced_count);
    const int64_t slabs = product_after_first(job.kept, job.kept_count);
    pieces_ = pieces_per_run_ * runs;
    pieces_per_stretch_ =
        std::max<int64_t>(1, kStretchElements / piece_ / (is_along_ ? 1 : lane_.size));
    stretches_ = ceil_div(pieces_, pieces_per_stretch_);
    threads_ = threads_for(static_cast<double>(row_.size) * runs * lane_.size * slabs,
                           kElementsPerThread / (job.squares.data ? 3 : 1));

    const bool is_cached = is_staged_ || (is_along_ && job.squares.data);
    const int64_t most_rows = is_cached ? std::min(cuts.rows, kCachedElements / piece_) : cuts.rows;
    int64_t bundles = ceil_div(lane_.size, most_rows);
    if (is_along_ || stretches_ < threads_ ||
        (stretches_ < 8 * threads_ && lane_.size * size_ >= kLeastShareBytes * threads_) ||
        lane_.size >= cuts.rows * threads_)
      bundles = round_up(bundles, ceil_div(threads_, slabs));
    rows_ = ceil_div(lane_.size, bundles);
    if (!is_along_) rows_ = std::min(padded(rows_), lane_.size);
    bundles_per_slab_ = ceil_div(lane_.size, rows_);
    bundles_ = bundles_per_slab_ * slabs;
    for (int d = 0; d < job.kept_count; ++d) span_ += (job.kept[d].size - 1) * job.kept[d].stride;
    for (int d = 0; d < job.reduced_count; ++d)
      span_ += (job.reduced[d].size - 1) * job.reduced[d].stride;
  }

  void run() {
    const bool splits =
        stretches_ > 1 && bundles_ % threads_ != 0 && bundles_ < 2 * kTasksPerThread * threads_;
    if (splits) stored_.resize(bundles_ * stretches_ * summary_size());
    const Scratch scratch(threads_, kSummaries * summary_size() * sizeof(double) +
                                        scratch_bytes(rows_) +
                                        is_staged_ * staged_elements() * size_);
    pass(scratch);
    if (is_finite_) return;
    // A sum of the largest numbers, or of their squares, fits again after this. Doubles hold any
    // float32's square.
    const bool is_double = job_.dtype == DType::Double;
    if (job_.squares.data && job_.dtype == DType::Float) return;
    scale_ = !job_.squares.data ? 0x1p-64 : is_double ? 0x1p-545 : 0x1p-70;
    pass(scratch);
  }

 private:
  enum Summary { kTotal, kStretch, kPiece, kSummaries };

  struct Worker {
    int64_t rows;
    Offsets offsets;
    char* scratch;
  };

  int64_t summary_size() const { return kSummaryArrays * padded(rows_); }
  int64_t staged_elements() const { return padded((rows_ + 1) * piece_) + padded(1); }

  double* summary(const Worker& worker, Summary which) const {
    return reinterpret_cast<double*>(worker.scratch) + which * summary_size();
  }

  Worker worker_for(int64_t bundle, char* scratch) const {
    const int64_t slab = bundle / bundles_per_slab_, first = bundle % bundles_per_slab_ * rows_;
    const Offsets offsets = offsets_of(job_.kept, job_.kept_count, slab);
    return {std::min(rows_, lane_.size - first),
            {offsets.in + first * lane_.stride, offsets.out + first * lane_.out_stride},
            scratch};
  }

  void pass(const Scratch& scratch) {
    if (!stored_.empty()) {
      parallel_ranges(bundles_ * stretches_, threads_, 1, [&](int64_t begin, int64_t end, int own) {
        for (int64_t i = begin; i < end; ++i) {
          const Worker worker = worker_for(i % bundles_, scratch.of(own));
          summarize_stretch(worker, i / bundles_, summary(worker, kStretch));
          std::copy_n(summary(worker, kStretch), summary_size(), &stored_[i * summary_size()]);
        }
      });
    }
    parallel_ranges(bundles_, stored_.empty() ? threads_ : 1, 1,
                    [&](int64_t begin, int64_t end, int own) {
                      for (int64_t i = begin; i < end; ++i)
                        total_up(i, worker_for(i, scratch.of(own)));
                    });
  }

  // The elements of a row before a piece.
  double count_before(int64_t piece) const {
    piece = std::min(piece, pieces_);
    return piece / pieces_per_run_ * row_.size + piece % pieces_per_run_ * piece_;
  }

  void total_up(int64_t bundle, const Worker& worker) {
    const bool are_few = kernels_.add_few && pieces_ == 1 && piece_ <= kMostFewTerms &&
                         !is_staged_ && lane_.out_stride == 1 && job_.sum.dtype == job_.dtype &&
                         scale_ == 1;
    if (are_few) {
      const Bundle few{worker.rows, piece_, row_.stride, span_ - worker.offsets.in, nullptr};
      if (!kernels_.add_few(few, job_.data + worker.offsets.in * size_, job_.sum_divisor,
                            job_.sum.data + worker.offsets.out * size_))
        is_finite_ = false;
      return;
    }
    double* total = nullptr;
    for (int64_t stretch = 0; stretch < stretches_; ++stretch) {
      double* const own = stored_.empty()
                              ? summary(worker, total ? kStretch : kTotal)
                              : &stored_[(stretch * bundles_ + bundle) * summary_size()];
      if (stored_.empty()) summarize_stretch(worker, stretch, own);
      if (total) {
        const double count = count_before(stretch * pieces_per_stretch_);
        kernels_.merge(worker.rows, total, count, own,
                       count_before((stretch + 1) * pieces_per_stretch_) - count);
      } else {
        total = own;
      }
    }
    if (!kernels_.finish(worker.rows, total, job_)) is_finite_ = false;
    write(worker, job_.sum, total, 1);
    write(worker, job_.squares, total + padded(worker.rows), 2);
  }

  void summarize_stretch(const Worker& worker, int64_t stretch, double* total) const {
    const int64_t first = stretch * pieces_per_stretch_,
                  last = std::min(first + pieces_per_stretch_, pieces_);
    double count = 0;
    for (int64_t piece = first, together; piece < last; piece += together) {
      const int64_t run = pieces_per_run_ == 1 ? piece : piece / pieces_per_run_;
      const int64_t position = (piece - run * pieces_per_run_) * piece_;
      const int64_t length = std::min(piece_, row_.size - position);
      const int64_t start = worker.offsets.in + position * row_.stride +
                            offsets_of(job_.reduced, job_.reduced_count, run).in;
      // The whole pieces of a lone row go as one bundle, whose arrays are laid out like its own.
      const bool is_lone = worker.rows == 1 && is_along_ && !is_staged_ && length == kAlong.piece;
      together = is_lone ? std::min(last - piece, (row_.size - position) / piece_) : 1;
      double* const own = count == 0 ? total : summary(worker, kPiece);
      summarize_piece(worker, start, length, together, own);
      for (int64_t i = 0; i < together; ++i, count += length) {
        if (count == 0 && together > 1) std::copy_n(own, summary_size(), summary(worker, kPiece));
        if (count > 0)
          kernels_.merge(worker.rows, total, count, summary(worker, kPiece) + i, length);
      }
    }
  }

  void summarize_piece(const Worker& worker, int64_t start, int64_t length, int64_t together,
                       double* to) const {
    char* const scratch = reinterpret_cast<char*>(summary(worker, kSummaries));
    Bundle bundle{worker.rows, length, (is_along_ ? lane_ : row_).stride, span_ - start, scratch};
    if (together > 1) bundle.rows = together, bundle.stride = length;
    char* data = const_cast<char*>(job_.data) + start * size_;
    if (is_staged_) {
      char* const buffer = scratch + scratch_bytes(rows_);
      const int64_t lines = is_along_ ? worker.rows : length,
                    each = is_along_ ? length : worker.rows;
      // An odd stride, since the kernel would take a round one as a reason for another order.
      const int64_t stride = is_along_ ? each : each | 1;
      MYOPS_FOR_THIS_CPU(copy_kernel)(size_)(
          {buffer, stride * size_, size_},
          {data, bundle.stride * size_, (is_along_ ? row_ : lane_).stride * size_}, lines, each);
      bundle.stride = stride, bundle.readable = staged_elements(), data = buffer;
    }
    kernels_.summarize(bundle, data, scale_, to);
  }

  // The results grow with this `power` of the scale. A scaled pass mends only what is not finite.
  void write(const Worker& worker, const Values& to, double* results, int power) const {
    if (!to.data) return;
    Operand out;
    out.dtype = to.dtype;
    const int64_t size = element_size(to.dtype);
    const Block block{to.data + worker.offsets.out * size, 0, lane_.out_stride * size};
    char* const spare = reinterpret_cast<char*>(summary(worker, kPiece));
    if (scale_ != 1) {
      double* const earlier = summary(worker, kStretch);
      stage_in(reinterpret_cast<char*>(earlier), DType::Double, out, block, 1, worker.rows,
               {spare, spare});
      for (int64_t i = 0; i < worker.rows; ++i) {
        const double unscaled = results[i] / scale_ / (power == 2 ? scale_ : 1);
        results[i] = std::isfinite(earlier[i]) ? earlier[i] : unscaled;
      }
    }
    stage_out(out, block, reinterpret_cast<char*>(results), DType::Double, to.dtype, 1, worker.rows,
              {spare, spare});
  }

  const Reduction& job_;
  const Axis &row_, &lane_;  // along a piece, and from one row of a bundle to the next
  const int64_t size_;
  bool is_along_, is_staged_;
  ReductionKernels kernels_;
  int64_t piece_, pieces_per_run_, pieces_, pieces_per_stretch_, stretches_;
  int64_t rows_, bundles_per_slab_, bundles_;
  int64_t span_ = 1;
  int threads_;
  std::vector<double> stored_;  // the summary of each stretch, if threads share them out
  double scale_ = 1;
  std::atomic<bool> is_finite_{true};
};

}  // namespace

void reduce(const Reduction& job) {
  Plan(job).run();
}

}  // namespace myops::cpu
