// The loops of the rows engine. An operation is written once, as passes over a bundle of rows, and
// runs with its vectors along the rows or across them.
//
// A pass calls `body(place, values...)` for each vector. It is given arrays with a value per row,
// and hands the body those of the vector's lanes.
//
// Sums add short runs in their lanes' precision, and the runs in twice that. Along a row the order
// follows from an element's position alone, so zeros at its end change no bit.
#pragma once

#include "cpu/rows/place.h"
#include "math/long_sum.h"

namespace myops::MYOPS_ISA {

using Doubles = Vec<double>;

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
          body(place<true>(row, at + N, 1), values...);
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
              body(place<true>(row, at + i * N, i), chains[i], values...);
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

  const int64_t whole_ = length & -N;

  // For the `turn`th vector of an unrolled loop.
  template <bool IsWhole>
  MYOPS_INLINE Place<V, Direction::Along, IsWhole> place(int64_t row, int64_t at,
                                                         int turn = 0) const {
    return {row * stride + at,
            row * kept_stride + at,
            at,
            readable,
            static_cast<int>(length - whole_),
            turn * kVectorBytes % 64 == 0,
            rows * stride};
  }

  template <class Step>
  MYOPS_INLINE void rest(int64_t row, int64_t at, Step step) const {
    for (; at < whole_; at += N) step(place<true>(row, at));
    if (whole_ < length) step(place<false>(row, whole_));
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
    sweep(kRun / 4, [&](int64_t row, bool, auto, auto positions) MYOPS_LAMBDA {
      [&](auto... values) MYOPS_LAMBDA {
        positions([&](auto place, int, int) MYOPS_LAMBDA { body(place, values...); });
      }(load<V>(arrays + row)...);
    });
  }

  template <class T>
  MYOPS_INLINE void largest(L* results, const T* data) const {
    sweep(run_length(), [&](int64_t row, bool is_first, auto, auto positions) MYOPS_LAMBDA {
      V most = splat<V>(-kInfinity<V>);
      positions([&](auto place, int, int) MYOPS_LAMBDA { most = max(place.read(data), most); });
      store(results + row, is_first ? most : max(most, load<V>(results + row)));
    });
  }

  // Width is for a body so short that the loop around it counts. It takes no arrays.
  template <int Width = 1, int Count, class Body, class... Arrays>
  MYOPS_INLINE void sum(double* const (&totals)[Count], Body body, const Arrays*... arrays) const {
    static_assert(Width == 1 || sizeof...(arrays) == 0);
    const int64_t apart = kIsFloat<V> ? kCount<Doubles> : padded(rows);
    sweep<Width>(
        run_length(), [&](int64_t row, bool is_first, auto width, auto positions) MYOPS_LAMBDA {
          V chains[width][2][Count] = {};
          [&](auto... values) MYOPS_LAMBDA {
            positions([&](auto place, int turn, int vector)
                          MYOPS_LAMBDA { body(place, chains[vector][turn % 2], values...); });
          }(load<V>(arrays + row)...);
          unroll<width * Count>([&](auto i) MYOPS_LAMBDA {
            constexpr int vector = i / Count, k = i % Count;
            double* const at = totals[k] + row + vector * N;
            Doubles first{}, second{};
            if (!is_first) first = load<Doubles>(at), second = load<Doubles>(at + apart);
            add_run(first, second, chains[vector][0][k] + chains[vector][1][k]);
            store(at, first);
            store(at + apart, second);
          });
        });
    if (kIsFloat<V> || length <= run_length()) return;
    for (double* total : totals) {
      each_row([&](int64_t row) MYOPS_LAMBDA {
        store(total + row,
              LongSum<Doubles>{load<Doubles>(total + row), load<Doubles>(total + apart + row)}
                  .total());
      });
    }
  }

  // Calls step(row, is_first, width, positions) for each `width` vectors of rows, Width or one, and
  // each `depth` positions, which positions(body) visits as body(place, turn, vector).
  template <int Width = 1, class Step>
  MYOPS_INLINE void sweep(int depth, Step step) const {
    const int64_t whole = rows & -N;
    for (int64_t first = 0; first < length; first += depth) {
      const int64_t last = smaller(first + depth, length);
      const auto visit = [&](int64_t row, auto is_whole, auto width) MYOPS_LAMBDA {
        step(row, first == 0, width, [&](auto body) MYOPS_LAMBDA {
          const auto at = [&](int64_t position, int turn) MYOPS_LAMBDA {
            unroll<width>([&](auto vector) MYOPS_LAMBDA {
              const int64_t own = row + vector * N;
              body(Place<V, Direction::Across, is_whole>{position * stride + own,
                                                         position * kept_stride + own, position,
                                                         readable, static_cast<int>(rows - whole)},
                   turn, vector);
            });
          };
          int64_t position = first;
          for (; position + 2 <= last; position += 2) at(position, 0), at(position + 1, 1);
          if (position < last) at(position, 0);
        });
      };
      constexpr std::integral_constant<int, 1> one;
      int64_t row = 0;
      for (; row + Width * N <= whole; row += Width * N)
        visit(row, std::true_type{}, std::integral_constant<int, Width>{});
      if constexpr (Width > 1) {
        for (; row < whole; row += N) visit(row, std::true_type{}, one);
      }
      if (whole < rows) visit(whole, std::false_type{}, one);
    }
  }

 private:
  static constexpr int N = kCount<V>, kRun = 16;

  // Positions that are read side by side. Those a whole number of kilobytes apart share cache sets.
  MYOPS_INLINE int run_length() const { return stride % 256 == 0 ? kRun / 2 : kRun; }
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
