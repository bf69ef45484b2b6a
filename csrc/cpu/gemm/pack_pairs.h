// Packing for instructions that multiply 16-bit pairs. A 32-bit lane holds the values for k and
// k + 1, so that blocks, panels and tiles keep their shapes and a step does twice the work.
//
// T is an integer of the source's size, of which the low 16 bits are kept.
#pragma once

#include "cpu/gemm/pack.h"
#include "cpu/gemm/tile.h"

namespace myops::MYOPS_ISA {

using Pairs = Vec<uint32_t>;
using Singles = Vec<uint16_t>;

// vdpbf16ps adds the product of the high halves first, so the earlier value goes there.
MYOPS_INLINE Pairs in_order(Pairs pairs) {
#if defined(__AVX512BF16__)
  return Pairs(_mm512_rol_epi32(__m512i(pairs), 16));
#else
  return pairs;
#endif
}

// The pairs of a vector's worth of adjacent lines, or of `partial` lines.
template <class T, class... Partial>
MYOPS_INLINE Pairs pairs_across(const T* first, int64_t k_stride, bool has_second,
                                Partial... partial) {
  const Pairs low = load_as<Pairs>(first, partial...) & 0xffff;
  return in_order(has_second ? low | load_as<Pairs>(first + k_stride, partial...) << 16 : low);
}

// The pairs along one line, padded with zeros beyond `count` values.
template <class T>
MYOPS_INLINE Pairs pairs_along(const T* first, int64_t count) {
  return in_order(
      Pairs(count >= kCount<Singles> ? load_as<Singles>(first) : load_as<Singles>(first, count)));
}

// Lines are A's rows or B's columns: `source` is lines x count. Writes to[line][pair] if
// LinesAreRows, else to[pair][line], padding each row with zeros to a whole vector.
template <class T, bool LinesAreRows>
void pack_pairs(uint32_t* to, int64_t stride, const Matrices& source, int64_t lines, int count) {
  constexpr int N = kCount<Pairs>;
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
        store(to + row * stride + col, vector_at(row, col));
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
          if (row + i < rows) store(to + (row + i) * stride + col, square[i]);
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
      for (int64_t first_col = 0; first_col < cols; first_col += N) {
        Pairs gathered{};
        for (int64_t col = first_col; col < smaller(first_col + N, cols); ++col) {
          const int64_t line = LinesAreRows ? row : col, k = 2 * (LinesAreRows ? col : row);
          const T* first = from + line * line_stride + k * k_stride;
          const uint32_t second = k + 1 < count ? first[k_stride] : 0;
          gathered[col - first_col] = (first[0] & 0xffff) | second << 16;
        }
        store(to + row * stride + first_col, in_order(gathered));
      }
    }
  }
}

template <class T>
void pack_paired_a(void* block, int64_t row_bytes, const Matrices& a, int64_t rows, int count) {
  pack_pairs<T, true>(static_cast<uint32_t*>(block), row_bytes / sizeof(uint32_t), a, rows, count);
}

template <class T>
void pack_paired_b(void* panel, const Matrices& b, int cols, int count) {
  pack_pairs<T, false>(static_cast<uint32_t*>(panel), kPanelStride<uint32_t>, b.transposed(), cols,
                       count);
}

template <class T, class Step>
constexpr BlockedKernels kPairedKernels = [] {
  BlockedKernels kernels{};
  kernels.tile_rows = kTileRows;
  kernels.tile_cols = kPanelStride<uint32_t>;
  kernels.vector_cols = kCount<Pairs>;
  kernels.least_slice_depth =
      2 * kRunLength;  // so that a slice has as many steps as in other dtypes
  kernels.depth_multiple = 2;
  kernels.a_bytes = sizeof(uint16_t);
  kernels.b_bytes = kTileVectors * kVectorBytes / 2;
  kernels.pack_a = pack_paired_a<T>;
  kernels.pack_b = pack_paired_b<T>;
  kernels.tile = tile<Step>;
  return kernels;
}();

}  // namespace myops::MYOPS_ISA
