// Unfolds a few vectors of pixels, one row for each k.
#pragma once

#include "cpu/conv/im2col_source.h"
#include "cpu/ukernels/tile.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {

template <class T>
class Strip {
  using L = WideLane<T>;
  using V = Vec<L>;
  using Mask = Ints<V>;
  static constexpr int N = kCount<V>;
  static constexpr int kVectors =
      256 / kVectorBytes;  // a slice of B, which shares the work on a tap

 public:
  static constexpr int kStripPixels = kVectors * N;

  // A panel lies `panel_stride` lanes after the last.
  Strip(const Im2col& p, Range pixels, int64_t panel_stride = kPanelStride<L>)
      : p_(p),
        panel_stride_(panel_stride),
        data_(as<T>(p.data)),
        step_(p.axes[kAxes - 1].pixel_stride),
        vectors_(ceil_div(pixels.count, N)) {
    for (int axis = 0; axis < kAxes; ++axis) {
      if (p.axes[axis].is_padded()) padded_[padded_count_++] = {{}, {}, axis};
    }
    p.each_line(pixels, [&](int64_t done, const PixelCounter& pixel, int64_t length) {
      for (int64_t at = done & -N; at < done + length; at += N)
        add_piece(at / N, pixel, done - at, length);
    });
    // A piece costs about as much as gathering a quarter of its lanes.
    loads_pieces_ = (step_ == 1 || step_ == 2) && 4 * piece_count_ <= larger(N, 8) * vectors_;
  }

  // `stride` counts lanes.
  void write(L* to, int64_t stride, Range depth) {
    if (p_.has_taps_innermost) {
      const int64_t taps = p_.taps(), turns = depth.count / taps, rest = depth.count % taps;
      int64_t channel = depth.first / taps, left = taps - depth.first % taps;
      TapCounter tap(p_.axes, taps - left);
      for (int64_t row = 0; row < smaller(depth.count, taps); ++row, tap.advance(1)) {
        write_tap(to + row * stride, taps * stride, tap, {channel, turns + (row < rest)});
        channel += --left == 0;
      }
      return;
    }
    TapCounter tap(p_.axes, depth.first / p_.channels);
    for (int64_t row = 0, channel = depth.first % p_.channels; row < depth.count; channel = 0) {
      const int64_t count = smaller(p_.channels - channel, depth.count - row);
      write_tap(to + row * stride, stride, tap, {channel, count});
      row += count, tap.advance(1);
    }
  }

 private:
  // Lanes of one vector that lie `step_` apart. The offset is that of lane 0.
  struct Piece {
    Mask lanes;
    int64_t offset;
  };

  // For each lane, how far its first tap lies from the start and from the end of an axis.
  struct Margins {
    Mask before[kVectors], after[kVectors];
    int axis;
  };

  MYOPS_INLINE int64_t column(int v) const {
    return v / kTileVectors * panel_stride_ + v % kTileVectors * N;
  }

  // The line starts at lane `first`, which may be negative.
  MYOPS_INLINE void add_piece(int v, const PixelCounter& pixel, int64_t first, int64_t length) {
    using I = Lane<Mask>;
    const Mask numbers = lane_numbers<Mask>();
    const Mask lanes = (numbers >= I(first)) & (numbers < I(first + length));
    const bool starts_vector = first <= 0;
    for (Margins* margins = padded_; margins < padded_ + padded_count_; ++margins) {
      const Slide& axis = p_.axes[margins->axis];
      const int64_t step = margins->axis == kAxes - 1 ? axis.step : 0;
      const int64_t at = axis.first + pixel.at[margins->axis] * axis.step - first * step;
      const auto near = [](int64_t x) -> I { return larger(-(1 << 30), smaller(x, 1 << 30)); };
      const Mask before = near(at) + numbers * I(step),
                 after = near(axis.size - at) - numbers * I(step);
      margins->before[v] = starts_vector ? before : lanes ? before : margins->before[v];
      margins->after[v] = starts_vector ? after : lanes ? after : margins->after[v];
    }
    const int64_t offset = pixel.offset - first * step_;
    if (!starts_vector && pieces_[piece_count_ - 1].offset == offset) {
      pieces_[piece_count_ - 1].lanes |= lanes;
    } else {
      pieces_[piece_count_++] = {lanes, offset};
    }
    lanes_[v] = starts_vector ? lanes : lanes_[v] | lanes;
    piece_ends_[v] = piece_count_;
    least_ = smaller(least_, offset), most_ = larger(most_, offset + larger(N * step_, 1));
  }

