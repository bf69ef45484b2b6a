// The loops of the rows engine. An operation is written once, as passes over a bundle of rows, and
// runs with its vectors along the rows or across them.
//
// A pass calls `body(place, values...)` for each vector. It is given arrays with a value per row,
// and hands the body those of the vector's lanes.
//
// Sums add short runs in their lanes' precision, and the runs in twice that. Along a row the order
// follows from an element's position alone, so zeros at its end change no bit.
#pragma once

#include "cpu/rows/kernels.h"
#include "math/long_sum.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {

using Doubles = Vec<double>;

// One vector's worth of a bundle.
template <class V, Direction Way, bool IsWhole>
struct Place {
  static constexpr bool kIsAlong = Way == Direction::Along;
  int64_t offset, kept_offset, position, readable;
  int count;

  template <class T>
  MYOPS_INLINE V read(const T* data) const {
    return read(data, offset, readable);
  }
  template <class T>
  MYOPS_INLINE void write(T* data, V v) const {
    write(data, offset, v);
  }

  // For a buffer whose rows or positions lie closer together.
  MYOPS_INLINE V read_kept(const Lane<V>* data) const { return read(data, kept_offset, 0); }
  MYOPS_INLINE void keep(Lane<V>* data, V v) const { write(data, kept_offset, v); }

  // From an array with a value for each position in a row.
  MYOPS_INLINE V at_position(const Lane<V>* values) const {
    return kIsAlong ? read(values, position, 0) : splat<V>(values[position]);
  }

  // `v`, or `otherwise` in the lanes beyond the row's end.
  MYOPS_INLINE V inside(V v, Lane<V> otherwise = 0) const {
    if constexpr (IsWhole || !kIsAlong) return v;
    return lane_numbers<V>() < static_cast<Lane<V>>(count) ? v : splat<V>(otherwise);
  }

 private:
  template <class T>
  MYOPS_INLINE V read(const T* data, int64_t at, int64_t limit) const {
    constexpr bool kHasMask = kVectorBytes == 64 || kCount<V> * sizeof(T) == 32;
    const bool is_all_there = IsWhole || (!kHasMask && at + kCount<V> <= limit);
    return is_all_there ? load_as<V>(data + at) : load_as<V>(data + at, count);
  }
  template <class T>
  MYOPS_INLINE void write(T* data, int64_t at, V v) const {
    IsWhole ? store_as(data + at, v) : store_first(data + at, v, count);
  }
};

// The total of the runs of each lane: two vectors of doubles.
template <class V>
MYOPS_INLINE void add_run(Doubles& first, Doubles& second, V run) {
  if constexpr (kIsFloat<V>) {
    first += half_as_doubles<0>(run);
    second += half_as_doubles<1>(run);
  } else {
    LongSum<V> total{first, second};
    total.add(run);
    first = total.rounded, second = total.lost;
  }
}

// What both directions share: the arrays with a value for each row.
class PerRow {
 public:
  MYOPS_INLINE explicit PerRow(const Bundle& bundle)
      : rows(bundle.rows),
        length(bundle.length),
        stride(bundle.stride),
        readable(bundle.readable),
        next_(reinterpret_cast<double*>(bundle.scratch)) {}

  template <class L>
  MYOPS_INLINE L* array(L value = 0) {
    L* const values = reinterpret_cast<L*>(std::exchange(next_, next_ + padded(rows)));
    for (int64_t row = 0; row < rows; row += kLanes<L>) store(values + row, splat<Vec<L>>(value));
    return values;
  }

  // An array for `sum`, with room for what its roundings lose.
  MYOPS_INLINE double* totals() {
    double* const values = std::exchange(next_, next_ + 2 * padded(rows));
    store(values + ((rows - 1) & -kCount<Doubles>), Doubles{});
    return values;
  }

  // Calls body(row) for the first row of each vector of doubles.
  template <class Body>
  MYOPS_INLINE void each_row(Body body) const {
    for (int64_t row = 0; row < rows; row += kCount<Doubles>) body(row);
  }

  const int64_t rows, length, stride, readable;

 private:
  double* next_;
};

template <class L, Direction Way>
class Walk;

template <class L>
class Walk<L, Direction::Along> : public PerRow {
 public:
  using V = Vec<L>;
  using PerRow::PerRow;

