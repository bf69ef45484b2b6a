// What the microkernels of all quantized formats share: their panels, and how a GEMV walks them.
#pragma once

#include "core/grouping.h"
#include "cpu/gemm/tuning.h"
#include "cpu/ukernels/vectors.h"

namespace myops::MYOPS_ISA::quantized {

// The instructions that add products of small integers into 32-bit lanes, if this build has any.
#if defined(__AVX512VNNI__)
constexpr cpu::Features kDot = cpu::kAvx512Vnni;
#elif defined(__AVXVNNI__)
constexpr cpu::Features kDot = cpu::kAvxVnni;
#elif defined(__ARM_FEATURE_DOTPROD)
constexpr cpu::Features kDot = cpu::kNeonDot;
#else
constexpr cpu::Features kDot = 0;
#endif

constexpr int kPanelVectors = kQuantizedLineBytes / kVectorBytes;
// With a step's weights, a broadcast and, without the instruction, a product and a constant, the
// sums fill the registers.
constexpr int kVectors =
    kVectorRegisters / 8 > kPanelVectors ? kVectorRegisters / 8 : kPanelVectors;
constexpr int kPanels = kVectors / kPanelVectors, kCols = kPanels * kQuantizedCols;
// A single row waits for memory, which more streams keep busier.
constexpr int kRowPanels = 8 / kPanelVectors;

// Where panels are read one at a time, the registers have room for more rows.
constexpr int stream_rows(int tile_rows) {
  return kVectorBytes == 64 ? 12 : tile_rows;
}

// Each line of a panel prefetches from `at`, in one panel or in each, and then moves it on.
struct Lead {
  const char* at;
  int64_t step;
};

// Tiles::multiply<Rows, Panels>(depth, operands, acc, lead) takes up to Tiles::kRows rows. With its
// share of the scales, a line of a panel has Tiles::kLineStep bytes.
template <class Tiles>
void gemv(int rows, int cols, int64_t depth, const TileOperands& operands,
          const Accumulators& acc) {
  const Lead ahead{operands.b + cpu::tuning::kGemvLeadBytes,
                   cpu::this_cpu.prefetches_across_pages() ? 0 : Tiles::kLineStep};
  if (rows > Tiles::kRows || cpu::this_cpu.is_slow_on_many_streams()) {
    return with_constant<stream_rows(Tiles::kRows)>(rows, [&](auto r) {
      TileOperands panel = operands;
      for (int col = 0; col < cols; col += kQuantizedCols) {
        panel.b = operands.b + col * operands.b_col_bytes;
        Tiles::template multiply<r, 1>(
            depth, panel, {nullptr, acc.to + col * sizeof(float), acc.to_stride},
            {panel.b + cpu::tuning::kOneStreamLeadBytes, Tiles::kLineStep});
      }
    });
  }
  with_constant<Tiles::kRows>(rows, [&](auto r) {
    with_constant<r == 1 ? kRowPanels : kPanels>(ceil_div(cols, kQuantizedCols), [&](auto panels) {
      Tiles::template multiply<r, panels>(depth, operands, acc, ahead);
    });
  });
}

// It still lacks its steps, its packers and its GEMM kernel.
template <class Tiles>
constexpr GemmConfig config_for_tiles(const char* name, Format format) {
  GemmConfig config{};
  config.name = name, config.needs = kNeeds | kDot;
  config.operation = Operation::Product, config.format = format;
  config.dtypes = kDTypesOf<float> | kDTypesOf<BFloat16> | kDTypesOf<Half>;
  config.mr = Tiles::kRows, config.nr = kCols;
  config.panel_cols = config.vector_cols = kQuantizedCols;
  config.segment = kNoSegments, config.speedup = 2;
  config.acc_bytes = sizeof(float), config.conversion = Conversion::Other;
  config.gemv = gemv<Tiles>, config.stream_rows = stream_rows(Tiles::kRows);
  config.gemv_rows = Tiles::kRows, config.gemv_cols = kCols;
  config.gemv_cols_of_one_row = kRowPanels * kQuantizedCols;
  return config;
}

}  // namespace myops::MYOPS_ISA::quantized
