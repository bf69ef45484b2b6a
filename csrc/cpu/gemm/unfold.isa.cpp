// Packing a block of a convolution's windows.
#include "cpu/gemm/pack.h"
#include "cpu/gemm/strip.h"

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
void row_per_term(const PackedBlock& block, const Patches& p, Range places, Range terms) {
  const Columns<WideLane<T>> to(block);
  for (int64_t done = 0; done < places.count; done += Strip<T>::kPlaces) {
    Strip<T>(p, {places.first + done, smaller(Strip<T>::kPlaces, places.count - done)},
             to.panel_stride)
        .write(to.at(0, done), to.stride, terms);
  }
}

// A row for each place, from runs of channels. A short run is written as a whole vector, whose
// further lanes the next run replaces.
template <class T>
class Runs {
  using L = WideLane<T>;
  using V = Vec<L>;
  static constexpr int N = kCount<V>;

 public:
  Runs(const Patches& p, int64_t stride, Range terms)
      : p_(p),
        line_(p.axes[kAxes - 1]),
        stride_(stride),
        count_(terms.count),
        first_channel_(terms.first % p.channels),
        first_tap_(p.axes, terms.first / p.channels),
        joins_taps_(line_.tap_stride == p.channels * p.channel_stride),
        inner_begin_(ceil_div(larger(-line_.first, 0), line_.step)),
        inner_end_(ceil_div(larger(line_.size - line_.first - line_.reach() + 1, 0), line_.step)) {}

  void write_line(L* to, const PlaceCounter& place, int64_t length) const {
    if (count_ % N) {
      for (int64_t row = 0; row < length; ++row) store(to + row * stride_ + (count_ & -N), V{});
    }
    for (int64_t done = 0, rows; done < length; done += rows) {
      const int64_t at = place.at[kAxes - 1] + done;
      const bool is_inner = at >= inner_begin_ && at < inner_end_;
      rows = is_inner ? smaller(inner_end_ - at, length - done) : 1;
      write_rows(to + done * stride_, place, done, rows, is_inner && joins_taps_);
    }
  }

 private:
  // The rows' taps are all inside or all outside.
  MYOPS_INLINE void write_rows(L* to, const PlaceCounter& place, int64_t skipped, int64_t rows,
                               bool joins_taps) const {
    int64_t corner[kAxes];
    for (int axis = 0; axis < kAxes; ++axis)
      corner[axis] = p_.axes[axis].first + place.at[axis] * p_.axes[axis].step;
    corner[kAxes - 1] += skipped * line_.step;
    const int64_t offset = p_.origin + place.offset + skipped * line_.place_stride;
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
    const int64_t step = line_.place_stride, next = p_.channel_stride;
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

  const Patches& p_;
  const Slide& line_;
  const int64_t stride_, count_, first_channel_;
  const TapCounter first_tap_;
  const bool joins_taps_;                  // of a line, into one run
  const int64_t inner_begin_, inner_end_;  // the places of a line that meet no padding
};

template <class T>
void row_per_place(const PackedBlock& block, const Patches& p, Range places, Range terms) {
  using L = WideLane<T>;
  const Columns<L> to(block);
  const int64_t step = p.axes[kAxes - 1].place_stride;
  const bool has_runs = !p.has_taps_innermost || p.taps() == 1 || p.channels == 1;
  if (has_runs && (p.channel_stride == 1 || step > 2)) {
    return to.each_part(terms.count, [&](int64_t col, int64_t cols) {
      const Runs<T> runs(p, to.stride, {terms.first + col, cols});
      p.each_line(places, [&](int64_t done, const PlaceCounter& place, int64_t length) {
        runs.write_line(to.at(done, col), place, length);
      });
    });
  }
  constexpr int64_t kPlaces = Strip<T>::kPlaces, kTerms = 64;  // a third of L1 at most
  alignas(kLineBytes) L by_terms[kTerms * kPlaces];
  for (int64_t row = 0; row < places.count; row += kPlaces) {
    const int64_t rows = smaller(kPlaces, places.count - row);
    Strip<T> strip(p, {places.first + row, rows});
    for (int64_t col = 0; col < terms.count; col += kTerms) {
      const int64_t cols = smaller(kTerms, terms.count - col);
      strip.write(by_terms, kPlaces, {terms.first + col, cols});
      to.each_part(cols, [&](int64_t first, int64_t count) {
        widen_transposed<L, L>(to.at(row, col + first), to.stride,
                               reinterpret_cast<const char*>(by_terms + first * kPlaces),
                               kPlaces * sizeof(L), rows, count);
      });
    }
  }
}

template <class T>
constexpr UnfoldKernels kKernels = {row_per_place<T>, row_per_term<T>};

}  // namespace

const UnfoldKernels* unfold_kernels(DType dtype) {
  return visit_float(dtype, [](auto tag) { return &kKernels<typename decltype(tag)::type>; });
}

}  // namespace myops::MYOPS_ISA