  int64_t kept_stride = stride;
  MYOPS_INLINE void keep_densely() { kept_stride = length; }

  template <class Body, class... Arrays>
  MYOPS_INLINE void each(Body body, const Arrays*... arrays) const {
    for (int64_t row = 0; row < rows; ++row) {
      [&](auto... values) MYOPS_LAMBDA {
        int64_t at = 0;
        for (; at + 2 * N <= length; at += 2 * N) {
          body(place<true>(row, at), values...);
          body(place<true>(row, at + N), values...);
        }
        rest(row, at, [&](auto place) MYOPS_LAMBDA { body(place, values...); });
      }(splat<V>(arrays[row])...);
    }
  }

  // A NaN is passed over.
  template <class T>
  MYOPS_INLINE void largest(L* results, const T* data) const {
    for (int64_t row = 0; row < rows; ++row) {
      V most[4];
      unroll<4>([&](auto i) MYOPS_LAMBDA { most[i] = splat<V>(-kInfinity<V>); });
      int64_t at = 0;
      for (; at + 4 * N <= length; at += 4 * N) {
        unroll<4>([&](auto i) MYOPS_LAMBDA {
          most[i] = max(place<true>(row, at + i * N).read(data), most[i]);
        });
      }
      rest(row, at, [&](auto place) MYOPS_LAMBDA {
        most[0] = max(place.inside(place.read(data), -kInfinity<V>), most[0]);
      });
      results[row] = largest_lane(max(max(most[0], most[1]), max(most[2], most[3])));
    }
  }

  // body(place, sums, values...) adds its terms to the Count vectors at `sums`.
  template <int Count, class Body, class... Arrays>
  MYOPS_INLINE void sum(double* const (&totals)[Count], Body body, const Arrays*... arrays) const {
    constexpr int kChains = Count < 3 ? 4 : 2;  // hide an addition's latency, and fit the registers
    constexpr int kRun = 16 * kChains * N;
    for (int64_t row = 0; row < rows; ++row) {
      Doubles first[Count] = {}, second[Count] = {};
      [&](auto... values) MYOPS_LAMBDA {
        for (int64_t at = 0; at < length;) {
          V chains[kChains][Count] = {};
          const int64_t end = smaller(at + kRun, length);
          for (; at + kChains * N <= end; at += kChains * N) {
            unroll<kChains>([&](auto i) MYOPS_LAMBDA {
              body(place<true>(row, at + i * N), chains[i], values...);
            });
          }
          if (at < end) {
            // The chains take turns by rotating, which their sum below does not notice.
            rest(row, at, [&](auto place) MYOPS_LAMBDA {
              body(place, chains[0], values...);
              unroll<(kChains - 1) * Count>([&](auto i) MYOPS_LAMBDA {
                std::swap(chains[i / Count][i % Count], chains[i / Count + 1][i % Count]);
              });
            });
            at = end;
          }
          unroll<Count>([&](auto k) MYOPS_LAMBDA {
            V run = chains[0][k] + chains[kChains / 2][k];
            if constexpr (kChains == 4) run += chains[1][k] + chains[3][k];
            add_run(first[k], second[k], run);
          });
        }
      }(splat<V>(arrays[row])...);
      unroll<Count>([&](auto k) MYOPS_LAMBDA {
        totals[k][row] = sum_lanes(kIsFloat<V> ? first[k] + second[k]
                                               : LongSum<Doubles>{first[k], second[k]}.total());
      });
    }
  }

 private:
  static constexpr int N = kCount<V>;

  template <bool IsWhole>
  MYOPS_INLINE Place<V, Direction::Along, IsWhole> place(int64_t row, int64_t at) const {
    return {row * stride + at, row * kept_stride + at, at, readable, static_cast<int>(length - at)};
  }

  template <class Step>
  MYOPS_INLINE void rest(int64_t row, int64_t at, Step step) const {
    for (; at + N <= length; at += N) step(place<true>(row, at));
    if (at < length) step(place<false>(row, at));
  }
};

template <class L>
class Walk<L, Direction::Across> : public PerRow {
 public:
  using V = Vec<L>;
  using PerRow::PerRow;

  int64_t kept_stride = stride;
  MYOPS_INLINE void keep_densely() { kept_stride = rows; }

