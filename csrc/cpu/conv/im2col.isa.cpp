// Packing a block of a convolution's windows.
#include "cpu/conv/im2col_strip.h"
#include "cpu/ukernels/pack.h"

namespace myops::MYOPS_ISA {
namespace {

// Columns of a block, in lanes.
template <class L>
struct Columns {
  L* data;
  int64_t stride, panel_stride;

  explicit Columns(const PackedBlock& block)
      : data(as<L>(block.data)),
        stride(block.row_bytes / sizeof(L)),
        panel_stride(block.panel_bytes ? block.panel_bytes / sizeof(L) : kPanelStride<L>) {}

  // `col` starts a panel.
  L* at(int64_t row, int64_t col) const {
    return data + row * stride + col / kPanelStride<L> * panel_stride;
  }

  // Calls body(first, count) for parts of `cols` whose rows are each in one piece.
  template <class Body>
  void each_part(int64_t cols, Body body) const {
    const int64_t most =
        panel_stride == kPanelStride<L> && stride > panel_stride ? cols : kPanelStride<L>;
    for (int64_t col = 0; col < cols; col += most) body(col, smaller(most, cols - col));
  }
};

template <class T>
void row_per_k(const PackedBlock& block, const Im2col& p, Range pixels, Range depth) {
  const Columns<WideLane<T>> to(block);
  for (int64_t done = 0; done < pixels.count; done += Strip<T>::kStripPixels) {
    Strip<T>(p, {pixels.first + done, smaller(Strip<T>::kStripPixels, pixels.count - done)},
             to.panel_stride)
        .write(to.at(0, done), to.stride, depth);
  }
}

// A row for each pixel, from runs of channels. A short run is written as a whole vector, whose
// further lanes the next run repixels.
template <class T>
class Runs {
  using L = WideLane<T>;
  using V = Vec<L>;
  static constexpr int N = kCount<V>;

 public:
  Runs(const Im2col& p, int64_t stride, Range depth)
      : p_(p),
        line_(p.axes[kAxes - 1]),
        stride_(stride),
        count_(depth.count),
        first_channel_(depth.first % p.channels),
        first_tap_(p.axes, depth.first / p.channels),
        joins_taps_(line_.tap_stride == p.channels * p.channel_stride),
        inner_begin_(ceil_div(larger(-line_.first, 0), line_.step)),
        inner_end_(ceil_div(larger(line_.size - line_.first - line_.reach() + 1, 0), line_.step)) {}

  void write_line(L* to, const PixelCounter& pixel, int64_t length) const {
    if (count_ % N) {
      for (int64_t row = 0; row < length; ++row) store(to + row * stride_ + (count_ & -N), V{});
    }
    for (int64_t done = 0, rows; done < length; done += rows) {
      const int64_t at = pixel.at[kAxes - 1] + done;
      const bool is_inner = at >= inner_begin_ && at < inner_end_;
      rows = is_inner ? smaller(inner_end_ - at, length - done) : 1;
      write_rows(to + done * stride_, pixel, done, rows, is_inner && joins_taps_);
    }
  }

 private:
  // The rows' taps are all inside or all outside.
  MYOPS_INLINE void write_rows(L* to, const PixelCounter& pixel, int64_t skipped, int64_t rows,
                               bool joins_taps) const {
    int64_t corner[kAxes];
    for (int axis = 0; axis < kAxes; ++axis)
      corner[axis] = p_.axes[axis].first + pixel.at[axis] * p_.axes[axis].step;
    corner[kAxes - 1] += skipped * line_.step;
    const int64_t offset = p_.origin + pixel.offset + skipped * line_.pixel_stride;
    TapCounter tap = first_tap_;
    for (int64_t col = 0, channel = first_channel_; col < count_; channel = 0) {
      const int64_t taps = joins_taps ? tap.left_in_line() : 1;
      const int64_t cols = smaller(taps * p_.channels - channel, count_ - col);
      bool is_inside = true;
      for (int axis = 0; axis < kAxes; ++axis)
        is_inside &= p_.axes[axis].has(corner[axis] + tap.at[axis] * p_.axes[axis].dilation);
      if (is_inside) {
        copy(to, rows, {col, cols}, offset + tap.offset + channel * p_.channel_stride);
      } else {
        each_vector_of(to, rows, {col, cols}, [](auto...) MYOPS_LAMBDA { return V{}; });
      }
      col += cols, tap.advance(taps);
    }
  }

