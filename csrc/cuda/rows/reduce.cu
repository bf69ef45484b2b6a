// sum, mean and var.
//
// Each sum is also taken of shrunken terms, which serves if the plain one overflows on the way. A
// variance takes a second pass, around the mean of the first.
#include <algorithm>

#include "cuda/rows/long_sums.cuh"

namespace myops::cuda {
namespace {

// Leaves room for 2^62 squares of the largest distance, and keeps those of a sum that overflowed.
template <class L>
constexpr L kShrink = by_precision<L>(0x1p-96, 0x1p-576);

struct Axes {
  int count;
  int64_t sizes[kMaxDims], strides[kMaxDims];

  Axes(const Axis* axes, int count, int64_t Axis::* stride) : count(count), sizes{}, strides{} {
    for (int d = 0; d < count; ++d) sizes[d] = axes[d].size, strides[d] = axes[d].*stride;
  }

  int64_t elements() const {
    int64_t all = 1;
    for (int d = 0; d < count; ++d) all *= sizes[d];
    return all;
  }

  MYOPS_DEVICE int64_t offset_of(int64_t index) const {
    int64_t offset = 0;
#pragma unroll 1
    for (int d = 0; d + 1 < count; ++d) {
      const int64_t rest = index / sizes[d];
      offset += (index - rest * sizes[d]) * strides[d];
      index = rest;
    }
    return offset + index * strides[count - 1];
  }
};

// A float32 variance is summed in double: in float its roundings would add up to two of its own.
template <class T>
using SquaresLane = std::conditional_t<kIsHalfWidth<T>, float, double>;

template <class T>
constexpr int kSumsOfSquares = std::is_same_v<T, float> ? 2 : 4;  // it needs no shrunken ones

// A thread reads N elements along a row, or one of each of C rows.
template <class T, bool HasSquares, int N, int C>
struct Terms {
  using L = std::conditional_t<HasSquares, SquaresLane<T>, Computed<T>>;
  static constexpr int kPack = N, kColumns = C, K = HasSquares ? kSumsOfSquares<T> : 2;
  const T* data;
  Axes kept, reduced;
  const Computed<T>* centres;

  MYOPS_DEVICE auto sums(const Member& member, Range positions) const {
    if (reduced.count == 1)
      return sums_at(member, positions,
                     [step = N > 1 ? 1 : reduced.strides[0]](int64_t at) { return at * step; });
    return sums_at(member, positions, [this](int64_t at) { return reduced.offset_of(at); });
  }

  template <class Offset>
  MYOPS_DEVICE auto sums_at(const Member& member, Range positions, Offset offset_of) const {
    const int64_t row = member.has_row ? member.row * C : 0;
    const T* const first = data + kept.offset_of(row);
    Array<L, C> centre;
#pragma unroll
    for (int c = 0; c < C; ++c) centre.of[c] = HasSquares ? centres[row + c] : 0;
    if constexpr (C > 1) {
      const auto read = [&](int64_t at) { return load_pack<C>(first + offset_of(at)); };
      const auto terms = [&](const auto& x, int c) { return terms_of(x.of[c], centre.of[c]); };
      return column_sums<L, C, K>(member, positions, read, terms);
    } else {
      const Walk<L, N> walk(member, positions.first, positions.end(),
                            reinterpret_cast<uintptr_t>(first) / sizeof(T));
      const auto x = walk.input([&](int64_t at, auto width) {
        return load_pack<decltype(width)::value, T, L>(first + offset_of(at));
      });
      return walk.template sums<K>([&](L x) { return terms_of(x, centre.of[0]); }, x);
    }
  }

  static MYOPS_DEVICE Array<L, K> terms_of(L x, L centre) {
    if constexpr (HasSquares) {
      const L d = x - centre, small = x * kShrink<L> - centre * kShrink<L>;
      return resize<Array<L, K>>(Array<L, 4>{d, d * d, small, small * small});
    } else {
      return {x, x * kShrink<L>};
    }
  }
};

template <class L>
struct SumSink {
  using Sums = Array<L, 2>;
  Axes results;
  Values sum;
  double divisor;
  L* centres;

