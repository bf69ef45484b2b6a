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
    const T* const x = as<T>(data);
    const int64_t rows = bundle.rows;
    store(summary + ((rows - 1) & -kCount<Doubles>), Doubles{});
    if (scale != 1 || (Way == Direction::Along && rows == 1)) {
      const V factor = splat<V>(scale);
      Walk<Lane<V>, Way>(bundle).sum({summary}, [=](auto at, V* sums) MYOPS_LAMBDA {
        sums[0] += at.inside(at.read(x)) * factor;
      });
    } else if constexpr (Way == Direction::Along) {
      // Two rows far apart keep more lines on their way from memory. The middle one may be in both.
      const int64_t half = rows / 2, apart = half * bundle.stride;
      const Walk<Lane<V>, Way> walk(
          Bundle{rows - half, bundle.length, bundle.stride, bundle.readable - apart, nullptr});
      walk.sum({summary, summary + half}, [=](auto at, V* sums) MYOPS_LAMBDA {
        sums[0] += at.inside(at.read(x)), sums[1] += at.inside(at.read(x + apart));
      });
    } else {
      Walk<Lane<V>, Way>(bundle).template sum<4>(
          {summary}, [=](auto at, V* sums) MYOPS_LAMBDA { sums[0] += at.read(x); });
    }
    for (int64_t row = 0; row < rows; row += kCount<Doubles>)
      store(summary + padded(rows) + row, Doubles{});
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
    for (int64_t row = 0; row < rows; row += kCount<Doubles>) {
      const Doubles sum =
          LongSum<Doubles>{load<Doubles>(total + row), load<Doubles>(total + padded(rows) + row)}
              .total();
      store(total + row, divisor == 1 ? sum : sum / divisor);
      missing |= is_missing(sum, rows - row);
    }
    return !any(missing);
  }

  template <class T>
  static bool add_few(const Bundle& bundle, const char* data, double divisor, char* out) {
    using V = Vec<Computed<T>>;
    const T* const x = as<T>(data);
    const Lane<V> count = divisor;
    const int64_t rows = bundle.rows;
    Ints<V> is_lost{};
    const auto add = [&](int64_t row, bool, auto, auto positions) MYOPS_LAMBDA {
      V chains[2] = {};
      positions([&](auto at, int turn, int) MYOPS_LAMBDA { chains[turn % 2] += at.read(x); });
      const V sum = chains[0] + chains[1], result = count == 1 ? sum : sum / count;
      is_lost |= ~is_finite(sum);
      row + kCount<V> <= rows ? store_as(as<T>(out) + row, result)
                              : store_first(as<T>(out) + row, result, rows - row);
    };
    Walk<Lane<V>, Direction::Across>(bundle).sweep(kMostFewTerms, add);
    return !any(is_lost);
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
    moments.measure(walk, as<T>(data), 1, nullptr);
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
    return has_squares ? ReductionKernels{Squares::summarize<T, way>, Squares::merge,
                                          Squares::finish, nullptr}
                       : ReductionKernels{Sums::summarize<T, way>, Sums::merge, Sums::finish,
                                          way == Direction::Across ? Sums::add_few<T> : nullptr};
  });
}

}  // namespace myops::MYOPS_ISA
