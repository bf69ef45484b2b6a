// Runs rows of the config table, through their packers and each of their kernels, against scalar
// references.
#pragma once

#include <complex>

#include "core/int16_groups.h"
#include "cpu/formats/format.h"
#include "cpu/ukernels/config.h"
#include "float_checks.h"
#include "math/simd/convert.h"

namespace {

using Exact = std::complex<long double>;

// Lines x depth, in either order in memory, with room for kernels that read whole vectors.
struct Dense {
  std::vector<char> bytes;
  Matrices matrix;

  Dense(DType dtype, int64_t lines, int64_t depth, bool is_transposed = false)
      : bytes(lines * depth * element_size(dtype) + 256),
        matrix{
            bytes.data(), dtype, false, 0, is_transposed ? 1 : depth, is_transposed ? lines : 1} {}

  void set(int64_t line, int64_t k, Exact value) {
    visit(matrix.dtype, [&](auto tag) {
      using T = typename decltype(tag)::type;
      T& element = matrix.at<T>(0, line, k);
      if constexpr (kIsComplex<T>)
        element = {Real<T>(value.real()), Real<T>(value.imag())};
      else if constexpr (std::is_integral_v<T>)
        element = static_cast<T>(static_cast<int64_t>(value.real()));
      else
        MYOPS_ISA::store_as(&element, Computed<T>(value.real()));
    });
  }