  MYOPS_INLINE void write_tap(L* to, int64_t stride, const TapCounter& tap, Range channels) {
    Mask inside[kVectors];
    unroll<kVectors>([&](auto v) MYOPS_LAMBDA { inside[v] = lanes_[v]; });
    for (const Margins* margins = padded_; margins < padded_ + padded_count_; ++margins) {
      const Lane<Mask> reach = tap.at[margins->axis] * p_.axes[margins->axis].dilation;
      unroll<kVectors>([&](auto v) MYOPS_LAMBDA {
        inside[v] =
            ((margins->before[v] >= -reach) & (margins->after[v] > reach)) ? inside[v] : Mask{};
      });
    }
    const int64_t next = p_.channel_stride, offset = p_.origin + tap.offset + channels.first * next;
    // Unwanted lanes are read too, except where they would lie outside the tensor.
    int64_t begin = 0, end = channels.count;
    while (begin < end && offset + begin * next + least_ < 0) ++begin;
    while (begin < end && offset + (end - 1) * next + most_ > p_.span) --end;
    const auto write = [&](auto how, int64_t first, int64_t last) MYOPS_LAMBDA {
      if (first < last)
        (this->*how)(to + first * stride, stride, inside, offset + first * next, last - first);
    };
    write(&Strip::gather<true>, 0, begin);
    if (!loads_pieces_) {
      write(&Strip::gather<false>, begin, end);
    } else if (piece_count_ == kVectors && vectors_ == kVectors) {
      step_ == 1 ? write(&Strip::load_vectors<1>, begin, end)
                 : write(&Strip::load_vectors<2>, begin, end);
    } else {
      step_ == 1 ? write(&Strip::load_pieces<1>, begin, end)
                 : write(&Strip::load_pieces<2>, begin, end);
    }
    write(&Strip::gather<true>, end, channels.count);
  }

  template <int Step>
  inline void load_vectors(L* to, int64_t stride, const Mask* inside, int64_t offset,
                           int64_t count) {
    Mask masks[kVectors];
    int64_t offsets[kVectors];
    unroll<kVectors>([&](auto v)
                         MYOPS_LAMBDA { masks[v] = inside[v], offsets[v] = pieces_[v].offset; });
    const int64_t next = p_.channel_stride, panel_stride = panel_stride_;
    for (const T* from = data_ + offset; count > 0; --count, from += next, to += stride) {
      unroll<kVectors>([&](auto v) MYOPS_LAMBDA {
        store(to + v / kTileVectors * panel_stride + v % kTileVectors * N,
              Mask(load_stepped<V, Step>(from + offsets[v])) & masks[v]);
      });
    }
  }

  template <int Step>
  void load_pieces(L* to, int64_t stride, const Mask* inside, int64_t offset, int64_t count) {
    constexpr int64_t kChannelsAtOnce = 8;  // whose lines stay in L1 even if they share a set
    const int64_t next = p_.channel_stride;
    for (int64_t done = 0; done < count; done += kChannelsAtOnce) {
      const int64_t rows = smaller(kChannelsAtOnce, count - done);
      for (int v = 0, piece = 0; v < vectors_; ++v) {
        const auto each_row = [&](auto earlier) MYOPS_LAMBDA {
          const Mask mask = pieces_[piece].lanes & inside[v];
          const T* from = data_ + offset + done * next + pieces_[piece++].offset;
          L* row = to + done * stride + column(v);
          for (int64_t i = 0; i < rows; ++i, from += next, row += stride)
            store(row, (Mask(load_stepped<V, Step>(from)) & mask) | earlier(row));
        };
        each_row([](const L*) MYOPS_LAMBDA { return Mask{}; });
        while (piece < piece_ends_[v])
          each_row([](const L* row) MYOPS_LAMBDA { return load<Mask>(row); });
      }
    }
  }

  // If it is careful, unwanted lanes read the tensor's first pixel, which has every channel.
  template <bool IsCareful>
  __attribute__((noinline)) void gather(L* rows, int64_t stride, const Mask* inside, int64_t offset,
                                        int64_t count) {
    if (!has_offsets_) find_offsets();
    const int64_t next = p_.channel_stride;
    for (int v = 0; v < vectors_; ++v) {
      L* const to = rows + column(v);
      const Mask mask = inside[v];
      int64_t careful[N];
      for (int lane = 0; IsCareful && lane < N; ++lane)
        careful[lane] = mask[lane] ? offsets_[v * N + lane] : -offset;
      const int64_t* const offsets = IsCareful ? careful : offsets_ + v * N;
      const T* const from = data_ + offset;
      int64_t done = 0;
      for (; next == 1 && done + N <= count; done += N) {
        V square[N];
        unroll<N>([&](auto lane)
                      MYOPS_LAMBDA { square[lane] = load_as<V>(from + offsets[lane] + done); });
        transpose(square);
        unroll<N>([&](auto i)
                      MYOPS_LAMBDA { store(to + (done + i) * stride, Mask(square[i]) & mask); });
      }
      for (; done < count; ++done) {
        const V values = widen<V, T>(lanes_from<Vec<Stored<T>, N>>([=](int lane) MYOPS_LAMBDA {
          return load<Stored<T>>(from + done * next + offsets[lane]);
        }));
        store(to + done * stride, Mask(values) & mask);
      }
    }
  }

  void find_offsets() {
    for (int v = 0, piece = 0; v < vectors_; ++v) {
      for (int lane = 0; lane < N; ++lane) {
        piece += !pieces_[piece].lanes[lane] && piece + 1 < piece_ends_[v];
        offsets_[v * N + lane] = pieces_[piece].offset + lane * step_;
      }
      piece = piece_ends_[v];
    }
    has_offsets_ = true;
  }

  Piece pieces_[kStripPixels];
  Margins padded_[kAxes];
  Mask lanes_[kVectors] = {};
  int64_t offsets_[kStripPixels];
  const Im2col& p_;
  const int64_t panel_stride_;
  const T* const data_;
  const int64_t step_;
  int64_t least_ = INT64_MAX, most_ = INT64_MIN;  // whole vectors lie in [least_, most_)
  const int vectors_;
  int piece_ends_[kVectors], piece_count_ = 0, padded_count_ = 0;
  bool loads_pieces_, has_offsets_ = false;
};

}  // namespace myops::MYOPS_ISA