  MYOPS_DEVICE void operator()(int64_t row, Sums sums) const {
    const double value =
        is_finite(sums.of[0]) ? sums.of[0] / divisor : sums.of[1] / divisor / kShrink<L>;
    if (centres) centres[row] = value;
    store_value(sum, results.offset_of(row), value);
  }
};

template <class T>
struct SquaresSink {
  using L = SquaresLane<T>;
  using Sums = Array<L, kSumsOfSquares<T>>;
  Axes results;
  Values mean, squares;
  double count, divisor;
  const Computed<T>* centres;

  MYOPS_DEVICE void operator()(int64_t row, Sums sums) const {
    const bool is_plain = is_finite(sums.of[1]);
    const double scale = is_plain ? 1 : kShrink<L>;
    const double of_d = is_plain ? sums.of[0] : sums.of[kSumsOfSquares<T> - 2];
    const double of_squares = is_plain ? sums.of[1] : sums.of[kSumsOfSquares<T> - 1];
    const int64_t at = results.offset_of(row);
    store_value(squares, at, squares_about_mean(of_d, of_squares, count) / divisor / scale / scale);
    store_value(mean, at, centres[row] + (is_finite(of_d) ? of_d / count / scale : 0));
  }
};

// Whether packs of `elements` along `axis`, and no other, are all aligned.
bool lies_in_packs(const Reduction& job, const Axis& axis, int elements) {
  int64_t steps = axis.size;
  const auto note = [&](const Axis& other) {
    if (&other != &axis && other.size > 1) steps |= other.stride;
  };
  std::for_each_n(job.reduced, job.reduced_count, note);
  std::for_each_n(job.kept, job.kept_count, note);
  return axis.stride == 1 && steps % elements == 0 &&
         is_aligned(job.data, elements * element_size(job.dtype));
}

bool runs_across(const Reduction& job) {
  return (job.reduced_count == 1 && job.reduced[0].size == 1) ||
         (job.kept[0].stride != 0 && job.kept[0].stride < job.reduced[0].stride);
}

bool is_read_in_packs(const Reduction& job, int elements) {
  const Axis& row = job.reduced[0];
  return lies_in_packs(job, row, elements) ||
         (job.reduced_count == 1 && row.stride == 1 && may_have_edges(row.size, elements));
}

template <class T, int N, int C>
void run(const Reduction& job, Queue& queue) {
  using L = Computed<T>;
  const Axes kept(job.kept, job.kept_count, &Axis::stride);
  const Axes reduced(job.reduced, job.reduced_count, &Axis::stride);
  const Axes results(job.kept, job.kept_count, &Axis::out_stride);
  const int64_t rows = kept.elements(), length = reduced.elements();
  const int64_t side_by_side = runs_across(job) ? kept.sizes[0] : 1;
  const T* const data = reinterpret_cast<const T*>(job.data);
  const auto sum = [&](const auto& source, const auto& sink) {
    sum_each_row(source, sink, rows, side_by_side, length, queue);
  };
  const Terms<T, false, N, C> terms{data, kept, reduced, nullptr};
  if (job.squares.data == nullptr)
    return sum(terms, SumSink<L>{results, job.sum, job.sum_divisor, nullptr});

  L* const centres = reinterpret_cast<L*>(queue.scratch(rows * sizeof(L)));
  const double count = length;
  sum(terms, SumSink<L>{results, {}, count, centres});
  sum(Terms<T, true, N, C>{data, kept, reduced, centres},
      SquaresSink<T>{results, job.sum, job.squares, count, job.squares_divisor, centres});
}

}  // namespace

void reduce(const Reduction& job, Queue& queue) {
  visit_float(job.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if (is_read_in_packs(job, kPacked<T>)) return run<T, kPacked<T>, 1>(job, queue);
    if (runs_across(job) && lies_in_packs(job, job.kept[0], kPackedColumns<T>))
      return run<T, 1, kPackedColumns<T>>(job, queue);
    run<T, 1, 1>(job, queue);
  });
}

}  // namespace myops::cuda
