// Summaries of the pieces of rows, for sum, mean and var.
#include "cpu/rows/moments.h"

namespace myops::MYOPS_ISA {
namespace {

// Calls body(arrays...) with a vector of each of a summary's arrays, and stores what it leaves.
template <class Body>
MYOPS_INLINE void update(int64_t rows, double* summary, Body body) {
  for (int64_t row = 0; row < rows; row += kCount<Doubles>) {
    Doubles own[kSummaryArrays];
    unroll<kSummaryArrays>(
        [&](auto i) MYOPS_LAMBDA { own[i] = load<Doubles>(summary + i * padded(rows) + row); });
    body(row, own[0], own[1], own[2]);
    unroll<kSummaryArrays>([&](auto i)
                               MYOPS_LAMBDA { store(summary + i * padded(rows) + row, own[i]); });
  }
}

MYOPS_INLINE auto is_missing(Doubles result, int64_t rows_left) {
  return ~is_finite(result) & (lane_numbers<Doubles>() < static_cast<double>(rows_left));
}

// A summary is the sum, and what its roundings lost.
struct Sums {
  template <class T, Direction Way>
  static void summarize(const Bundle& bundle, const char* data, double scale, double* summary) {
    using V = Vec<Computed<T>>;
    const T* const x = reinterpret_cast<const T*>(data);
    const Walk<Lane<V>, Way> walk(bundle);
    const V factor = splat<V>(scale);
    store(summary + ((bundle.rows - 1) & -kCount<Doubles>), Doubles{});
    if (scale == 1) {
      walk.sum({summary}, [=](auto at, V* sums) MYOPS_LAMBDA { sums[0] += at.inside(at.read(x)); });
    } else {
      walk.sum({summary},
               [=](auto at, V* sums) MYOPS_LAMBDA { sums[0] += at.inside(at.read(x)) * factor; });
    }
    walk.each_row([&](int64_t row) { store(summary + padded(bundle.rows) + row, Doubles{}); });
  }

  static void merge(int64_t rows, double* total, double, const double* further, double) {
    const int64_t lost = padded(rows);
    for (int64_t row = 0; row < rows; row += kCount<Doubles>) {
      LongSum<Doubles> sum{load<Doubles>(total + row), load<Doubles>(total + lost + row)};
      sum.add(load<Doubles>(further + row));
      store(total + row, sum.rounded);
      store(total + lost + row, sum.lost + load<Doubles>(further + lost + row));
    }
  }

  static bool finish(int64_t rows, double* total, const Reduction& job) {
    Ints<Doubles> missing{};
    const double divisor = job.sum_divisor;
    update(rows, total, [&](int64_t row, Doubles& sum, Doubles& lost, Doubles&) MYOPS_LAMBDA {
      sum = LongSum<Doubles>{sum, lost}.total();
      if (divisor != 1) sum /= divisor;
      missing |= is_missing(sum, rows - row);
    });
    return !any(missing);
  }
};

// A summary is a number near the mean, the squared distances from the mean, and the mean's distance
// from that number. Two of them merge as in Chan, Golub and LeVeque, 1979.
struct Squares {
  template <class T, Direction Way>
  static void summarize(const Bundle& bundle, const char* data, double scale, double* summary) {
    using L = std::conditional_t<kIsHalfWidth<T>, float, double>;
    Walk<L, Way> walk(bundle);
    const Moments<T, L> moments(walk, scale);
    moments.measure(walk, reinterpret_cast<const T*>(data), 1, nullptr);
    const double count = bundle.length;
    update(bundle.rows, summary,
           [=](int64_t row, Doubles& near, Doubles& squares, Doubles& offset) MYOPS_LAMBDA {
             near = load_as<Doubles>(moments.shift + row);
             squares = load<Doubles>(moments.variance + row) * count;
             offset = load<Doubles>(moments.offset + row);
           });
  }

  static void merge(int64_t rows, double* total, double count, const double* further,
                    double added) {
    const double share = added / (count + added);
    update(rows, total,
           [=](int64_t row, Doubles& near, Doubles& squares, Doubles& offset) MYOPS_LAMBDA {
             const auto other = [&](int i) {
               return load<Doubles>(further + i * padded(rows) + row);
             };
             const Doubles step = (other(0) - near) + (other(2) - offset);
             squares += other(1) + step * step * (count * share);
             // An infinite mean stays so.
             offset = is_finite(offset) ? offset + step * share : offset + other(2);
           });
  }

  static bool finish(int64_t rows, double* total, const Reduction& job) {
    Ints<Doubles> missing{};
    const double divisor = job.squares_divisor;
    update(rows, total,
           [&](int64_t row, Doubles& mean, Doubles& squares, Doubles& offset) MYOPS_LAMBDA {
             mean += offset;
             missing |= is_missing(squares, rows - row);
             squares /= divisor;
           });
    return !any(missing);
  }
};

}  // namespace

ReductionKernels reduction_kernels(DType dtype, Direction direction, bool has_squares) {
  return visit_rows(dtype, direction, [=](auto tag, auto way) {
    using T = typename decltype(tag)::type;
    return has_squares
               ? ReductionKernels{Squares::summarize<T, way>, Squares::merge, Squares::finish}
               : ReductionKernels{Sums::summarize<T, way>, Sums::merge, Sums::finish};
  });
}

}  // namespace myops::MYOPS_ISA
