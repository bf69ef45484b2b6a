#include "core/range.h"
#include "cpu/sparse/sparse.h"
#include "math/sparse_run.h"

namespace myops::MYOPS_ISA {
namespace {

// Writes the indices of these columns, and their values again where self has a part in them.
template <class T>
MYOPS_INLINE void finish(const SparseProduct& p, const Blend& blend, const SparseRun* run,
                         Range range, const Wide<T>* sums, int64_t& next_of_self) {
  const int64_t row = run->row;
  int64_t* __restrict rows = p.indices + run->position + range.first - run->col;
  int64_t* __restrict cols = rows + p.non_zeros;
  for (int64_t i = 0; i < range.count; ++i) rows[i] = row, cols[i] = range.first + i;
  while (next_of_self < run[1].first_of_self && p.self_entries[next_of_self].col < range.end()) {
    const int64_t shared = p.self_entries[next_of_self].col;
    write_non_zero<T>(p, blend, run, shared, sums[shared - range.first], next_of_self);
  }
}

// Writes the run's columns from `col` on in groups of Vectors vectors, and returns where it
// stopped.
template <class T, int Vectors>
int64_t write_vectors(const SparseProduct& p, const Blend& blend, const SparseRun* run, int64_t col,
                      int64_t end, int64_t& next_of_self) {
  using V = Vec<Wide<T>>;
  constexpr int N = kCount<V>;
  for (; col + Vectors * N <= end; col += Vectors * N) {
    V sums[Vectors];
    const auto sum_chain = [&](int64_t first, int64_t last) MYOPS_LAMBDA {
      unroll<Vectors>([&](auto v) MYOPS_LAMBDA { sums[v] = V{}; });
      for (int64_t i = first; i < last; ++i) {
        const SparseEntry& entry = p.factor_entries[i];
        const V value = splat<V>(value_of<T>(p.factor_values, entry));
        const T* row = &p.dense.at<T>(0, entry.col, col);
        unroll<Vectors>([&](auto v) MYOPS_LAMBDA {
          sums[v] = mul_add(value, load_as<V>(row + v * N), sums[v]);
        });
      }
    };
    const int64_t first = run[0].first_of_factor, last = run[1].first_of_factor;
    if (last - first <= kSparseChain) {
      sum_chain(first, last);
    } else {
      LongSum<V> totals[Vectors] = {};
      for (int64_t i = first; i < last; i += kSparseChain) {
        sum_chain(i, smaller(i + kSparseChain, last));
        unroll<Vectors>([&](auto v) MYOPS_LAMBDA { totals[v].add(sums[v]); });
      }
      unroll<Vectors>([&](auto v) MYOPS_LAMBDA { sums[v] = totals[v].total(); });
    }
    const int64_t at = run->position + col;
    const V alpha = splat<V>(p.alpha.as<Wide<T>>());
    Wide<T> lanes[Vectors * N];
    unroll<Vectors>([&](auto v) MYOPS_LAMBDA {
      store_as(reinterpret_cast<T*>(p.values) + at + v * N, alpha * sums[v]);
      store(lanes + v * N, sums[v]);
    });
    finish<T>(p, blend, run, {col, Vectors * N}, lanes, next_of_self);
  }
  return col;
}

// For any dtype and strides: sparse_row_times_column, with several columns' chains side by side.
constexpr int64_t kBatchCols = 128;

template <class T>
void write_batch(const SparseProduct& p, const Blend& blend, const SparseRun* run, Range cols,
                 int64_t& next_of_self) {
  using W = Wide<T>;
  W sums[kBatchCols];
  LongSum<W> totals[kBatchCols];
  const int64_t first = run[0].first_of_factor, last = run[1].first_of_factor;
  const bool is_long = last - first > kSparseChain;
  for (int64_t j = 0; j < cols.count; ++j) sums[j] = {};
  for (int64_t j = 0; is_long && j < cols.count; ++j) totals[j] = {};
  for (int64_t i = first; i < last; ++i) {
    const SparseEntry& entry = p.factor_entries[i];
    const W value = value_of<T>(p.factor_values, entry);
    const T* const row = &p.dense.at<T>(0, entry.col, cols.first);
    const auto add = [&](int64_t stride, bool conj) MYOPS_LAMBDA {
      for (int64_t j = 0; j < cols.count; ++j)
        sums[j] = plus_product(sums[j], value, to_wide(row[j * stride], conj));
    };
    p.dense.col_stride == 1 && !p.dense.conj ? add(1, false)
                                             : add(p.dense.col_stride, p.dense.conj);
    if (!is_long || ((i + 1 - first) % kSparseChain != 0 && i + 1 < last)) continue;
    for (int64_t j = 0; j < cols.count; ++j) {
      totals[j].add(sums[j]);
      sums[j] = i + 1 < last ? W{} : totals[j].total();
    }
  }
  const Blend alone(first < last ? p.alpha : Number{}, {});
  T* const values = reinterpret_cast<T*>(p.values) + run->position + cols.first - run->col;
  for (int64_t j = 0; j < cols.count; ++j) values[j] = from_wide<T>(alone(sums[j], W{}));
  finish<T>(p, blend, run, cols, sums, next_of_self);
}

template <class T>
void write_run(const SparseProduct& p, const Blend& blend, const SparseRun* run) {
  const int64_t end = run->col + run[1].position - run[0].position;
  int64_t col = run->col, next_of_self = run->first_of_self;
  if constexpr (!kIsComplex<T>) {
    if (p.dense.col_stride == 1 && blend.fits_float) {
      col = write_vectors<T, 8>(p, blend, run, col, end, next_of_self);
      col = write_vectors<T, 1>(p, blend, run, col, end, next_of_self);
    }
  }
  for (; col < end; col += kBatchCols)
    write_batch<T>(p, blend, run, {col, smaller(kBatchCols, end - col)}, next_of_self);
}

}  // namespace

void write_runs(const SparseProduct& p, int64_t begin, int64_t end) {
  const Blend blend(p.alpha, p.beta);
  visit_factor(p.dense.dtype, [&](auto tag) {
    for (int64_t i = begin; i < end; ++i)
      write_run<typename decltype(tag)::type>(p, blend, p.runs + i);
  });
}

}  // namespace myops::MYOPS_ISA
