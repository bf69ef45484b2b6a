// The microkernel: a tile of accumulators held in registers while a row of the packed panel meets
// one broadcast value from each row of A.
#pragma once

#include "cpu/ukernels/vectors.h"
#include "math/long_sum.h"

namespace myops::MYOPS_ISA {

// With a row of the panel and a broadcast value, the accumulators fill the registers.
constexpr int kTileRows = 6;
constexpr int kTileVectors = kVectorRegisters / 8;

template <class L>
constexpr int kPanelStride = kTileVectors * kLanes<L>;

// Prefetches one turn's share of `pairs` of lines, and returns how many are left. The walk stays in
// memory, since the tile needs the registers.
MYOPS_INLINE int fetch_turn(Prefetch& walk, int pairs) {
  asm volatile("" : "+m"(walk));
  const char* line = walk.line;
  int left_in_run = walk.left_in_run;
  const int rest = pairs > walk.pairs_per_turn ? pairs - walk.pairs_per_turn : 0;
  do {
    __builtin_prefetch(line, 0, 2);
    __builtin_prefetch(line + kLineBytes, 0, 2);
    line += walk.step;
    if (--left_in_run == 0) {
      left_in_run = walk.pairs_per_run;
      line += walk.gap;
    }
  } while (--pairs > rest);
  walk.line = line;
  walk.left_in_run = left_in_run;
  return rest;
}

// Step::apply(a, b, sum) gives the next sum, from lanes of Step::Operand and Step::Sum. A step
// covers Step::kValues of k.
template <class L>
struct MultiplyAdd {
  using Operand = L;
  using Sum = L;
  static constexpr int kValues = 1;
  static MYOPS_INLINE Vec<L> apply(Vec<L> a, Vec<L> b, Vec<L> sum) { return accumulate(a, b, sum); }
};

// One step of a tile: a row of the panel meets a_of(r) in each row r.
template <class Step, int Rows, int Vectors, class S, class B, class A>
MYOPS_INLINE void add_step_at(S (&tile)[Rows][Vectors], B address_of_vector, A a_of) {
  using V = Vec<typename Step::Operand>;
  V row[Vectors];
  MYOPS_UNROLLED_FOR (v, Vectors) row[v] = kept_in_order(load_as<V>(address_of_vector(v)));
  MYOPS_UNROLLED_FOR (r, Rows) {
    const V value = splat<V>(a_of(r));
    MYOPS_UNROLLED_FOR (v, Vectors)
      tile[r][v] = kept_in_order(Step::apply(value, row[v], tile[r][v]));
  }
}

template <class Step, int Rows, int Vectors, class S, class Panel, class A>
MYOPS_INLINE void add_step(S (&tile)[Rows][Vectors], const Panel* b, A a_of) {
  add_step_at<Step>(
      tile, [&](int v) MYOPS_LAMBDA { return b + v * kLanes<typename Step::Operand>; }, a_of);
}

// How a kernel finds its operands: A along its rows or down its columns, or either through tables.
enum class Access { Rows, Columns, IndirectA, IndirectB };

// Rows of A or vectors of B that lie anywhere, of which the first is at `first`.
template <int Count>
struct IndirectLines {
  const char* lines[Count];

