// Direct convolution with the channels last, without im2col. A row of a window is then one run in
// memory, and the windows of a line lie a stride apart: the tiles read them as rows of A. A task
// takes some tiles of the result, and first copies their input if that needs padding.
#include <algorithm>
#include <cstring>
#include <vector>

#include "cpu/conv/algorithms.h"
#include "cpu/gemm/partition.h"
#include "cpu/runtime/scratch.h"

namespace myops::cpu {
namespace {

constexpr int kY = 3, kX = 4;  // in a Volume

// Shorter runs would not repay the trip that the accumulators make between them.
constexpr int64_t kLeastRun = 96;
// Fewer pixels in a line leave the tiles so low that im2col is quicker.
constexpr int64_t kLeastWidth = 12;

// Sizes count bytes, unless they count lines, pixels or channels.
class Direct {
 public:
  explicit Direct(const Correlation& conv)
      : job_(conv.job),
        weight_(*job_.packed),
        config_(config_for(weight_, job_.dtype)),
        epilogue_(epilogue_of(conv, placement_, /*pixels_are_rows=*/true)),
        down_(job_.windows[1]),
        across_(job_.windows[2]),
        size_(element_size(job_.dtype)),
        height_(job_.out.sizes[kY]),
        width_(job_.out.sizes[kX]),
        taps_(job_.weight.sizes[kY]),
        pixel_(job_.input.sizes[1] * size_),
        run_(job_.weight.sizes[kX] * job_.input.sizes[1]),
        copies_(down_.padding || across_.padding || job_.input.strides[kX] * size_ != pixel_),
        line_(copies_ ? (job_.input.sizes[kX] + 2 * across_.padding) * pixel_
                      : job_.input.strides[kY] * size_),
        tiles_(width_, config_.mr) {}

  void run() const {
    const int64_t lines = job_.out.sizes[0] * height_, tiles = lines * tiles_.count;
    const int64_t tile_rows = tiles_.height(0), nr = config_.nr, panels = ceil_div(weight_.n, nr);
    const int threads = tuning::threads_for_gemm(1, lines * width_, weight_.n, weight_.k, size_);
    // A task's input and accumulators stay in L2.
    const int64_t per_line = std::min(down_.stride, taps_) * job_.input.sizes[kX] * pixel_ +
                             width_ * config_.tile_row_bytes();
    const int64_t fitting = larger(this_cpu.l2_bytes / 2 * tiles_.count / per_line, 1);
    Axis rows{tiles * tile_rows, tile_rows, tiles, ceil_div(tiles, fitting),
              tuning::kWorkPerElement * job_.input.sizes[1] / weight_.k};
    Axis cols{panels * nr, nr, panels, 1, tuning::kWorkPerElement};
    partition(threads, 1, rows, cols);
    const int64_t most_lines = std::min(lines, ceil_div(rows.most(), tile_rows * tiles_.count) + 1);
    const int64_t images = std::min(most_lines, ceil_div(most_lines, height_) + 1);
    const int64_t copied =
        copies_ ? (most_lines - images) * smaller(down_.stride, taps_) + images * taps_ : 0;
    const int64_t acc_bytes = rows.most() * config_.tile_row_bytes();
    const Scratch scratch(threads, acc_bytes + copied * line_);
    parallel_tasks(rows.parts * cols.parts, threads, [&](int64_t task, int worker) {
      const Range filters = cols.share(task % cols.parts);
      char* const acc = scratch.of(worker);
      const std::vector<Windows> windows =
          windows_of(rows.share(task / cols.parts), acc + acc_bytes);
      for (int64_t panel = filters.first; panel < filters.end(); ++panel)
        multiply(windows, panel * nr, acc);
    });
  }

 private:
  // Of one tile.
  struct Windows {
    const char* first;
    Range pixels;
  };

  std::vector<Windows> windows_of(Range tiles, char* room) const {
    std::vector<Windows> windows;
    windows.reserve(tiles.count);
    const int64_t per_line = tiles_.count, first = tiles.first / per_line,
                  last = (tiles.end() - 1) / per_line;
    for (int64_t line = first, held = 0; line <= last; ++line) {
      const int64_t begin = larger(tiles.first - line * per_line, 0),
                    end = smaller(tiles.end() - line * per_line, per_line);
      const char* const image = job_.input.data + line / height_ * job_.input.strides[0] * size_;
      const int64_t top = line % height_ * down_.stride - down_.padding;
      // The next line reads these rows too, from its left edge on.
      const int64_t left = first == last ? tiles_.first_row(begin) * across_.stride : 0;
      const int64_t right = line == last ? tiles_.first_row(end) : width_;
      const Range read{left, (right - 1) * across_.stride + job_.weight.sizes[kX] - left};
      const bool continues = line > first && line % height_;
      for (int64_t y = continues ? std::max(held, top) : top; copies_ && y < top + taps_;
           ++y, room += line_)
        copy_line(room, image, y, read);
      held = top + taps_;
      const char* const start = copies_ ? room - taps_ * line_ : image + top * line_;
      for (int64_t tile = begin; tile < end; ++tile) {
        const int64_t x = tiles_.first_row(tile);
        windows.push_back(
            {start + x * across_.stride * pixel_, {line * width_ + x, tiles_.height(tile)}});
      }
    }
    return windows;
  }

