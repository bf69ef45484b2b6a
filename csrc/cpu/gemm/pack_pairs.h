// Packing for instructions that multiply 16-bit pairs. A 32-bit lane holds the values for k and
// k + 1, so that blocks, panels and tiles keep their shapes and a step does twice the work.
//
// T is the unsigned integer of the source's size, of which the low 16 bits are kept.
#pragma once

#include "cpu/gemm/pack.h"
#include "cpu/gemm/tile.h"

namespace myops::MYOPS_ISA {

using Pairs = Vec<uint32_t>;
using Singles = Vec<uint16_t>;

// The pairs of a vector's worth of adjacent lines, or of `partial` lines.
template <class T, class... Partial>
MYOPS_INLINE Pairs pairs_across(const T* first, int64_t k_stride, bool has_second,
                                Partial... partial) {
  const Pairs low = load_as<Pairs>(first, partial...) & 0xffff;
  return has_second ? low | load_as<Pairs>(first + k_stride, partial...) << 16 : low;
}

// The pairs along one line, padded with zeros beyond `count` values.
template <class T>
MYOPS_INLINE Pairs pairs_along(const T* first, int64_t count) {
  return Pairs(count >= kCount<Singles> ? load_as<Singles>(first) : load_as<Singles>(first, count));
}

// Lines are A's rows or B's columns: `source` is lines x count. Writes to[line][pair] if
// LinesAreRows, else to[pair][line], padding each row with zeros to a whole vector.
template <class T, bool LinesAreRows>
void pack_pairs(uint32_t* to, const Matrices& source, int64_t lines, int count) {
  constexpr int N = kCount<Pairs>;
  constexpr int kStride = LinesAreRows ? kBlockStride<uint32_t> : kPanelStride<uint32_t>;
  const T* from = reinterpret_cast<const T*>(source.data);
  const int64_t line_stride = source.row_stride, k_stride = source.col_stride;
  const int pairs = (count + 1) / 2;
  const int64_t rows = LinesAreRows ? lines : pairs, cols = LinesAreRows ? pairs : lines;
  const auto along = [&](int64_t line, int64_t pair) MYOPS_LAMBDA {
    return pairs_along(from + line * line_stride + 2 * pair, count - 2 * pair);
  };
  const auto across = [&](int64_t pair, int64_t line) MYOPS_LAMBDA {
    const T* first = from + line + 2 * pair * k_stride;
    const bool has_second = 2 * pair + 1 < count;
    return line + N <= lines ? pairs_across(first, k_stride, has_second)
                             : pairs_across(first, k_stride, has_second, lines - line);
  };
  const auto copy = [&](auto vector_at) MYOPS_LAMBDA {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t col = 0; col < cols; col += N)
        store(to + row * kStride + col, vector_at(row, col));
    }
  };
  const auto copy_transposed = [&](auto vector_at) MYOPS_LAMBDA {
    for (int64_t col = 0; col < cols; col += N) {
      for (int64_t row = 0; row < rows; row += N) {
        Pairs square[N];
        unroll<N>([&](auto i) MYOPS_LAMBDA {
          square[i] = col + i < cols ? vector_at(col + i, row) : Pairs{};
        });
        transpose(square);
        unroll<N>([&](auto i) MYOPS_LAMBDA {
          if (row + i < rows) store(to + (row + i) * kStride + col, square[i]);
        });
      }
    }
  };
  if (k_stride == 1) {
    if constexpr (LinesAreRows)
      copy(along);
    else
      copy_transposed(along);
  } else if (line_stride == 1) {
    if constexpr (LinesAreRows)
      copy_transposed(across);
    else
      copy(across);
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      store(to + row * kStride + (cols - 1) / N * N, Pairs{});
      for (int64_t col = 0; col < cols; ++col) {
        const int64_t line = LinesAreRows ? row : col, k = 2 * (LinesAreRows ? col : row);
        const T* first = from + line * line_stride + k * k_stride;
        const uint32_t second = k + 1 < count ? first[k_stride] : 0;
        to[row * kStride + col] = (first[0] & 0xffff) | second << 16;
      }
    }
  }
}

template <class T, class Step>
constexpr BlockedKernels kPairedKernels = {
    kTileRows,
    kPanelStride<uint32_t>,
    kCount<Pairs>,
    2 * kSteps,
    2,
    kBlockStride<uint32_t> * sizeof(uint32_t),
    kSteps * kTileVectors * kVectorBytes,
    false,
    [](void* block, int at, const Matrices& a, int64_t rows, int count) {
      pack_pairs<T, true>(static_cast<uint32_t*>(block) + at / 2, a, rows, count);
    },
    [](void* panel, int at, const Matrices& b, int cols, int count) {
      pack_pairs<T, false>(static_cast<uint32_t*>(panel) + at / 2 * kPanelStride<uint32_t>,
                           b.transposed(), cols, count);
    },
    tile<Step, 1, 2>,
    nullptr,
    nullptr,
    nullptr,
};

}  // namespace myops::MYOPS_ISA
