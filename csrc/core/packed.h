// A linear layer's weight, laid out once as the product engine reads it.
#pragma once

#include "core/arithmetic.h"
#include "core/product.h"
#include "core/quantized.h"

namespace myops {

// How a panel holds its columns. Headers store these numbers.
enum class Format : uint8_t {
  Steps = 0,  // [k][column]
  Pairs = 1,  // [k / 2][column] of 32 bits: k in the high half, and k + 1 or zero in the low
};

// The start of a packed weight. Its panels follow, each with `panel_cols` output features, but the
// last with those that remain.
struct PackedHeader {
  static constexpr uint32_t kMagic = 0x3177796d;  // "myw1": the digit counts changes of layout
  // Kernels read whole vectors, also in the last row of a narrow panel.
  static constexpr int64_t kSlackBytes = 256;

  uint32_t magic = kMagic;
  Format format = Format::Steps;
  DType dtype = DType::Float;
  uint16_t panel_cols = 0;
  int64_t n = 0, k = 0;  // output and input features
  int32_t summary = 0;   // of the values, where a kernel is right only for some
  int32_t unused[9] = {};

  MYOPS_INLINE int values_per_step() const { return format == Format::Pairs ? 2 : 1; }
  MYOPS_INLINE int step_bytes() const { return values_per_step() * element_size(dtype); }
  MYOPS_INLINE int64_t steps() const { return format == Format::Pairs ? (k + 1) / 2 : k; }
  MYOPS_INLINE int64_t bytes() const { return offset_of(n) + kSlackBytes; }

  // For the panel whose first column is `col`.
  MYOPS_INLINE int64_t offset_of(int64_t col) const {
    return sizeof(PackedHeader) + col * steps() * step_bytes();
  }
  MYOPS_INLINE int width_at(int64_t col) const { return smaller(panel_cols, n - col); }
};

static_assert(sizeof(PackedHeader) == 64, "panels start on a cache line");
static_assert(std::has_unique_object_representations_v<PackedHeader>, "it is stored as it is");

struct PackedWeight : PackedHeader {
  char* data = nullptr;  // where the header is stored
};

enum class Activation : uint8_t { None, Relu, Gelu, GeluTanh, Silu, Sigmoid, Tanh };

// How a residual meets a layer's result: after the activation, but for AddedFirst.
enum class Joining : uint8_t { Added, AddedFirst, Multiplied };

// out = activation(input @ weight' + bias) + residual, rounded once. An absent operand has no data.
// The rows of `out` are contiguous, and it overlaps nothing but a residual that is the same.
struct PackedLinear {
  Matrices out, input, bias, residual;
  PackedWeight weight;
  QuantizedWeight quantized;  // in place of `weight`
  int64_t rows = 0;
  Activation activation = Activation::None;
  Joining joining = Joining::Added;  // another needs a contiguous bias and residual

  int64_t cols() const { return quantized.data ? quantized.n : weight.n; }
};

// Layers with one input, and no empty result. If `is_gated` there are two of one size, and the
// second's residual is the first's result.
struct PackedLinears {
  const PackedLinear* parts;
  int count;
  bool is_gated;
};

}  // namespace myops