  MYOPS_INLINE IndirectLines(const TileOperands& operands, const char* first, bool is_used) {
    MYOPS_UNROLLED_FOR (i, Count) {
      lines[i] = is_used ? first + (operands.starts[i] - operands.starts[0]) : nullptr;
      if (is_used) asm("" : "+r"(lines[i]));  // or GCC adds the three terms again for each value
    }
  }
};

// The panel holds elements of Panel.
template <class Step, class Panel, int Rows, int Vectors, Access How = Access::Rows>
__attribute__((noinline)) void multiply_tile(int steps, const TileOperands& operands,
                                             const Accumulators& acc, Prefetch& prefetch) {
  using L = typename Step::Operand;
  using S = Vec<typename Step::Sum>;
  constexpr bool kIsTransposed = How == Access::Columns, kHasIndirectA = How == Access::IndirectA,
                 kHasIndirectB = How == Access::IndirectB;
  // Integers wrap, so their order does not matter.
  const int run_steps = kIsInteger<S> ? INT32_MAX : operands.run_length / Step::kValues;
  S tile[Rows][Vectors];
  const int64_t a_stride = operands.a_stride, b_stride = operands.b_stride;
  // Two pointers reach six rows with x86's addressing modes.
  const char *a[] = {operands.a, operands.a + (Rows > 3 ? 3 * a_stride : 0)}, *b = operands.b;
  const IndirectLines<Rows> rows(operands, operands.a, kHasIndirectA);
  const IndirectLines<Vectors> vectors(operands, operands.b, kHasIndirectB);
  if (kHasIndirectB) b = reinterpret_cast<const char*>(operands.steps);
  if (kHasIndirectA) a[0] = reinterpret_cast<const char*>(operands.steps);
  constexpr int kStepBytes = kHasIndirectA ? sizeof(int32_t) : sizeof(L);
  const auto step = [&](int k) MYOPS_LAMBDA {
    const int64_t offset = kHasIndirectA   ? load<int32_t>(a[0] + k * kStepBytes)
                           : kHasIndirectB ? load<int32_t>(b)
                                           : 0;
    const auto vector_at = [&](int v) MYOPS_LAMBDA {
      return kHasIndirectB ? reinterpret_cast<const Panel*>(vectors.lines[v] + offset)
                           : reinterpret_cast<const Panel*>(b) + v * kLanes<L>;
    };
    add_step_at<Step>(tile, vector_at, [&](auto r) MYOPS_LAMBDA {
      if (kHasIndirectA) return load<L>(rows.lines[r] + offset);
      if (kIsTransposed) return load<L>(a[0] + r * sizeof(L));
      return load<L>(a[r / 3] + r % 3 * a_stride + k * sizeof(L));
    });
    b += kHasIndirectB ? sizeof(int32_t) : b_stride;
    if (kIsTransposed) a[0] += a_stride;
  };
  const auto advance_a = [&](int k) MYOPS_LAMBDA {
    if (!kIsTransposed) a[0] += k * kStepBytes, a[1] += k * kStepBytes;
  };

  constexpr int64_t kDense = kTileVectors * kVectorBytes;
  const auto each_vector = [](auto* row, int64_t stride, auto body) MYOPS_LAMBDA {
    MYOPS_UNROLLED_FOR (r, Rows) {
      MYOPS_UNROLLED_FOR (v, Vectors) body(r, v, row + v * kVectorBytes);
      row += stride;
    }
  };
  const auto fetch = [](auto, auto v, const char* at) MYOPS_LAMBDA {
    if (v * kVectorBytes % kLineBytes == 0) __builtin_prefetch(at);
  };
  const auto add = [&](auto r, auto v, const char* at) MYOPS_LAMBDA { tile[r][v] += load<S>(at); };
  const auto write = [&](auto r, auto v, char* at) MYOPS_LAMBDA { store(at, tile[r][v]); };
  if (!acc.is_near) each_vector(acc.to, acc.to_stride, fetch);
  if (acc.earlier && acc.earlier != acc.to) each_vector(acc.earlier, kDense, fetch);

  // Prefetches that come in a burst are dropped, so they are spread over the turns of the loop. A
  // turn of the whole tile has 96 multiply-adds, beside which its other instructions count little.
  constexpr bool kIsWhole = Rows == kTileRows && Vectors == kTileVectors;
  constexpr int kTurnSteps = kIsWhole && !kIsInteger<S> ? 16 / kTileVectors : 4;
  int pairs = prefetch.quota;
  if (pairs > 0) prefetch.pairs_per_turn = 1 + pairs * kTurnSteps / (steps + 1);
  [[maybe_unused]] int64_t below = (Rows - 1) * a_stride;
  alignas(kLineBytes) char between_runs[Rows * kDense];
  for (const char* earlier = acc.earlier;; earlier = between_runs) {
    MYOPS_UNROLLED_FOR (i, Rows * Vectors) tile[i / Vectors][i % Vectors] = S{};
    const int run = smaller(steps, run_steps);
    steps -= run;
    const auto at = [&]() MYOPS_LAMBDA { return kIsTransposed ? b : a[0]; };
    const int64_t step_bytes = kIsTransposed ? b_stride : kStepBytes;
    for (const char* end = at() + (run & -kTurnSteps) * step_bytes; at() != end;) {
      if (pairs > 0) pairs = fetch_turn(prefetch, pairs);
      if constexpr (kIsWhole && kVectorBytes == kLineBytes && How == Access::Rows) {
        // The next tile's rows of A, which may lie in L3: two of them in each turn.
        below = (below == (2 * Rows - 4) * a_stride ? (Rows - 1) * a_stride : below) + a_stride;
        __builtin_prefetch(a[0] + below, 0, 2);
        __builtin_prefetch(a[1] + below, 0, 2);
      }
      unroll<kTurnSteps>(step);
      advance_a(kTurnSteps);
    }
    for (int left = run & (kTurnSteps - 1); left > 0; --left) {
      step(0);
      advance_a(1);
    }
    if (earlier) each_vector(earlier, kDense, add);
    if (steps == 0) break;
    each_vector(+between_runs, kDense, write);
  }

  if (kIsTransposed && acc.bias_scale) {
    each_vector(acc.bias, acc.bias_stride, [&](auto r, auto v, const char* at) MYOPS_LAMBDA {
      tile[r][v] = mul_add(load<S>(at), load<S>(acc.bias_scale + v * kVectorBytes), tile[r][v]);
    });
  } else if (acc.bias) {
    each_vector(acc.bias, acc.bias_stride, add);
  }
  each_vector(acc.to, acc.to_stride, write);
}

// Picks the kernel for an edge tile. An element takes Parts lanes. A Panel of 16-bit floats is read
// in its full width, which a packed weight allows.
template <class Step, int Parts = 1, Access How = Access::Rows,
          class Panel = typename Step::Operand>
void gemm(int rows, int cols, int64_t depth, const TileOperands& operands, const Accumulators& acc,
          Prefetch& prefetch) {
  using L = typename Step::Operand;
  const int steps = ceil_div(depth * Parts, Step::kValues);
  with_constant<kTileRows>(rows, [&](auto r) {
    with_constant<kTileVectors>(ceil_div(cols * Parts, kLanes<L>), [&](auto v) {
      multiply_tile<Step, Panel, r, kIsHalfWidth<Panel> ? kTileVectors : v, How>(steps, operands,
                                                                                 acc, prefetch);
    });
  });
}

template <class L>
void carry_segment(char* totals, char* acc, int64_t bytes, bool is_first, bool is_last) {
  using V = Vec<L>;
  for (int64_t at = 0; at < bytes; at += kVectorBytes) {
    LongSum<V> sum = is_first ? LongSum<V>{} : load<LongSum<V>>(totals + 2 * at);
    sum.add(load<V>(acc + at));
    is_last ? store(acc + at, sum.total()) : store(totals + 2 * at, sum);
  }
}

// The geometry and the kernels of a row whose tile takes Step. It still lacks its packers.
template <class T, class Step, int Parts = kParts<T>>
constexpr GemmConfig config_of(const char* name, Operation operation) {
  using L = typename Step::Operand;
  GemmConfig config{};
  config.name = name, config.needs = kNeeds;
  config.operation = operation, config.dtypes = kDTypesOf<T>, config.format = Format::Floats;
  config.mr = kTileRows, config.kr = Step::kValues;
  config.nr = config.panel_cols = kPanelStride<L> / Parts;
  config.vector_cols = kLanes<L> / Parts;
  // Whole runs, and as many steps in every dtype.
  config.least_kc = kRunLength * Step::kValues / Parts;
  config.segment = std::is_integral_v<typename Step::Sum> ? kNoSegments : kSegmentLength / Parts;
  config.acc_bytes = config.a_step_bytes = Parts * sizeof(L);
  config.b_step_bytes = Parts * kTileVectors * kVectorBytes;
  config.conversion = Conversion::Other;
  config.gemm = gemm<Step, Parts>, config.carry = carry_segment<typename Step::Sum>;
  return config;
}

}  // namespace myops::MYOPS_ISA
