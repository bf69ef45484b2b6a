// A folded convolution without unfolding. With the channels last, a row of a window is one run in
// memory, and the windows of a line lie a stride apart: the tiles read them as rows of A. A task
// takes some lines of the result, and first copies their input if that needs padding.
#include <algorithm>
#include <cstring>
#include <vector>

#include "cpu/convolution/correlation.h"
#include "cpu/gemm/kernel_table.h"
#include "cpu/scratch.h"

namespace myops::cpu {
namespace {

constexpr int kY = 3, kX = 4;  // in a Volume

// Shorter runs would not repay the trip that the sums make between them.
constexpr int64_t kLeastRun = 96;
// Fewer places in a line leave the tiles so low that unfolding is quicker.
constexpr int64_t kLeastWidth = 12;

// Sizes count bytes, unless they count lines, pixels or channels.
class Lines {
 public:
  Lines(const Convolution& job, const PlannedProduct& p)
      : job_(job),
        p_(p),
        kernels_(*kernels_reading(*job.packed)),
        down_(job.windows[1]),
        across_(job.windows[2]),
        size_(element_size(job.dtype)),
        height_(job.out.sizes[kY]),
        width_(job.out.sizes[kX]),
        taps_(job.weight.sizes[kY]),
        pixel_(job.input.sizes[1] * size_),
        run_(job.weight.sizes[kX] * job.input.sizes[1]),
        copies_(down_.padding || across_.padding || job.input.strides[kX] * size_ != pixel_),
        line_(copies_ ? (job.input.sizes[kX] + 2 * across_.padding) * pixel_
                      : job.input.strides[kY] * size_),
        sum_row_(kernels_.tile_cols * size_) {}

  void run() const {
    const int threads = p_.threads();
    const int64_t lines = job_.out.sizes[0] * height_, panels = ceil_div(p_.n, kernels_.tile_cols);
    // A task's input and sums stay in L2.
    const int64_t per_line =
        std::min(down_.stride, taps_) * job_.input.sizes[kX] * pixel_ + width_ * sum_row_;
    int64_t bands = ceil_div(lines, std::max<int64_t>(cache_bytes(2) / 2 / per_line, 1));
    // The threads share out the larger of the weight and the input.
    const bool splits_filters = p_.k * p_.n > p_.m * job_.input.sizes[1] && panels % threads == 0;
    const int64_t parts = splits_filters ? threads : 1;
    bands = std::min(lines, splits_filters ? bands : round_up(bands, threads));
    const int64_t most_lines = ceil_div(lines, bands), sum_bytes = most_lines * width_ * sum_row_;
    const int64_t images = std::min(most_lines, ceil_div(most_lines, height_) + 1);
    const int64_t copied =
        copies_ ? (most_lines - images) * down_.stride + images * std::max(taps_, down_.stride) : 0;
    const Scratch scratch(threads, sum_bytes + copied * line_);
    parallel_tasks(bands * parts, threads, [&](int64_t task, int worker) {
      const int64_t band = task / parts, part = task % parts, first = lines * band / bands;
      char* const sums = scratch.of(worker);
      const auto starts = starts_of({first, lines * (band + 1) / bands - first}, sums + sum_bytes);
      for (int64_t panel = panels * part / parts; panel < panels * (part + 1) / parts; ++panel)
        multiply(starts, first * width_, panel * kernels_.tile_cols, sums);
    });
  }

 private:
  // Where the first window of each line starts.
  std::vector<const char*> starts_of(Range lines, char* room) const {
    std::vector<const char*> starts;
    for (int64_t line = lines.first, held = 0; line < lines.first + lines.count; ++line) {
      const char* const image = job_.input.data + line / height_ * job_.input.strides[0] * size_;
      const int64_t top = line % height_ * down_.stride - down_.padding;
      if (!copies_) {
        starts.push_back(image + top * line_);
        continue;
      }
      const bool continues = line > lines.first && line % height_;
      for (int64_t y = continues ? std::max(held, top) : top; y < top + taps_; ++y, room += line_)
        copy_line(room, image, y);
      held = top + taps_;
      starts.push_back(room - taps_ * line_);
    }
    return starts;
  }