  Exact operator()(int64_t line, int64_t k) const {
    return visit(matrix.dtype, [&](auto tag) -> Exact {
      using T = typename decltype(tag)::type;
      const T& element = matrix.at<T>(0, line, k);
      if constexpr (kIsComplex<T>)
        return {element.re, element.im};
      else if constexpr (std::is_integral_v<T>)
        return element;
      else
        return MYOPS_ISA::load_as<Computed<T>>(&element);
    });
  }
};

inline DType accumulator_dtype(const GemmConfig& config, DType dtype) {
  return !is_integral(dtype)     ? computed(dtype)
         : config.acc_bytes == 4 ? DType::Int32
                                 : DType::Int64;
}

// Whole numbers make every sum exact, in any order. Otherwise this is the order of order.h.
inline Exact scalar_sum(const GemmConfig& config, const Dense& a, const Dense& b, int row, int col,
                        int64_t depth, int run_length, bool is_whole) {
  Exact exact = 0;
  float total = 0, run = 0;
  for (int64_t k = 0; k < depth; ++k) {
    Exact x = a(row, k), y = b(col, k);
    if (config.operation == Operation::SquaredDifference) x = y = x - y;
    exact += x * y;
    run = std::fma(float(x.real()), float(y.real()), run);
    if ((k + 1) % run_length == 0 || k + 1 == depth) total += std::exchange(run, 0);
  }
  return is_whole ? exact : total;
}

inline int rows_for(const GemmConfig& config, bool is_gemv) {
  if (is_gemv && config.stream_rows > config.mr && random_bits() % 2)
    return config.mr + 1 + random_bits() % (config.stream_rows - config.mr);
  return 1 + random_bits() % (is_gemv ? config.gemv_rows : config.mr);
}

inline void check_float_format(const GemmConfig& config, DType dtype, int trial) {
  const DType acc_dtype = accumulator_dtype(config, dtype);
  const bool has_bytes = config.operation == Operation::ByteProduct;
  const bool is_fused = config.needs & cpu::kAvx2 || cpu::this_cpu.has(cpu::kNeon);
  const bool is_whole = trial % 2 || acc_dtype != DType::Float || !is_fused ||
                        config.operation == Operation::SquaredDifference;
  const bool is_gemv = config.gemv && trial % 3 == 2;
  const int rows = rows_for(config, is_gemv);
  const int cols =
      is_gemv
          ? config.nr * (1 + random_bits() % (rows > config.mr ? 1 : config.gemv_cols / config.nr))
          : 1 + random_bits() % config.nr;
  const int64_t depth = 1 + random_bits() % 300;
  const int run_length = trial % 5 ? kRunLength : kShortRunLength;
  Dense a(dtype, rows, depth, trial & 4),
      b(has_bytes ? DType::Int8 : dtype, cols, depth, trial & 8 && !has_bytes);
  std::normal_distribution<float> normal;
  // Signed values would need their sign extended, which only the rows for bytes do.
  const int lowest = is_integral(dtype) && !has_bytes ? 0 : -4;
  const auto whole = [&] { return lowest + static_cast<int>(random_bits() % 9); };
  for (auto [operand, lines] : {std::pair(&a, rows), std::pair(&b, cols)}) {
    for (int64_t i = 0; i < lines * depth; ++i) {
      const bool is_integer = is_whole || is_integral(operand->matrix.dtype);
      operand->set(i / depth, i % depth,
                   is_integer ? Exact(whole(), whole()) : normal(random_bits));
    }
  }
  const auto check = [&](const Dense& got, int64_t added, bool is_exact, const char* kernel) {
    for (int i = 0; i < rows * cols; ++i) {
      const Exact sum = scalar_sum(config, a, b, i / cols, i % cols, depth, run_length, is_exact);
      const bool is_right = got(i / cols, i % cols) == sum + Exact(added);
      if (!is_right) std::printf("%s, dtype %d: ", config.name, static_cast<int>(dtype));
      expect(is_right, kernel, trial);
    }
  };

  const int64_t row_bytes = config.a_row_bytes(depth), panel_bytes = config.b_bytes(depth);
  std::vector<char> packed_a(rows * row_bytes), packed_b(ceil_div(cols, config.nr) * panel_bytes);
  const int a_summary = config.pack_a(packed_a.data(), row_bytes, a.matrix, rows, depth);
  for (int col = 0; col < cols; col += config.nr) {
    const int b_summary =
        config.pack_b(&packed_b[col / config.nr * panel_bytes], config.tile_row_bytes(),
                      b.matrix.from(0, col, 0), smaller(config.nr, cols - col), depth);
    expect(&config.for_values(a_summary, b_summary) == &config, "the summary of ordinary values",
           trial);
  }
  // A weight's panels, for the kernels that read 16-bit floats as they are.
  Dense narrow(dtype, ceil_div(cols, config.nr) * depth, config.nr);
  for (int64_t i = 0; config.gemm_widening && i < cols * depth; ++i)
    narrow.set(i / depth / config.nr * depth + i % depth, i / depth % config.nr,
               b(i / depth, i % depth));
  const TileOperands packed{packed_a.data(),         packed_b.data(), row_bytes,
                            config.tile_row_bytes(), run_length,      panel_bytes / config.nr};
  const TileOperands weight{packed_a.data(), narrow.bytes.data(), row_bytes,
                            2 * config.nr,   run_length,          2 * depth};

  const int64_t width = round_up(cols, config.nr);
  Dense out(acc_dtype, rows, width), ones(acc_dtype, rows, width);
  Accumulators acc{nullptr, out.bytes.data(), width * config.acc_bytes};
  if (is_gemv) {
    config.gemv(rows, cols, depth, config.gemm_widening ? weight : packed, acc);
    return check(out, 0, is_whole, "gemv");
  }
  if (is_whole) {
    for (int64_t i = 0; i < rows * width; ++i) ones.set(i / width, i % width, 1);
    acc.earlier = acc.bias = ones.bytes.data(), acc.bias_stride = acc.to_stride;
  }
  const auto run = [&](GemmKernel kernel, const TileOperands& operands, const char* name) {
    std::fill(out.bytes.begin(), out.bytes.end(), 0x55);
    Prefetch walk = Prefetch::of({packed_b.data(), panel_bytes, 1, 0}, 2);
    kernel(rows, cols, depth, operands, acc, walk);
    check(out, 2 * is_whole, is_whole, name);
  };
  run(config.gemm, packed, "gemm");
  if (config.gemm_widening) run(config.gemm_widening, weight, "gemm_widening");
  if (config.gemm_transposed) {
    Dense columns(acc_dtype, rows, depth, /*is_transposed=*/true);
    for (int64_t i = 0; i < rows * depth; ++i)
      columns.set(i / depth, i % depth, a(i / depth, i % depth));
    TileOperands operands = packed;
    operands.a = columns.bytes.data(), operands.a_stride = rows * config.acc_bytes;
    acc.bias_scale = acc.bias;
    run(config.gemm_transposed, operands, "gemm_transposed");
  }
  if (!config.skinny || !is_whole) return;
  const SkinnyKernels skinny = config.skinny(dtype);
  for (auto kernel : b.matrix.col_stride == 1 ? std::vector{skinny.dot, skinny.ordered_dot}
                                              : std::vector{skinny.stream}) {
    if (!kernel || (kernel == skinny.ordered_dot && rows > 4)) continue;
    Dense sums(acc_dtype, 2 * rows, width + 16);
    kernel(rows, cols, depth, packed_a.data(), row_bytes / config.acc_bytes, b.matrix.transposed(),
           sums.bytes.data(), width + 16);
    check(sums, 0, true, "a skinny kernel");
  }
}

// Of one output feature, from the format's definition and a packed row of the input.
inline float quantized_sum(const Grouping& grouping, const char* row, const char* panel, int col,
                           int64_t k) {
  float total = 0;
  for (int64_t group = 0; group * grouping.values < k; ++group, row += grouping.values + 8) {
    const auto* lines = reinterpret_cast<const uint8_t*>(panel + grouping.lines_of(group));
    int sum = 0;
    for (int i = 0; i < smaller(grouping.values, k - group * grouping.values); ++i) {
      const int byte = lines[i / grouping.line_values() * 64 + col * 4 + i % 4];
      const int stored = grouping.bits == 8 ? byte : kNibbleLevels[byte >> (i & 4) & 15];
      sum += (stored - grouping.zero) * static_cast<int8_t>(row[i]);
    }
    const auto* scales = reinterpret_cast<const BFloat16*>(panel + grouping.scales_of(group));
    const float scaled = sum * MYOPS_ISA::load_as<float>(scales + col),
                of_row = MYOPS_ISA::load<float>(row + grouping.values + 4);
    total = std::fma(scaled, of_row, total);
  }
  return total;
}

inline void check_grouped_format(const GemmConfig& config, DType dtype, int trial) {
  const Grouping& grouping = config.format == Format::Int8 ? kInt8Groups : kInt4Groups;
  const bool is_gemv = trial % 3 == 2, is_extreme = trial % 8 < 2;  // which would saturate pairs
  const int rows = rows_for(config, is_gemv);
  const int cols =
      1 + random_bits() % (is_gemv && rows == 1 ? config.gemv_cols_of_one_row : config.nr);
  const int64_t k = 20 + random_bits() % 300, row_bytes = config.a_row_bytes(k);
  Dense x(dtype, rows, k, trial & 4), values(dtype, cols, k),
      out(DType::Float, rows, round_up(cols, config.nr));
  std::normal_distribution<float> normal;
  const bool is_uneven = trial % 5 == 4 && !is_extreme && cols >= kQuantizedCols;
  for (auto [operand, lines, outlier] :
       {std::tuple(&x, rows, 256.0), std::tuple(&values, cols, 1 / 256.0)}) {
    for (int64_t i = 0; i < lines * k; ++i)
      operand->set(
          i / k, i % k,
          (is_extreme ? 1 : normal(random_bits)) * (is_uneven && i % k == 7 ? outlier : 1));
  }
  const cpu::FormatTraits& format = cpu::traits_of(config.format);
  Weight weight = format.lay_out(dtype, cols, k);
  std::vector<char> bytes(weight.bytes), input(rows * row_bytes);
  weight.data = bytes.data();
  expect(format.encode(weight, values.matrix) && config.reads(weight), "encoding", trial);
  expect(!is_uneven || weight.balance, "balance", trial);
  config.pack_balanced_a(input.data(), row_bytes, x.matrix, rows, k, weight.balance);
  TileOperands operands{input.data(), weight.panel(0), row_bytes, 0, kRunLength, weight.col_bytes};
  Accumulators acc{nullptr, out.bytes.data(), out.matrix.row_stride * config.acc_bytes};
  if (is_gemv) config.gemv(rows, cols, k, operands, acc);
  for (int64_t at = 0; !is_gemv && at < k; at += config.least_kc, acc.earlier = acc.to) {
    Prefetch walk = Prefetch::of({weight.data, trial % 4 * weight.bytes, 1, 0}, 3);
    operands.a = &input[config.a_bytes(at)], operands.b = weight.step_at(0, at).data;
    config.gemm(rows, cols, smaller(config.least_kc, k - at), operands, acc, walk);
  }
  const bool is_fused = config.needs & cpu::kAvx2 || cpu::this_cpu.has(cpu::kNeon);
  for (int i = 0; i < rows * cols; ++i) {
    const int row = i / cols, col = i % cols;
    const float got = out(row, col).real(),
                sum = quantized_sum(grouping, &input[row * row_bytes],
                                    weight.panel(col & -kQuantizedCols), col % kQuantizedCols, k);
    // Without a fused multiply-add, each group rounds once more.
    expect(std::fabs(got - sum) <= (is_fused ? 0 : 1e-6 * k), config.name, trial);
    const double exact = scalar_sum(config, x, values, row, col, k, kRunLength, true).real();
    // Six standard deviations of the rounding errors, or all of them the same way.
    expect(std::fabs(got - exact) <
               (is_extreme ? 0.02 * k : (grouping.bits == 8 ? 0.06 : 0.6) * std::sqrt(k)),
           config.name, trial);
  }
}

// Notes the rows that a kernel leaves to floats.
struct SkippedRows final : FloatTerms {
  unsigned rows = 0;
  void add(char*, int64_t, unsigned more, int64_t) override { rows |= more; }
};

// With a weight, or with a B that the row packs itself.
inline void check_int16_format(const GemmConfig& config, DType dtype, int trial) {
  const bool is_gemv = trial % 3 == 2, is_weight = trial % 3 > 0, is_extreme = trial % 8 < 2;
  const int rows = rows_for(config, is_gemv);
  const int cols =
      !is_weight
          ? config.nr - trial % 2
          : 1 + random_bits() % (is_gemv && rows == 1 ? config.gemv_cols_of_one_row : config.nr);
  const int64_t k = 20 + random_bits() % 300, row_bytes = config.a_row_bytes(k),
                width = round_up(cols, config.nr);
  Dense x(dtype, rows, k, trial & 4), values(dtype, cols, k, trial & 8),
      out(DType::Float, rows, width), ones(DType::Float, rows, width);
  std::normal_distribution<float> normal;
  for (auto [operand, lines] : {std::pair(&x, rows), std::pair(&values, cols)}) {
    for (int64_t i = 0; i < lines * k; ++i)
      operand->set(i / k, i % k, is_extreme ? 1 : normal(random_bits));
  }
  for (int64_t i = 0; i < rows * width; ++i) ones.set(i / width, i % width, 1);
  const bool has_infinity = trial % 5 == 4;
  if (has_infinity) x.set(0, 7, INFINITY);
  Weight weight = cpu::kInt16Format.lay_out(dtype, cols, k);
  std::vector<char> bytes(std::max(weight.bytes, config.b_bytes(k))), input(rows * row_bytes);
  weight.data = bytes.data();
  SkippedRows skipped;
  TileOperands operands{input.data(), bytes.data(), row_bytes, 0};
  if (is_weight) {
    expect(cpu::kInt16Format.encode(weight, values.matrix) && config.reads(weight), "encoding",
           trial);
    operands.b = weight.panel(0), operands.b_col_bytes = weight.col_bytes;
  } else {
    config.pack_b(bytes.data(), config.tile_row_bytes(), values.matrix, cols, k);
    operands.in_floats = &skipped;
  }
  weight.balance
      ? config.pack_balanced_a(input.data(), row_bytes, x.matrix, rows, k, weight.balance)
      : void(config.pack_a(input.data(), row_bytes, x.matrix, rows, k));
  Accumulators acc{nullptr, out.bytes.data(), width * config.acc_bytes};
  const bool adds = !is_gemv && trial % 2;
  if (adds) acc.earlier = acc.bias = ones.bytes.data(), acc.bias_stride = acc.to_stride;
  Prefetch walk = Prefetch::of({weight.data, weight.bytes, 1, 0}, 3);
  is_gemv ? config.gemv(rows, cols, k, operands, acc)
          : config.gemm(rows, cols, k, operands, acc, walk);
  // A short last group can have small sums by chance.
  expect(skipped.rows == (has_infinity && !is_weight) || k % kInt16Group < 4, "the rows in floats",
         trial);
  for (int i = 0; i < rows * cols; ++i) {
    const int row = i / cols, col = i % cols;
    if (skipped.rows >> row & 1) continue;
    const double got = out(row, col).real() - 2 * adds;
    if (has_infinity && row == 0) {
      expect(std::fabs(values(col, 7).real()) < 1e-3 || got == INFINITY * values(col, 7).real(),
             config.name, trial);
      continue;
    }
    const double exact = scalar_sum(config, x, values, row, col, k, kRunLength, true).real();
    // Six standard deviations of the rounding errors, or all of them the same way.
    expect(std::fabs(got - exact) < (is_extreme ? 3.5e-4 * k : 8e-4 * std::sqrt(k)), config.name,
           trial);
  }
}

// A row with a fallback must name it for the values that it would get wrong.
inline void check_summaries(const GemmConfig& config, DType dtype) {
  Dense hard(dtype, 1, 3);
  const bool lifts = config.operation != Operation::Product;
  hard.set(0, 2, lifts ? INFINITY : is_integral(dtype) ? 0x1p40L : 0x1p-130L);
  std::vector<char> room(config.a_row_bytes(3) + config.b_bytes(3));
  const int of_a = config.pack_a(room.data(), config.a_row_bytes(3), hard.matrix, 1, 3),
            of_b = config.pack_b(room.data(), config.tile_row_bytes(), hard.matrix, 1, 3);
  expect(&config.for_values(of_a, 127) == config.fallback &&
             &config.for_values(127, of_b) == config.fallback,
         config.name);
}

// Returns how many rows this processor could not run.
inline int check_configs(int trials) {
  int skipped = 0, rows = 0;
  for (const cpu::ConfigList* list = cpu::kConfigTable; *list; ++list) {
    for (cpu::ConfigList row = *list; *row; ++row) {
      for (const GemmConfig* config = *row; config; config = config->fallback, ++rows) {
        skipped += !cpu::this_cpu.uses(config->needs);
        for (int bit = 1; cpu::this_cpu.uses(config->needs) && config->dtypes >> bit; ++bit) {
          const auto dtype = static_cast<DType>(bit);
          if (!(config->dtypes >> bit & 1)) continue;
          const auto check = config->format == Format::Floats  ? check_float_format
                             : config->format == Format::Int16 ? check_int16_format
                                                               : check_grouped_format;
          for (int trial = 0; trial < trials; ++trial) check(*config, dtype, trial);
          if (config->fallback) check_summaries(*config, dtype);
        }
      }
    }
  }
  std::printf("%d of %d config rows checked\n", rows - skipped, rows);
  return skipped;
}

}  // namespace
