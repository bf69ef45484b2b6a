// The microkernel: a tile of sums held in registers while a row of the packed panel meets one
// broadcast value from each row of A.
#pragma once

#include "cpu/gemm/wide.h"

namespace myops::MYOPS_ISA {

constexpr int kTileRows = 6;
constexpr int kTileVectors = kVectorRegisters / 8;

// Rows of a packed panel of B, which must stay in L1.
constexpr int kSteps = kVectorBytes == 64 ? 128 : 256;

// The spare vector takes the zero padding of a row's tail, and keeps rows apart in the cache's
// sets.
template <class L>
constexpr int kBlockStride = kSteps + 64 / sizeof(L);
template <class L>
constexpr int kPanelStride = kTileVectors * kLanes<L>;

// GCC would reorder the integer arithmetic of unrolled steps, and run out of registers.
template <class S>
MYOPS_INLINE S kept_in_order(S value) {
#if defined(__x86_64__)
  if constexpr (kIsInteger<S>) asm volatile("" : "+v"(value));
#endif
  return value;
}

// Step::apply(a, b, sum) gives the next sum, from lanes of Step::Operand and Step::Sum.
template <class Step, int Rows, int Vectors>
__attribute__((noinline)) void multiply_tile(int steps, const TileFactors& factors,
                                             const TileSums& sums, Prefetch& prefetch) {
  using L = typename Step::Operand;
  using V = Vec<L>;
  using S = Vec<typename Step::Sum>;
  S tile[Rows][Vectors] = {};
  const int64_t a_stride = factors.a_stride, b_stride = factors.b_stride;
  // Two pointers reach six rows with x86's addressing modes.
  const char *a[] = {factors.a, factors.a + (Rows > 3 ? 3 * a_stride : 0)}, *b = factors.b;
  const auto step = [&](int k) MYOPS_LAMBDA {
    V row[Vectors];
    unroll<Vectors>([&](auto v)
                        MYOPS_LAMBDA { row[v] = kept_in_order(load<V>(b + v * kVectorBytes)); });
    unroll<Rows>([&](auto r) MYOPS_LAMBDA {
      const V value = splat<V>(load<L>(a[r / 3] + r % 3 * a_stride + k * sizeof(L)));
      unroll<Vectors>([&](auto v) MYOPS_LAMBDA {
        tile[r][v] = kept_in_order(Step::apply(value, row[v], tile[r][v]));
      });
    });
    b += b_stride;
  };
  const auto advance_a = [&](int k) MYOPS_LAMBDA {
    a[0] += k * sizeof(L);
    a[1] += k * sizeof(L);
  };

  constexpr int64_t kDense = kTileVectors * kVectorBytes;
  const auto each_vector = [](auto* row, int64_t stride, auto body) MYOPS_LAMBDA {
    unroll<Rows>([&](auto r) MYOPS_LAMBDA {
      unroll<Vectors>([&](auto v) MYOPS_LAMBDA { body(r, v, row + v * kVectorBytes); });
      row += stride;
    });
  };
  const auto fetch = [](auto, auto v, const char* at) MYOPS_LAMBDA {
    if (v * kVectorBytes % 64 == 0) __builtin_prefetch(at);
  };
  each_vector(sums.to, sums.to_stride, fetch);
  if (sums.earlier && sums.earlier != sums.to) each_vector(sums.earlier, kDense, fetch);

  // Prefetches that come in a burst are dropped, so they are spread over the steps.
  constexpr int kUnrolled = 4;
  const char* line = prefetch.line;
  int left_in_run = prefetch.left_in_run, pairs = (prefetch.quota + 1) / 2;
  const int pairs_per_turn = 1 + pairs * kUnrolled / (steps + 1);
  for (; steps >= kUnrolled; steps -= kUnrolled) {
    for (int i = 0; i < pairs_per_turn && pairs > 0; ++i, --pairs) {
      __builtin_prefetch(line, 0, 2);
      __builtin_prefetch(line + 64, 0, 2);
      line += 128;
      if ((left_in_run -= 2) <= 0) {
        left_in_run = prefetch.lines_per_run;
        line += prefetch.gap;
      }
    }
    unroll<kUnrolled>(step);
    advance_a(kUnrolled);
  }
  for (; steps > 0; --steps) {
    step(0);
    advance_a(1);
  }
  prefetch.line = line;
  prefetch.left_in_run = left_in_run;

  const auto add = [&](auto r, auto v, const char* at) MYOPS_LAMBDA { tile[r][v] += load<S>(at); };
  if (sums.earlier) each_vector(sums.earlier, kDense, add);
  if (sums.bias) each_vector(sums.bias, sums.bias_stride, add);
  each_vector(sums.to, sums.to_stride,
              [&](auto r, auto v, char* at) MYOPS_LAMBDA { store(at, tile[r][v]); });
}

// Picks the kernel for an edge tile. An element takes Parts lanes; a step covers Pack values of k.
template <class Step, int Parts = 1, int Pack = 1>
void tile(int rows, int cols, int count, const TileFactors& factors, const TileSums& sums,
          Prefetch& prefetch) {
  using L = typename Step::Operand;
  with_constant<kTileRows>(rows, [&](auto r) {
    with_constant<kTileVectors>(ceil_div(cols * Parts, kLanes<L>), [&](auto v) {
      multiply_tile<Step, r, v>(count * Parts / Pack, factors, sums, prefetch);
    });
  });
}

}  // namespace myops::MYOPS_ISA
