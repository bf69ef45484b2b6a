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

template <class Step, class T>
void gemv(int rows, int cols, int64_t depth, const TileOperands& operands,
          const Accumulators& acc) {
  using L = typename Step::Operand;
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
  config.gemv_cols = config.gemv_cols_of_one_row = kGemvPanels * config.nr;
}

}  // namespace myops::MYOPS_ISA