  template <class Body, class... Arrays>
  MYOPS_INLINE void each(Body body, const Arrays*... arrays) const {
    sweep<kStreams / 2>([&](int64_t row, auto positions) MYOPS_LAMBDA {
      [&](auto... values) MYOPS_LAMBDA {
        positions([&](auto place) MYOPS_LAMBDA { body(place, values...); });
      }(load<V>(arrays + row)...);
    });
  }

  template <class T>
  MYOPS_INLINE void largest(L* results, const T* data) const {
    for (int64_t row = 0; row < rows; row += N) store(results + row, splat<V>(-kInfinity<V>));
    sweep<kStreams>([&](int64_t row, auto positions) MYOPS_LAMBDA {
      V most = splat<V>(-kInfinity<V>);
      positions([&](auto place) MYOPS_LAMBDA { most = max(place.read(data), most); });
      store(results + row, max(most, load<V>(results + row)));
    });
  }

  template <int Count, class Body, class... Arrays>
  MYOPS_INLINE void sum(double* const (&totals)[Count], Body body, const Arrays*... arrays) const {
    for (double* total : totals) std::memset(total, 0, (kIsFloat<V> ? 8 : 16) * padded(rows));
    add_to(totals, body, arrays...);
    if constexpr (kIsDouble<V>) {
      for (double* total : totals) {
        each_row([&](int64_t row) MYOPS_LAMBDA {
          const LongSum<V> own{load<V>(total + row), load<V>(total + padded(rows) + row)};
          store(total + row, own.total());
        });
      }
    }
  }

  // `sum`, onto earlier totals. What doubles lose stays in the second half of each.
  template <int Count, class Body, class... Arrays>
  MYOPS_INLINE void add_to(double* const (&totals)[Count], Body body,
                           const Arrays*... arrays) const {
    const int64_t apart = kIsFloat<V> ? kCount<Doubles> : padded(rows);
    sweep<kStreams>([&](int64_t row, auto positions) MYOPS_LAMBDA {
      V runs[Count] = {};
      [&](auto... values) MYOPS_LAMBDA {
        positions([&](auto place) MYOPS_LAMBDA { body(place, runs, values...); });
      }(load<V>(arrays + row)...);
      unroll<Count>([&](auto k) MYOPS_LAMBDA {
        double* const at = totals[k] + row;
        Doubles first = load<Doubles>(at), second = load<Doubles>(at + apart);
        add_run(first, second, runs[k]);
        store(at, first);
        store(at + apart, second);
      });
    });
  }

 private:
  static constexpr int N = kCount<V>;
  // Positions that are read side by side: as many as hardware prefetchers follow, and L1 has ways.
  static constexpr int kStreams = 8;

  // Calls step(row, positions) for each vector of rows and each few positions, which
  // positions(body) visits.
  template <int Depth, class Step>
  MYOPS_INLINE void sweep(Step step) const {
    for (int64_t first = 0; first < length; first += Depth) {
      const int64_t last = smaller(first + Depth, length);
      const auto visit = [&](int64_t row, auto is_whole) MYOPS_LAMBDA {
        step(row, [&](auto body) MYOPS_LAMBDA {
          const auto at = [&](int64_t position) MYOPS_LAMBDA {
            body(Place<V, Direction::Across, is_whole>{position * stride + row,
                                                       position * kept_stride + row, position,
                                                       readable, static_cast<int>(rows - row)});
          };
          int64_t position = first;
          if constexpr (is_whole) {
            for (; position + 4 <= last; position += 4)
              unroll<4>([&](auto i) MYOPS_LAMBDA { at(position + i); });
          }
          for (; position < last; ++position) at(position);
        });
      };
      int64_t row = 0;
      for (; row + N <= rows; row += N) visit(row, std::true_type{});
      if (row < rows) visit(row, std::false_type{});
    }
  }
};

// Calls `visitor(Tag<T>{}, direction)` with constants, for a floating dtype.
template <class Visitor>
auto visit_rows(DType dtype, Direction direction, Visitor visitor) {
  return visit_float(dtype, [&](auto tag) {
    return direction == Direction::Along
               ? visitor(tag, std::integral_constant<Direction, Direction::Along>{})
               : visitor(tag, std::integral_constant<Direction, Direction::Across>{});
  });
}

}  // namespace myops::MYOPS_ISA
