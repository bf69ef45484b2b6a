// A few queries' weights times values that are read where they lie.
#pragma once

#include "cpu/attention/products.h"
#include "cpu/gemm/tuning.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {

constexpr int kRowsAtOnce = cpu::tuning::kMostOrderedDotRows;

// sums[row] = factors[row] * sums[row] + weights[row] @ values, as one chain of `keys` terms.
template <class T>
struct Mix {
  using L = Computed<T>;
  using V = Vec<L>;

  Grid<L> sums, weights;
  const L* factors;
  Grid<const T> values;
  Grid<const T> ahead;  // as many rows to fetch meanwhile, since memory would else be idle
  int64_t keys;

  MYOPS_OUTLINE void run(int rows, int64_t size) const {
    with_constant<kRowsAtOnce>(rows, [&](auto height) MYOPS_LAMBDA {
      int64_t at = 0;
      unroll<4>([&](auto halvings) MYOPS_LAMBDA {
        constexpr int kVectors = 8 >> halvings;
        // The registers hold the sums, a weight for each row and a vector of values.
        if constexpr (height * (kVectors + 1) < kVectorRegisters) {
          for (; at + kVectors * kCount<V> <= size; at += kVectors * kCount<V>)
            columns<height, kVectors>(at);
        }
      });
      if (at < size) columns<height, 1>(at, size - at);
    });
  }

 private:
  template <int Rows, int Vectors, class... Count>
  MYOPS_INLINE void columns(int64_t at, Count... count) const {
    constexpr int N = kCount<V>;
    V tile[Rows][Vectors] = {};
    const T *from = values.data + at, *next = ahead.data + at;
    for (int64_t key = 0; key < keys; ++key, from += values.stride, next += ahead.stride) {
      V weight[Rows];
      unroll<Rows>([&](auto r) MYOPS_LAMBDA { weight[r] = splat<V>(weights[r][key]); });
      unroll<Vectors>([&](auto v) MYOPS_LAMBDA {
        if (v * N * sizeof(T) % kLineBytes == 0) __builtin_prefetch(next + v * N, 0, 2);
        const V value = load_as<V>(from + v * N, count...);
        unroll<Rows>([&](auto r)
                         MYOPS_LAMBDA { tile[r][v] = accumulate(weight[r], value, tile[r][v]); });
      });
    }
    unroll<Rows * Vectors>([&](auto i) MYOPS_LAMBDA {
      constexpr int r = i / Vectors, v = i % Vectors;
      L* const sum = sums[r] + at + v * N;
      store(sum, mul_add(load<V>(sum), splat<V>(factors[r]), tile[r][v]));
    });
  }
};

}  // namespace myops::MYOPS_ISA
