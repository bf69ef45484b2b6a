#include "cpu/sparse/sparse.h"
#include "math/sparse_run.h"

namespace myops::MYOPS_ISA {
namespace {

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
    // Most non-zeros have no part in self; the others are written again.
    const int64_t at = run->position + col, row = run->row;
    const V alpha = splat<V>(p.alpha.as<Wide<T>>());
    Wide<T> lanes[Vectors * N];
    unroll<Vectors>([&](auto v) MYOPS_LAMBDA {
      store_as(reinterpret_cast<T*>(p.values) + at + v * N, alpha * sums[v]);
      store(lanes + v * N, sums[v]);
    });
    int64_t* __restrict rows = p.indices + at;
    int64_t* __restrict cols = rows + p.non_zeros;
    for (int i = 0; i < Vectors * N; ++i) {
      rows[i] = row;
      cols[i] = col + i;
    }
    while (next_of_self < run[1].first_of_self &&
           p.self_entries[next_of_self].col < col + Vectors * N) {
      const int64_t shared = p.self_entries[next_of_self].col;
      write_non_zero<T>(p, blend, run, shared, lanes[shared - col], next_of_self);
    }
  }
  return col;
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
  for (; col < end; ++col) {
    write_non_zero<T>(p, blend, run, col, sparse_row_times_column<T>(p, run, col), next_of_self);
  }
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
