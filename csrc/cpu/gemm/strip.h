// Unfolds a few vectors of places, one row for each term.
#pragma once

#include "cpu/gemm/patches.h"
#include "cpu/gemm/tile.h"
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
  static constexpr int kPlaces = kVectors * N;

  // A panel lies `panel_stride` lanes after the last.
  Strip(const Patches& p, Range places, int64_t panel_stride = kPanelStride<L>)
      : p_(p),
        panel_stride_(panel_stride),
        data_(as<T>(p.data)),
        step_(p.axes[kAxes - 1].place_stride),
        vectors_(ceil_div(places.count, N)) {
    for (int axis = 0; axis < kAxes; ++axis) {
      if (p.axes[axis].is_padded()) padded_[padded_count_++] = {{}, {}, axis};
    }
    p.each_line(places, [&](int64_t done, const PlaceCounter& place, int64_t length) {
      for (int64_t at = done & -N; at < done + length; at += N)
        add_piece(at / N, place, done - at, length);
    });
    // A piece costs about as much as gathering a quarter of its lanes.
    loads_pieces_ = (step_ == 1 || step_ == 2) && 4 * piece_count_ <= larger(N, 8) * vectors_;
  }

  // `stride` counts lanes.
  void write(L* to, int64_t stride, Range terms) {
    if (p_.has_taps_innermost) {
      const int64_t taps = p_.taps(), turns = terms.count / taps, rest = terms.count % taps;
      int64_t channel = terms.first / taps, left = taps - terms.first % taps;
      TapCounter tap(p_.axes, taps - left);
      for (int64_t row = 0; row < smaller(terms.count, taps); ++row, tap.advance(1)) {
        write_tap(to + row * stride, taps * stride, tap, {channel, turns + (row < rest)});
        channel += --left == 0;
      }
      return;
    }
    TapCounter tap(p_.axes, terms.first / p_.channels);
    for (int64_t row = 0, channel = terms.first % p_.channels; row < terms.count; channel = 0) {
      const int64_t count = smaller(p_.channels - channel, terms.count - row);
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
  MYOPS_INLINE void add_piece(int v, const PlaceCounter& place, int64_t first, int64_t length) {
    using I = Lane<Mask>;
    const Mask numbers = lane_numbers<Mask>();
    const Mask lanes = (numbers >= I(first)) & (numbers < I(first + length));
    const bool starts_vector = first <= 0;
    for (Margins* own = padded_; own < padded_ + padded_count_; ++own) {
      const Slide& axis = p_.axes[own->axis];
      const int64_t step = own->axis == kAxes - 1 ? axis.step : 0;
      const int64_t at = axis.first + place.at[own->axis] * axis.step - first * step;
      const auto near = [](int64_t x) -> I { return larger(-(1 << 30), smaller(x, 1 << 30)); };
      const Mask before = near(at) + numbers * I(step),
                 after = near(axis.size - at) - numbers * I(step);
      own->before[v] = starts_vector ? before : lanes ? before : own->before[v];
      own->after[v] = starts_vector ? after : lanes ? after : own->after[v];
    }
    const int64_t offset = place.offset - first * step_;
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
    for (const Margins* own = padded_; own < padded_ + padded_count_; ++own) {
      const Lane<Mask> reach = tap.at[own->axis] * p_.axes[own->axis].dilation;
      unroll<kVectors>([&](auto v) MYOPS_LAMBDA {
        inside[v] = ((own->before[v] >= -reach) & (own->after[v] > reach)) ? inside[v] : Mask{};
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

  // If it is careful, unwanted lanes read the tensor's first place, which has every channel.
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

  Piece pieces_[kPlaces];
  Margins padded_[kAxes];
  Mask lanes_[kVectors] = {};
  int64_t offsets_[kPlaces];
  const Patches& p_;
  const int64_t panel_stride_;
  const T* const data_;
  const int64_t step_;
  int64_t least_ = INT64_MAX, most_ = INT64_MIN;  // whole vectors lie in [least_, most_)
  const int vectors_;
  int piece_ends_[kVectors], piece_count_ = 0, padded_count_ = 0;
  bool loads_pieces_, has_offsets_ = false;
};

}  // namespace myops::MYOPS_ISA