  void copy_line(char* to, const char* image, int64_t y) const {
    const Volume& input = job_.input;
    if (y < 0 || y >= input.sizes[kY]) return void(std::memset(to, 0, line_));
    const int64_t margin = across_.padding * pixel_, step = input.strides[kX] * size_;
    const char* const from = image + y * input.strides[kY] * size_;
    std::memset(to, 0, margin), std::memset(to + line_ - margin, 0, margin);
    if (step == pixel_) return void(std::memcpy(to + margin, from, line_ - 2 * margin));
    for (int64_t x = 0; x < input.sizes[kX]; ++x)
      std::memcpy(to + margin + x * pixel_, from + x * step, pixel_);
  }

  // Of one panel.
  void multiply(const std::vector<const char*>& starts, int64_t first_place, int64_t col,
                char* sums) const {
    const int cols = job_.packed->width_at(col), tiles = ceil_div(width_, kernels_.tile_rows);
    const int low = width_ / tiles, higher = width_ % tiles;
    const int64_t a_stride = across_.stride * pixel_, b_stride = cols * size_;
    // Slices that stay in L1 are the quickest. Each adds a rounding, so no cache's size decides
    // them.
    const int64_t depth = round_up(ceil_div(run_, ceil_div(run_, kRunLength)), 16);
    const char* b = job_.packed->data + job_.packed->offset_of(col);
    for (int64_t tap = 0; tap < taps_; ++tap) {
      for (int64_t at = 0; at < run_; at += depth) {
        const int count = std::min(depth, run_ - at);
        const bool is_first = tap == 0 && at == 0, is_last = tap + 1 == taps_ && at + count == run_;
        const int64_t bytes = count * b_stride;
        Prefetch next = Prefetch::of({b + bytes, depth * b_stride, 1, 0}, tiles * starts.size());
        int64_t place = 0;
        for (const char* start : starts) {
          const char* a = start + tap * line_ + at * size_;
          for (int i = 0, rows; i < tiles; ++i, place += rows, a += rows * a_stride) {
            rows = low + (i < higher);
            char* const own = sums + place * sum_row_;
            if (is_last) p_.prefetch_result(0, {first_place + place, rows}, col, cols);
            kernels_.tile(rows, cols, count, {a, b, a_stride, b_stride},
                          {is_first ? nullptr : own, own, sum_row_, nullptr, 0}, next);
            if (is_last)
              p_.finish(0, first_place + place, col, own, kernels_.tile_cols, rows, cols);
          }
        }
        b += bytes;
      }
    }
  }

  const Convolution& job_;
  const PlannedProduct& p_;
  const BlockedKernels& kernels_;
  const Window down_, across_;
  const int64_t size_, height_, width_, taps_, pixel_;
  const int64_t run_;  // values in a row of a window
  const bool copies_;
  const int64_t line_, sum_row_;
};

}  // namespace

bool correlate_by_lines(const Correlation& own) {
  const Convolution& job = own.job;
  if (!job.is_folded || !job.packed || job.dtype != computed(job.dtype) ||
      job.input.strides[1] != 1)
    return false;
  bool is_plain_product = true;
  for (int dim : {kY, kX}) {
    const Window& window = job.windows[dim - 2];
    if (window.dilation != 1 || window.padding >= job.weight.sizes[dim]) return false;
    is_plain_product &= window.stride == 1 && job.weight.sizes[dim] == 1;
  }
  if (is_plain_product || job.weight.sizes[kX] * job.input.sizes[1] < kLeastRun ||
      job.out.sizes[kX] < kLeastWidth)
    return false;
  Correlation::Epilogue epilogue;
  Lines(job, own.product(epilogue, /*is_transposed=*/false)).run();
  return true;
}

}  // namespace myops::cpu
