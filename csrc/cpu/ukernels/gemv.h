// The GEMV microkernel, for one to three rows, which reads several panels at once. One alone has
// too few accumulators to keep the FMAs busy, and a core reads four streams up to a third faster.
#pragma once

#include "cpu/gemm/tuning.h"
#include "cpu/ukernels/tile.h"

namespace myops::MYOPS_ISA {

constexpr int kGemvRows = 3, kGemvPanels = 4;

// The panels hold elements of T.
template <class Step, class T, int Rows, int Panels>
__attribute__((noinline)) void multiply_panels(int steps, const TileOperands& operands,
                                               const char* b, const Accumulators& acc, char* to) {
  using L = typename Step::Operand;
  using V = Vec<L>;
  using S = Vec<typename Step::Sum>;
  const char* const a = operands.a;
  const int64_t a_stride = operands.a_stride, panel_bytes = kPanelStride<L> * operands.b_col_bytes;
  const int run_steps = operands.run_length / Step::kValues;
  for (int first = 0; first < steps; first += run_steps) {
    S tile[Rows][Panels * kTileVectors] = {};
    for (int k = first, last = smaller(steps, first + run_steps); k < last; ++k) {
      V values[Rows];
      unroll<Rows>([&](auto r) MYOPS_LAMBDA {
        values[r] = splat<V>(load<L>(a + r * a_stride + k * sizeof(L)));
      });
      unroll<Panels * kTileVectors>([&](auto v) MYOPS_LAMBDA {
        const auto* row = reinterpret_cast<const T*>(b + v / kTileVectors * panel_bytes);
        const T* const at = row + k * kPanelStride<L> + v % kTileVectors * kLanes<L>;
        // A step of wide panels takes more lines than the hardware fetches ahead.
        if (kVectorBytes == kLineBytes && v * kLanes<L> * sizeof(T) % kLineBytes == 0)
          __builtin_prefetch(reinterpret_cast<const char*>(at) + cpu::tuning::kGemvLeadBytes, 0, 2);
        const V weights = load_as<V>(at);
        unroll<Rows>(
            [&](auto r) MYOPS_LAMBDA { tile[r][v] = Step::apply(values[r], weights, tile[r][v]); });
      });
    }
    unroll<Rows>([&](auto r) MYOPS_LAMBDA {
      char* const row = to + r * acc.to_stride;
      unroll<Panels * kTileVectors>([&](auto v) MYOPS_LAMBDA {
        char* const at = row + v * kVectorBytes;
        store(at, first > 0 ? tile[r][v] + load<S>(at) : tile[r][v]);
      });
    });
  }
}

// More rows than a tile has take each run of one panel in two halves, which fit the registers. The
// panel then still arrives as one stream, of which each half fetches as much as it reads.
template <class Step, class T, int Rows>
__attribute__((noinline)) void multiply_halves(int steps, const TileOperands& operands,
                                               const Accumulators& acc) {
  using L = typename Step::Operand;
  using S = Vec<typename Step::Sum>;
  constexpr int kVectors = kTileVectors / 2, kHalfBytes = kVectors * kLanes<L> * sizeof(T);
  const int64_t a_stride = operands.a_stride;
  const int run_steps = operands.run_length / Step::kValues;
  const char* ahead = operands.b + 2 * kHalfBytes * run_steps + cpu::tuning::kOneStreamLeadBytes;
  for (int first = 0; first < steps; first += run_steps) {
    for (int half = 0; half < 2; ++half) {
      S tile[Rows][kVectors] = {};
      const T* b =
          reinterpret_cast<const T*>(operands.b + (2 * first + half) * int64_t{kHalfBytes});
      const char* a[(Rows + 2) / 3];  // a pointer reaches three rows with x86's addressing modes
      unroll<(Rows + 2) / 3>(
          [&](auto i) MYOPS_LAMBDA { a[i] = operands.a + 3 * i * a_stride + first * sizeof(L); });
      for (int k = smaller(run_steps, steps - first); k > 0;
           --k, b += kPanelStride<L>, ahead += kHalfBytes) {
        unroll<kHalfBytes / kLineBytes>(
            [&](auto line) MYOPS_LAMBDA { __builtin_prefetch(ahead + line * kLineBytes, 0, 2); });
        add_step<Step>(tile, b,
                       [&](auto r) MYOPS_LAMBDA { return load<L>(a[r / 3] + r % 3 * a_stride); });
        unroll<(Rows + 2) / 3>([&](auto i) MYOPS_LAMBDA { a[i] += sizeof(L); });
      }
      unroll<Rows * kVectors>([&](auto i) MYOPS_LAMBDA {
        constexpr int r = i / kVectors, v = i % kVectors;
        char* const at = acc.to + r * acc.to_stride + (half * kVectors + v) * kVectorBytes;
        store(at, first > 0 ? tile[r][v] + load<S>(at) : tile[r][v]);
      });
    }
  }
}

template <class Step, class T>
void gemv(int rows, int cols, int64_t depth, const TileOperands& operands,
          const Accumulators& acc) {
  using L = typename Step::Operand;
  if constexpr (kVectorBytes == 64) {
    if (rows > kTileRows) {
      return with_constant<kTileRows>(rows - kTileRows, [&](auto more) {
        multiply_halves<Step, T, kTileRows + more>(ceil_div(depth, Step::kValues), operands, acc);
      });
    }
  }
  with_constant<kGemvRows>(rows, [&](auto r) {
    constexpr int kPanels = r == 1 ? kGemvPanels : 2;  // whose accumulators fit the registers
    for (int col = 0; col < cols; col += kPanels * kPanelStride<L>) {
      with_constant<kPanels>((cols - col) / kPanelStride<L>, [&](auto panels) {
        multiply_panels<Step, T, r, panels>(ceil_div(depth, Step::kValues), operands,
                                            operands.b + col * operands.b_col_bytes, acc,
                                            acc.to + col * sizeof(L));
      });
    }
  });
}

template <class Step, class T>
constexpr void add_gemv(GemmConfig& config) {
  config.gemv = gemv<Step, T>, config.gemv_rows = kGemvRows;
  if (kVectorBytes == 64) config.stream_rows = 2 * kTileRows;
  config.gemv_cols = config.gemv_cols_of_one_row = kGemvPanels * config.nr;
}

}  // namespace myops::MYOPS_ISA
