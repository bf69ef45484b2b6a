// One non-zero of a sparse product.
#pragma once

#include "core/sparse_product.h"
#include "math/long_sum.h"

namespace myops::MYOPS_ISA {

// Terms in one chain of multiply-adds: with two roundings each if complex, an error of 64 epsilons.
constexpr int kSparseChain = 64;

template <class T>
MYOPS_INLINE Wide<T> value_of(const char* values, const SparseEntry& entry) {
  return to_wide(reinterpret_cast<const T*>(values)[entry.offset]);
}

template <class T>
MYOPS_INLINE Wide<T> sparse_row_times_column(const SparseProduct& p, const SparseRun* run,
                                             int64_t col) {
  LongSum<Wide<T>> sum{};
  for (int64_t i = run[0].first_of_factor, end = run[1].first_of_factor; i < end;) {
    Wide<T> chain{};
    for (const int64_t last = smaller(i + kSparseChain, end); i < last; ++i) {
      const SparseEntry& entry = p.factor_entries[i];
      chain = plus_product(chain, value_of<T>(p.factor_values, entry),
                           to_wide(p.dense.at<T>(0, entry.col, col), p.dense.conj));
    }
    sum.add(chain);
  }
  return sum.total();
}

// Writes the non-zero in `col`. `next_of_self` is the run's first entry not left of it, and moves
// on.
template <class T>
MYOPS_INLINE void write_non_zero(const SparseProduct& p, const Blend& blend, const SparseRun* run,
                                 int64_t col, Wide<T> sum, int64_t& next_of_self) {
  using W = Wide<T>;
  W self{};
  const int64_t first = next_of_self;
  for (; next_of_self < run[1].first_of_self && p.self_entries[next_of_self].col == col;
       ++next_of_self) {
    self = plus(self, value_of<T>(p.self_values, p.self_entries[next_of_self]));
  }
  // What is not stored takes no part, even if its coefficient is infinite.
  Blend present = blend;
  if (first == next_of_self) present.beta = {};
  if (run[0].first_of_factor == run[1].first_of_factor) present.alpha = {};
  const int64_t at = run->position + col - run->col;
  reinterpret_cast<T*>(p.values)[at] = from_wide<T>(present(sum, self));
  p.indices[at] = run->row;
  p.indices[p.non_zeros + at] = col;
}

}  // namespace myops::MYOPS_ISA
