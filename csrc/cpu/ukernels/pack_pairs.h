// Packing for instructions that multiply 16-bit pairs. A 32-bit lane holds the values for k and
// k + 1, so that blocks, panels and tiles keep their shapes and a step does twice the work.
//
// T is an integer of the source's size, of which the low 16 bits are kept, or float for values of
// bfloat16 that have been widened. With `Values` of 4, a lane holds that many bytes instead.
#pragma once

#include "cpu/ukernels/pack.h"
#include "math/simd/partial.h"

namespace myops::MYOPS_ISA {

using Pairs = Vec<uint32_t>;
using Singles = Vec<uint16_t>;

// vdpbf16ps adds the product of the high halves first, so the earlier value goes there.
MYOPS_INLINE Pairs in_order(Pairs pairs) {
#if defined(__AVX512BF16__)
  return pairs << 16 | pairs >> 16;
#else
  return pairs;
#endif
}

template <class V, class T, class... Partial>
MYOPS_INLINE V load_halves(const T* from, Partial... partial) {
  if constexpr (std::is_same_v<T, float>)
    return load_as<V>(reinterpret_cast<const uint32_t*>(from), partial...) >> 16;
  else
    return load_as<V>(from, partial...) & 0xffff;
}

// The lanes of a vector's worth of adjacent lines, or of `partial` lines, from up to `count`
// values.
template <int Values, class V = Pairs, class T, class... Partial>
MYOPS_INLINE V pairs_across(const T* first, int64_t k_stride, int64_t count, Partial... partial) {
  V lanes{};
  unroll<Values>([&](auto k) MYOPS_LAMBDA {
    if (k == 0 || k < count)
      lanes |= load_halves<V>(first + k * k_stride, partial...) << 32 / Values * k;
  });
  return lanes;
}

// The pairs along one line, padded with zeros beyond `count` values.
template <int Values, class T>
MYOPS_INLINE Pairs pairs_along(const T* first, int64_t count) {
  using Parts = Vec<UnsignedOfSize<4 / Values>>;
  constexpr int N = kCount<Parts>;
  if constexpr (std::is_same_v<T, float>) {
    const auto half = [&](int at) MYOPS_LAMBDA {
      using V = Vec<float>;
      return Singles(count >= at + N / 2 ? load<V>(first + at)
                     : count > at        ? load_as<V>(first + at, count - at)
                                         : V{});
    };
    return in_order(Pairs(shuffle<UnzipBlocks<N, 1>>(half(0), half(N / 2))));
  } else {
    return in_order(Pairs(count >= N ? load_as<Parts>(first) : load_as<Parts>(first, count)));
  }
}

// Lines are A's rows or B's columns: `source` is lines x count. Writes to[line][pair] if
// LinesAreRows, else to[pair][line], padding each row with zeros to a whole vector.
template <class T, bool LinesAreRows, int Values = 2>
int pack_pairs(char* packed, int64_t row_bytes, const Matrices& source, int64_t lines,
               int64_t count) {
  uint32_t* const to = as<uint32_t>(packed);
  const int64_t stride = LinesAreRows ? row_bytes / sizeof(uint32_t) : kPanelStride<uint32_t>;
  constexpr int N = kCount<Pairs>;
  const T* from = reinterpret_cast<const T*>(source.data);
  const int64_t line_stride = source.row_stride, k_stride = source.col_stride;
  const int64_t pairs = (count + Values - 1) / Values;
  const int64_t rows = LinesAreRows ? lines : pairs, cols = LinesAreRows ? pairs : lines;
  const auto along = [&](int64_t line, int64_t pair) MYOPS_LAMBDA {
    return pairs_along<Values>(from + line * line_stride + Values * pair, count - Values * pair);
  };
  const auto across = [&](int64_t pair, int64_t line) MYOPS_LAMBDA {
    const T* first = from + line + Values * pair * k_stride;
    const int64_t left = count - Values * pair;
    return in_order(line + N <= lines ? pairs_across<Values>(first, k_stride, left)
                                      : pairs_across<Values>(first, k_stride, left, lines - line));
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
    LinesAreRows ? copy(along) : copy_transposed(along);
  } else if (line_stride == 1) {
    LinesAreRows ? copy_transposed(across) : copy(across);
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t first_col = 0; first_col < cols; first_col += N) {
        Pairs gathered{};
        for (int64_t col = first_col; col < smaller(first_col + N, cols); ++col) {
          const int64_t line = LinesAreRows ? row : col, k = Values * (LinesAreRows ? col : row);
          const T* first = from + line * line_stride + k * k_stride;
          gathered[col - first_col] = pairs_across<Values, uint32_t>(first, k_stride, count - k);
        }
        store(to + row * stride + first_col, in_order(gathered));
      }
    }
  }
  return kAnyValues;
}

}  // namespace myops::MYOPS_ISA
