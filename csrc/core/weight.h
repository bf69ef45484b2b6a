// A layer's weight, laid out once as the GEMM kernels read it.
#pragma once

#include <array>

#include "core/arithmetic.h"
#include "core/range.h"

namespace myops {

// How the values are encoded. Each has a row of traits in cpu/formats.
enum class Format : uint8_t { Floats, Int8, Int4, Int8Rows, Int16, Int16Rows };

// The sizes of a convolution's kernel, and then zeros.
using Taps = std::array<uint32_t, 3>;

// A header, and then panels of `nr` output features. A panel is a series of steps, each with `kr`
// input features of all its columns. With nr = 1 it is a table, whose rows are read one at a time.
struct Weight {
  static constexpr int64_t kHeaderBytes = 64;  // so that panels start on a cache line

  Format format = Format::Floats;
  DType dtype = DType::Float;  // of Floats, or that in which a quantized weight is read
  int64_t n = 0, k = 0;        // output and input features

  // The packing. That of Floats follows the processor, and the others are the same everywhere.
  int nr = 0, kr = 1;
  int step_bytes = 0;       // of one column
  int64_t col_bytes = 0;    // of all its steps
  int64_t stored_cols = 0;  // the last panel is narrower unless they fill it
  int64_t bytes = 0;        // in all

  int summary = 0;       // of the values, for kernels that are right only for some
  char* data = nullptr;  // where the header is
  // A factor for each input feature, by which its stored values were divided. Null if all are 1.
  const BFloat16* balance = nullptr;
  Taps taps = {};  // which a quantized weight keeps, so that loading can check them

  // Of the panel whose first column is `col`.
  MYOPS_INLINE char* panel(int64_t col) const { return data + kHeaderBytes + col * col_bytes; }
  MYOPS_INLINE int width_at(int64_t col) const { return smaller(nr, stored_cols - col); }

  // Some output features, which start a panel. The result has no header.
  Weight columns(Range cols) const {
    Weight part = *this;
    part.data += cols.first * col_bytes, part.n = cols.count, part.stored_cols -= cols.first;
    return part;
  }

  // Where a column has the step that holds k = `at`, and how many bytes further the next.
  struct Step {
    char* data;
    int64_t stride;
  };
  Step step_at(int64_t col, int64_t at) const {
    const int64_t skipped = nr & (nr - 1) ? col % nr : col & (nr - 1);
    const int64_t stride = width_at(col - skipped) * step_bytes;
    return {panel(col - skipped) + (at >> __builtin_ctz(kr)) * stride + skipped * step_bytes,
            stride};
  }
};

// That of Floats, which exported programs hold.
struct FloatsHeader {
  uint32_t magic = 0x3177796d;  // "myw1": the digit counts changes of layout
  uint8_t has_pairs = 0;
  DType dtype = DType::Float;
  uint16_t nr = 0;
  int64_t n = 0, k = 0;
  int32_t summary = 0, unused[9] = {};
};

static_assert(sizeof(FloatsHeader) == Weight::kHeaderBytes);
static_assert(std::has_unique_object_representations_v<FloatsHeader>, "it is stored as it is");

// Whether the bytes of n x k elements, with any padding, can be counted.
inline bool is_countable(int64_t n, int64_t k) {
  constexpr int64_t kMost = int64_t{1} << 54;  // an expanded tensor can claim any size
  int64_t elements;
  return n >= 0 && k >= 0 && larger(n, k) <= kMost && !__builtin_mul_overflow(n, k, &elements) &&
         elements <= kMost;
}

}  // namespace myops
