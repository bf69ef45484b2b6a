// Checks a set of quantized kernels: their sums against the integers that they are given, bit for
// bit, and those against the values.
#pragma once

#include "cpu/quantized/kernels.h"
#include "row_checks.h"

namespace {

// Of one output feature, from the format's definition.
inline float quantized_sum(const QuantizedRows& input, int row, const char* panel, int col,
                           Grouping grouping, int64_t k) {
  float total = 0;
  for (int64_t group = 0; group < input.groups; ++group) {
    const auto* lines = reinterpret_cast<const uint8_t*>(panel + grouping.lines_of(group));
    int sum = 0;
    for (int i = 0; i < smaller(grouping.values(), k - group * grouping.values()); ++i) {
      const int byte = lines[i / grouping.line_values() * 64 + col * 4 + i % 4];
      const int stored = grouping.bits == 8 ? byte : kNibbleLevels[byte >> (i & 4) & 15];
      sum += (stored - grouping.zero()) *
             input.values[(row * input.groups + group) * grouping.values() + i];
    }
    const auto* scales = reinterpret_cast<const BFloat16*>(panel + grouping.scales_of(group));
    total = std::fma(sum * MYOPS_ISA::load_as<float>(scales + col),
                     input.scales[row * input.groups + group].scale, total);
  }
  return total;
}

template <class Rows, class Panel>
void check_quantized_kernels(const char* name, const QuantizedKernels* (*kernels_for)(int),
                             Rows quantize_rows, Panel quantize_panel) {
  std::normal_distribution<float> normal;
  for (int trial = 0; trial < 48; ++trial) {
    QuantizedHeader header;
    header.bits = trial % 2 ? 4 : 8;
    const QuantizedKernels& kernels = *kernels_for(header.bits);
    const Grouping grouping = header.grouping();
    const int rows = 1 + trial / 2 % kernels.tile_rows,
              cols = header.n =
                  1 + random_bits() % (rows == 1 ? kernels.row_cols : kernels.tile_cols);
    const int64_t k = header.k = 20 + random_bits() % 300;
    const bool is_extreme = trial % 8 < 2;  // which would saturate a ragged group's pairs
    std::vector<float> x(rows * k), weight(cols * k);
    for (auto* values : {&x, &weight}) {
      for (float& value : *values) value = is_extreme ? 1 : normal(random_bits);
    }
    const auto matrix = [&](std::vector<float>& own) {
      return Matrices{reinterpret_cast<char*>(own.data()), DType::Float, false, 0, k, 1};
    };
    std::vector<char> bytes(header.bytes());
    for (int col = 0; col < cols; col += kQuantizedCols)
      quantize_panel(&bytes[header.offset_of(col)], grouping, matrix(weight).from(0, col, 0),
                     smaller(kQuantizedCols, cols - col), k);
    std::vector<GroupScale> scales(rows * header.groups());
    std::vector<int8_t> values(scales.size() * grouping.values());
    const QuantizedRows input{values.data(), scales.data(), header.groups()};
    quantize_rows(input, grouping, matrix(x), rows, k);
    float sums[kMostQuantizedSums];
    const char* panels = &bytes[header.offset_of(0)];
    kernels.tile(rows, cols,
                 {input, panels, header.panel_bytes(), header.lines(), panels, 0, trial % 3 == 0},
                 sums);
    for (int i = 0; i < rows * cols; ++i) {
      const int row = i / cols, col = i % cols;
      const float got = sums[row * kernels.tile_cols + col];
      expect(got == quantized_sum(input, row, &bytes[header.offset_of(col)], col % kQuantizedCols,
                                  grouping, k),
             name, trial);
      double exact = 0;
      for (int64_t j = 0; j < k; ++j) exact += x[row * k + j] * weight[col * k + j];
      // Six standard deviations of the rounding errors, or all of them the same way.
      expect(std::fabs(got - exact) <
                 (is_extreme ? 0.02 * k : (header.bits == 8 ? 0.06 : 0.6) * std::sqrt(k)),
             name, trial);
    }
  }
}

}  // namespace