  MYOPS_INLINE void copy(L* to, int64_t rows, Range cols, int64_t offset) const {
    const T* const from = as<T>(p_.data) + offset;
    const int64_t step = line_.pixel_stride, next = p_.channel_stride;
    if (next == 1 && offset + (rows - 1) * step + larger(N, cols.count) <= p_.span) {
      return each_vector_of(to, rows, cols, [=](int64_t row, int64_t col) MYOPS_LAMBDA {
        return load_as<V>(from + row * step + col);
      });
    }
    const int64_t stride = stride_;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t col = 0; col < cols.count; ++col)
        to[row * stride + cols.first + col] = load_as<L>(from + row * step + col * next);
    }
  }

  template <class Values>
  MYOPS_INLINE void each_vector_of(L* to, int64_t rows, Range cols, Values values) const {
    const int64_t stride = stride_, last = larger(cols.count - N, 0);
    to += cols.first;
    if (cols.first + last + N > stride) {
      for (int64_t row = 0; row < rows; ++row)
        store_first(to + row * stride, values(row, 0), cols.count);
      return;
    }
    for (int64_t row = 0; row < rows; ++row, to += stride) {
      for (int64_t col = 0; col < last; col += N) store(to + col, values(row, col));
      store(to + last, values(row, last));
    }
  }

  const Im2col& p_;
  const Slide& line_;
  const int64_t stride_, count_, first_channel_;
  const TapCounter first_tap_;
  const bool joins_taps_;                  // of a line, into one run
  const int64_t inner_begin_, inner_end_;  // the pixels of a line that meet no padding
};

template <class T>
void row_per_pixel(const PackedBlock& block, const Im2col& p, Range pixels, Range depth) {
  using L = WideLane<T>;
  const Columns<L> to(block);
  const int64_t step = p.axes[kAxes - 1].pixel_stride;
  const bool has_runs = !p.has_taps_innermost || p.taps() == 1 || p.channels == 1;
  if (has_runs && (p.channel_stride == 1 || step > 2)) {
    return to.each_part(depth.count, [&](int64_t col, int64_t cols) {
      const Runs<T> runs(p, to.stride, {depth.first + col, cols});
      p.each_line(pixels, [&](int64_t done, const PixelCounter& pixel, int64_t length) {
        runs.write_line(to.at(done, col), pixel, length);
      });
    });
  }
  constexpr int64_t kStripPixels = Strip<T>::kStripPixels, kDepth = 64;  // a third of L1 at most
  alignas(kLineBytes) L by_k[kDepth * kStripPixels];
  for (int64_t row = 0; row < pixels.count; row += kStripPixels) {
    const int64_t rows = smaller(kStripPixels, pixels.count - row);
    Strip<T> strip(p, {pixels.first + row, rows});
    for (int64_t col = 0; col < depth.count; col += kDepth) {
      const int64_t cols = smaller(kDepth, depth.count - col);
      strip.write(by_k, kStripPixels, {depth.first + col, cols});
      to.each_part(cols, [&](int64_t first, int64_t count) {
        widen_transposed<L, L>(to.at(row, col + first), to.stride,
                               reinterpret_cast<const char*>(by_k + first * kStripPixels),
                               kStripPixels * sizeof(L), rows, count);
      });
    }
  }
}

template <class T>
constexpr Im2colKernels kKernels = {row_per_pixel<T>, row_per_k<T>};

}  // namespace

const Im2colKernels* im2col_kernels(DType dtype) {
  return visit_float(dtype, [](auto tag) { return &kKernels<typename decltype(tag)::type>; });
}

}  // namespace myops::MYOPS_ISA
