// The mean and variance of each row, without cancellation or overflow.
//
// One pass sums d = x * scale - shift and its square. For ordinary rows a scale of 1 and no shift
// will do. The pass is repeated with a better guess for a row whose mean is large beside its
// spread, or whose squares leave the range; the other rows keep theirs, and so their bits.
#pragma once

#include "cpu/rows/walk.h"

namespace myops::MYOPS_ISA {

// T is stored and L computed. Without Centres the mean counts as zero.
template <class T, class L, bool Centres = true>
struct Moments {
  using V = Vec<L>;

  L *scale, *shift;
  double *offset, *variance;  // the mean of d, and its variance

  MYOPS_INLINE Moments(PerRow& rows, L first_scale)
      : scale(rows.array<L>(first_scale)),
        shift(rows.array<L>()),
        offset(rows.totals()),
        variance(rows.totals()) {}

  static MYOPS_INLINE V shifted(V x, V scale, V shift) {
    return Centres ? mul_add(x, scale, -shift) : x * scale;
  }

  // Each `group` rows count as one. With `eps`, which is to be added to the variance, scales
  // change.
  template <Direction Way>
  MYOPS_INLINE void measure(const Walk<L, Way>& walk, const T* x, int64_t group,
                            const double* eps) const {
    const auto add = [=](auto at, V* sums, V scale, V shift) MYOPS_LAMBDA {
      const V d = at.inside(shifted(at.read(x), scale, shift));
      sums[0] = mul_add(d, d, sums[0]);
      if constexpr (Centres) sums[1] += d;
    };
    // A scale, a shift, and a shift that mends the rounding of that one.
    for (int guesses_left = 3;; --guesses_left) {
      if constexpr (Centres)
        walk.sum({variance, offset}, add, scale, shift);
      else
        walk.sum({variance}, add, scale, shift);
      if (group > 1) pool(walk.rows, group);
      const bool is_settled = average(walk.rows, walk.length * group, eps ? *eps : 1);
      if (is_settled || guesses_left == 0 || !guess_again(walk.rows, eps)) return;
    }
  }

 private:
  // The squared mean of d may be this many variances: what cancels then is far below T's precision.
  static constexpr double kMostCancelled = sizeof(T) == sizeof(L) ? 0.25
                                           : kIsHalfWidth<T>      ? 4
                                                                  : 0x1p16;
  // Under this mean square, the squares of the smallest differences are subnormal.
  static constexpr double kLeastSquare = by_precision<V>(0x1p-70, 0x1p-900);
  // These bring the squares of the largest and the smallest numbers well inside the range.
  static constexpr L kShrink = by_precision<V>(0x1p-70, 0x1p-540),
                     kMagnify = by_precision<V>(0x1p80, 0x1p600);

  MYOPS_INLINE void pool(int64_t rows, int64_t group) const {
    for (double* totals : {offset, variance}) {
      for (double* first = totals; first < totals + rows; first += group) {
        double all = 0;
        for (int64_t i = 0; i < group; ++i) all += first[i];
        for (int64_t i = 0; i < group; ++i) first[i] = all;
      }
    }
  }

  // Turns the sums into moments, and returns whether all rows are plainly ordinary.
  MYOPS_INLINE bool average(int64_t rows, double count, double eps) const {
    Ints<Doubles> is_odd{};
    const double share = 1 / count;
    for (int64_t row = 0; row < rows; row += kCount<Doubles>) {
      const auto mean_of = [&](const double* sums) MYOPS_LAMBDA {
        return kIsDouble<T> ? load<Doubles>(sums + row) / count : load<Doubles>(sums + row) * share;
      };
      const Doubles mean = Centres ? mean_of(offset) : Doubles{};
      const Doubles spread = at_least(mul_add(-mean, mean, mean_of(variance)), 0);
      store(offset + row, mean);
      store(variance + row, spread);
      const auto is_fine = (mean * mean <= kMostCancelled * spread) & is_finite(spread) &
                           (spread + eps >= kLeastSquare);
      is_odd |= ~is_fine & (lane_numbers<Doubles>() < static_cast<double>(rows - row));
    }
    return !any(is_odd);
  }

  // Returns whether a guess has changed.
  MYOPS_INLINE bool guess_again(int64_t rows, const double* eps) const {
    bool has_changed = false;
    for (int64_t row = 0; row < rows; ++row) {
      const double square = offset[row] * offset[row], mean_square = square + variance[row];
      const bool may_scale = eps && scale[row] == 1;
      const L centre = shift[row] + offset[row];
      if (may_scale && !(mean_square < kInfinity<double>)) {
        scale[row] = kShrink, shift[row] = 0;
      } else if (may_scale && shift[row] == 0 && mean_square + fabs(*eps) < kLeastSquare) {
        scale[row] = kMagnify;
      } else if (!(square <= kMostCancelled * variance[row] && square < kInfinity<double>) &&
                 is_finite(centre) && centre != shift[row]) {
        shift[row] = centre;
      } else {
        continue;
      }
      has_changed = true;
    }
    return has_changed;
  }
};

}  // namespace myops::MYOPS_ISA
