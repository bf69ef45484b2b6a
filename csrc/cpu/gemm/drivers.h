// A GEMM as the drivers see it, and the ways to walk one.
#pragma once

#include "cpu/epilogue/epilogue.h"
#include "cpu/gemm/quantized_rows.h"
#include "cpu/gemm/tuning.h"

namespace myops::cpu {

// What the sides stand for, where that suggests other blocks.
enum class Shape : uint8_t {
  Any,
  PixelsAreRows,     // and B is a convolution's weight, which may fit a cache
  PixelsAreColumns,  // so that the rows of B and of the result are long
};

// Each part's result = its epilogue(A @ its B), for each batch. No size is 0.
struct Gemm {
  struct Part {
    const Source* b;
    const Epilogue* epilogue;
    int64_t n;
    // In place of the GEMM's. Unless it is already quantized, only the GEMV driver takes one.
    const Source* a = nullptr;
  };

  const Source* a;
  const Part* parts;  // whose sources are alike
  int64_t m, k;
  int64_t batches = 1, terms = 1;  // as in Product
  int part_count = 1;
  bool is_gated = false;  // two parts of one size, which a task takes column by column
  int run_length = kRunLength;
  Shape shape = Shape::Any;
  const RowQuantizer* quantizer = nullptr;  // of the last part's result, as it is finished
  int least_width = 1;  // for a quantizer's groups or a source's blocks; a power of two

  // A task's columns are whole panels, and a multiple of that.
  int64_t unit_width(int panel_cols) const { return larger(panel_cols, least_width); }

  void finish(int part, Range rows, Range cols) const {
    if (quantizer && part == part_count - 1) quantizer->quantize(rows, cols);
  }

  // The threads share out columns in units of `width`, which run through the parts.
  int64_t units(int64_t width) const {
    int64_t sum = 0;
    for (int i = 0; i < (is_gated ? 1 : part_count); ++i) sum += ceil_div(parts[i].n, width);
    return sum;
  }

  // The columns of a part that are among these units. Their count may be negative.
  Range columns_of(int part, Range units, int64_t width) const {
    for (int i = 0; i < part && !is_gated; ++i) units.first -= ceil_div(parts[i].n, width);
    const int64_t first = larger(units.first, 0) * width;
    return {first, smaller(units.end() * width, parts[part].n) - first};
  }

  int64_t n() const {
    int64_t sum = 0;
    for (int i = 0; i < part_count; ++i) sum += parts[i].n;
    return sum;
  }

  // Of all terms together, each of which starts a step.
  int64_t depth(const GemmConfig& config) const {
    return (terms - 1) * config.steps(k) * config.kr + k;
  }

  // Of one batch of a side.
  int64_t packed_bytes(const GemmConfig& config, Side side) const {
    return side == Side::A ? m * config.a_row_bytes(depth(config))
                           : units(config.nr) * config.b_bytes(depth(config));
  }

  int threads(const GemmConfig& config) const {
    return tuning::threads_for_gemm(batches, m, n(), k * terms, config.acc_bytes, config.speedup);
  }
};

// With the row that lifts an operand if one needs that, and the driver that suits the shape.
void multiply(const Gemm&, const GemmConfig&, DType);

// Judges by a sample, which is small beside the product. Null if neither operand needs lifting.
const GemmConfig* lifting_config(const Gemm&, DType);

// The row for a GEMM whose caller allows 16-bit integers, or null if floats are as quick.
const GemmConfig* int16_config(int64_t m, int64_t n, int64_t k, DType);

// A row that rounds both operands needs a plain one `in_floats`.
void multiply_blocked(const Gemm&, const GemmConfig&, const GemmConfig* in_floats = nullptr);
// For a tile of rows, and weights that are packed for this row.
void multiply_gemv(const Gemm&, const GemmConfig&);
inline bool suits_gemv(int64_t m, int64_t k, const GemmConfig& config) {
  // One stream of weights leaves the registers to more rows.
  const int most =
      this_cpu.is_slow_on_many_streams() ? larger(config.mr, config.stream_rows) : config.mr;
  return m <= most && m * config.a_bytes(k) <= tuning::kBlockBytes;
}

// These two read a product's operands where they lie. B is not conjugated.
void multiply_skinny(const Product&, const Epilogue&, const GemmConfig&);
void multiply_small(const Product&, const Epilogue&, const GemmConfig&);  // for k of at most a run

// Whether an integer product comes out the same from 16-bit operands and 32-bit accumulators.
bool fits_int16(const Product&);

}  // namespace myops::cpu