  // `read` counts pixels of the padded line.
  void copy_line(char* to, const char* image, int64_t y, Range read) const {
    const Volume& input = job_.input;
    const int64_t padding = across_.padding, step = input.strides[kX] * size_;
    const int64_t begin = std::clamp(padding, read.first, read.end());
    const int64_t end = y < 0 || y >= input.sizes[kY]
                            ? begin
                            : std::clamp(padding + input.sizes[kX], begin, read.end());
    std::memset(to + read.first * pixel_, 0, (begin - read.first) * pixel_);
    std::memset(to + end * pixel_, 0, (read.end() - end) * pixel_);
    const int64_t pixels = step == pixel_ ? end - begin : 1;  // of each copy
    for (int64_t x = begin; x < end; x += pixels)
      std::memcpy(to + x * pixel_, image + y * input.strides[kY] * size_ + (x - padding) * step,
                  pixels * pixel_);
  }

  // Of one panel.
  void multiply(const std::vector<Windows>& windows, int64_t col, char* const task_acc) const {
    const Range cols{col, weight_.width_at(col)};
    const int64_t a_stride = across_.stride * pixel_, b_stride = cols.count * size_;
    const int64_t acc_stride = config_.tile_row_bytes();
    // Slices that stay in L1 are the quickest. Each adds a rounding, so no cache's size decides
    // them.
    const int64_t kc = round_up(ceil_div(run_, ceil_div(run_, kRunLength)), 16);
    const char* b = weight_.panel(col);
    for (int64_t tap = 0; tap < taps_; ++tap) {
      for (int64_t at = 0; at < run_; at += kc) {
        const int64_t depth = std::min(kc, run_ - at), bytes = depth * b_stride;
        const bool is_first = tap == 0 && at == 0, is_last = tap + 1 == taps_ && at + depth == run_;
        Prefetch next = Prefetch::of({b + bytes, kc * b_stride, 1, 0}, windows.size());
        char* acc = task_acc;
        for (const auto& [first, pixels] : windows) {
          if (is_last) epilogue_.prefetch(0, pixels, col, cols.count);
          config_.gemm(pixels.count, cols.count, depth,
                       {first + tap * line_ + at * size_, b, a_stride, b_stride},
                       {is_first ? nullptr : acc, acc, acc_stride}, next);
          if (is_last) epilogue_.apply({0, pixels, cols, acc, config_.nr});
          acc += pixels.count * acc_stride;
        }
        b += bytes;
      }
    }
  }

  const Convolution& job_;
  const Weight& weight_;
  const GemmConfig& config_;
  Placement placement_;
  const Epilogue epilogue_;
  const Window down_, across_;
  const int64_t size_, height_, width_, taps_, pixel_;
  const int64_t run_;  // values in a row of a window
  const bool copies_;
  const int64_t line_;
  const RowTiles tiles_;  // of a line
};

bool supports(const Correlation& conv) {
  const Convolution& job = conv.job;
  if (job.order == SumOrder::Fixed || !job.packed || job.is_transposed || job.groups > 1 ||
      conv.filters() == 1 || job.input.strides[1] != 1 || job.out.strides[1] != 1 ||
      conv.input.axes[kDeep].is_padded() || job.input.sizes[2] > 1)
    return false;
  const GemmConfig& config = config_for(*job.packed, job.dtype);
  bool is_plain_gemm = true;
  for (int dim : {kY, kX}) {
    const Window& window = job.windows[dim - 2];
    if (window.dilation != 1 || window.padding >= job.weight.sizes[dim]) return false;
    is_plain_gemm &= window.stride == 1 && job.weight.sizes[dim] == 1;
  }
  return config.reads(*job.packed) && config.conversion == Conversion::None && !is_plain_gemm &&
         job.weight.sizes[kX] * job.input.sizes[1] >= kLeastRun && job.out.sizes[kX] >= kLeastWidth;
}

}  // namespace

const Algorithm kDirectNhwc{supports, [](const Correlation& conv) { Direct(conv).run(); }};

}  // namespace myops::cpu
